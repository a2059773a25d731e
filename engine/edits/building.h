#pragma once

#include "engine/edits/palette.h"
#include "engine/edits/parts.h"
#include "engine/edits/wiring.h"

#include <optional>
#include <string_view>
#include <vector>

namespace tensorloom {

// Where something new goes, and what it is wired to.
struct Placement {
    GraphId graph;                    // the main graph by default
    std::optional<Position> position; // else the automatic layout places it
    TensorId after;                   // what it reads
    std::vector<Socket> before;       // what reads it
    ValueType input;                  // the type of `after`, where it is known
    LayerSizes sizes;
};

// Between `tensor` and all that reads it in its own graph, its output included.
Placement placementAfter(const Model& model, TensorId tensor);

// The oldest opset that has the entry's op, where the model's own is too old for it.
std::optional<int64_t> opsetNeededBy(const Model& model, const PaletteEntry& entry);

// Adds a layer, an op with working attributes and weights, an input, an output or weights.
// Upgrades the model to opsetNeededBy() first.
Result<Made> addFromPalette(const Snapshot& model, const PaletteEntry& entry, const Placement& placement = {});

// Why the entry cannot read a tensor of this element type and rank, if so.
std::optional<std::string> misfitOf(const PaletteEntry& entry, const ValueType& type);

// Steps for other edits; these throw Error.

// The model at an opset that has the entry's op.
Snapshot upgradedFor(const Snapshot& model, const PaletteEntry& entry);
// Makes an op without operands or attributes one of the entry's: its type, ports, bodies, settings and weights.
void furnishOp(ModelEdit& edit, OpId op, const PaletteEntry& entry, const ValueType& input, const LayerSizes& sizes);

// Weights that are not trained or, inside a function, which can hold no weights, a Constant op.
TensorId addConstant(ModelEdit& edit, GraphId graph, std::string_view name, const Array& elements);

} // namespace tensorloom
