#pragma once

#include "engine/base/diagnostic.h"
#include "engine/graph/model.h"

#include <span>
#include <stop_token>

namespace tensorloom {

struct Repeats;

// One place where a set of ops occurs. The lists of all places correspond item by item.
struct Occurrence {
    std::vector<OpId> ops;         // producers first
    std::vector<TensorId> inputs;  // what they read from outside: computed tensors first, then weights and constants
    std::vector<TensorId> outputs; // the results that the selection hands on
};

// The selection itself, then every other place in its graph with the same types, attributes, wiring and small
// constants. Weights may differ. No two places share an op, and none has a path that leaves it and comes back.
Result<std::vector<Occurrence>> findOccurrences(const Model& model, std::span<const OpId> selection,
                                                const std::stop_token& stop = {});

// The op itself and those that stand in its place in the other instances of its block, in order. Of nested blocks,
// the one with the most instances counts.
std::vector<OpId> counterpartsOf(const Repeats& repeats, OpId op);

// Puts a copy of the main graph of `replacement` in each place. Its inputs take the first of the place's inputs,
// and its outputs become the place's, names and all. An old op stays only if another of its results is still read.
Result<Snapshot> replaceOccurrences(const Snapshot& model, std::span<const Occurrence> places,
                                    const Snapshot& replacement);

// A replacement of one op, which reads the first `operands` inputs of each place.
Snapshot singleOpReplacement(const Model& model, Op op, int operands, int results = 1);

} // namespace tensorloom
