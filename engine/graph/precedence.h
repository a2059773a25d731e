#pragma once

#include "engine/base/diagnostic.h"
#include "engine/base/digraph.h"
#include "engine/graph/model.h"

namespace tensorloom::scheduling {

// What must run before what, by wires and by the user's rules. Its nodes are called tasks. A task is an op, or a
// border that runs after all ops of one phase or stage and before those of the next. Tasks are numbered in a valid
// order, as near to that of the file as can be.
struct Precedence {
    std::vector<OpId> ops; // by task; nothing for a border
    AdjacencyLists before; // by task; producers come first, in operand order
    // Of the ready tasks, one with the highest priority runs. Empty where all are equal.
    std::vector<double> priorities;
};

// Priorities, pins and the closeness of tied ops give way to wires and other rules, and never make a cycle.
enum class SoftRules { Obey, Ignore };

// Over `ops`, which lie in one graph and are in file order. Wires that carry a tensor of `cut` are ignored.
// Fails on a cycle.
Result<Precedence> precedenceOf(const Model& model, const std::vector<OpId>& ops, std::span<const TensorId> cut,
                                SoftRules softRules);

// A shortest cycle of wires and rules through one op of the main graph, each op waiting for the one before; empty
// where there is none.
std::vector<OpId> findOrderCycle(const Model& model);

} // namespace tensorloom::scheduling
