#pragma once

#include "engine/graph/model.h"

#include <span>
#include <unordered_set>

namespace tensorloom {

// Some ops of one graph, with the tensors that cross their border.
struct Region {
    GraphId graph;
    std::vector<OpId> ops;         // producers first
    std::vector<TensorId> inputs;  // what they read from outside, in the order of first use
    std::vector<TensorId> outputs; // results that are needed outside, and first results that nothing reads
};

// Ops that could run as a single op. Throws Error for ops of several graphs, and where a path leaves the ops and comes
// back, naming its ops. Constant ops are left out: they count as weights.
Region regionOf(const Model& model, std::span<const OpId> selection);

// The ops of a shortest such path, from the selected op that it leaves to the one that it reaches; empty where
// there is none.
std::vector<OpId> pathOutAndBack(const Model& model, std::span<const OpId> selection);

// Whether a result of one of `ops` is a way out of them.
bool leavesRegion(const Model& model, const std::unordered_set<OpId>& ops, TensorId result);

// Any ops of `graph`, in the order given. Here every result that nothing reads is an output, and a loss need not be.
Region cutOut(const Model& model, GraphId graph, std::vector<OpId> ops);

} // namespace tensorloom
