#pragma once

// The edits that steer the order of the main graph. One that would close a cycle is refused, naming its ops.

#include "engine/base/diagnostic.h"
#include "engine/graph/model.h"
#include "engine/graph/ordering.h"

#include <optional>
#include <span>

namespace tensorloom {

// Replaces a rule between the same two ops.
Result<Snapshot> addOrderRule(const Snapshot& model, const OrderRule& rule);
// The ops of the cycle that the rule would close, each waiting for the one before; empty where it closes none.
std::vector<OpId> cycleClosedBy(const Snapshot& model, const OrderRule& rule);
Snapshot removeOrderRules(const Snapshot& model, std::span<const OrderRule> rules);
// Adds a rule between neighbours of `order` wherever no wire joins them, which leaves it the only order.
Result<Snapshot> freezeOrder(const Snapshot& model, std::span<const OpId> order);
// Takes away the pins, priorities, phases and stages of `ops`.
Result<Snapshot> clearMarks(const Snapshot& model, std::span<const OpId> ops);
// Takes away every rule, pin, priority, phase and stage.
Snapshot clearOrdering(const Snapshot& model);

Result<Snapshot> setPriority(const Snapshot& model, std::span<const OpId> ops, std::optional<double> priority);
Result<Snapshot> setPhase(const Snapshot& model, std::span<const OpId> ops, std::optional<int> phase);
Result<Snapshot> setStage(const Snapshot& model, std::span<const OpId> ops, std::optional<int> stage);
// A pinned op keeps its step in the file's order, with the same ops before it. See withOrder().
Result<Snapshot> setPinned(const Snapshot& model, std::span<const OpId> ops, bool isPinned);

Policy policyOf(const Model& model);
Snapshot setPolicy(const Snapshot& model, Policy policy);

// Makes `order` that of the file. It must name each op of the main graph once, after its producers. It may
// name ops of functions and bodies, which then follow it as far as their wires allow.
Result<Snapshot> withOrder(const Snapshot& model, std::span<const OpId> order);

// To say wherever an order is exported.
inline constexpr std::string_view kRuntimesMayReorder =
    "Another runtime may sort the ops again, and then needs other amounts of memory.";

} // namespace tensorloom
