#pragma once

#include "engine/base/digraph.h"
#include "engine/graph/model.h"

#include <span>
#include <unordered_map>
#include <vector>

namespace tensorloom {

// Which ops of one graph feed which, with what bodies read from outside counted as wires.
// Ops are numbered by their place in ops(). Linear to build.
class Dependencies {
public:
    Dependencies(const Model& model, GraphId graph);
    // Over some of a graph's ops. Wires that carry a tensor of `cut` are ignored.
    Dependencies(const Model& model, std::vector<OpId> ops, std::span<const TensorId> cut = {});

    const std::vector<OpId>& ops() const { return m_ops; }
    int size() const { return static_cast<int>(m_ops.size()); }

    // Each neighbour once; producers come in operand order.
    std::span<const int> producers(int op) const { return m_producers[op]; }
    std::span<const int> readers(int op) const { return m_readers[op]; }

    // Of the ready ops, the one with the lowest rank goes first; without ranks, the one with the lowest number.
    // Ops on or after a cycle are left out.
    std::vector<int> sorted(std::span<const uint32_t> ranks = {}) const;

    // The ops of one cycle, each feeding the next; empty where there is none.
    std::vector<OpId> findCycle() const;

private:
    std::vector<OpId> m_ops;
    AdjacencyLists m_producers;
    AdjacencyLists m_readers;
};

// Whether every op stands after its producers in the file.
bool isInOrder(const Model& model, GraphId graph);

// All of the graph's ops, producers first and otherwise in file order. Ops on or after a cycle come last.
std::vector<OpId> sortedOps(const Model& model, GraphId graph, std::span<const TensorId> cut = {});

// The first place of each op in a list.
using OpRanks = std::unordered_map<OpId, uint32_t>;
OpRanks ranksIn(std::span<const OpId> ops);
// All of the graph's ops, as near to `ranks` as wires allow. Those without one follow in file order.
std::vector<OpId> sortedLike(const Model& model, GraphId graph, const OpRanks& ranks);

// The ops of `graph` that computing `wanted` needs, in file order. Nothing upstream of a `given` tensor is.
std::vector<OpId> opsBetween(const Model& model, GraphId graph, std::span<const TensorId> given,
                             std::span<const TensorId> wanted);

Diagnostic cycleProblem(const Model& model, std::span<const OpId> cycle);

} // namespace tensorloom
