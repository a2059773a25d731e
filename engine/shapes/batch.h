#pragma once

#include "engine/shapes/inference.h"

namespace tensorloom {

// Of the inputs' symbols: the one that has "batch" in its name, or else the first input's first axis. Empty where that
// is a fixed number.
std::string batchSymbolOf(const Model& model, std::span<const SymbolInfo> symbols);

// The first axis whose size depends on the symbol.
std::optional<int> axisWith(const ValueType& type, const std::string& symbol);

// That symbol, where the inputs leave it open and it is likely to count examples; else empty.
std::string openBatchOf(const Model& model, const Shapes& shapes);

// Those of `ops` that run the examples together. Whether that is a fault depends on the ops after them.
std::vector<OpId> reshapesMergingBatch(const Model& model, const Shapes& shapes, std::span<const OpId> ops);

// Warnings on what is right for only one size of a batch that the inputs leave open: an op that needs that size, a
// Reshape that runs the examples together for good, and an op that drops all but one. `shapes.problems` tells which ops
// have been reported already. Of the Reshapes, only those in `merging` are looked at.
std::vector<Diagnostic> batchProblems(const Model& model, const Shapes& shapes, std::span<const OpId> merging);

} // namespace tensorloom
