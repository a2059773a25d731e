#pragma once

#include "engine/graph/model_edit.h"

#include <span>

namespace tensorloom {

// How ordering passes from ops to the op that replaces them, and back.

// Why no one op could stand for them all, as the end of a sentence: they differ in phase, stage, IPU, recompute mark
// or their part of a training step. Nothing where one could.
std::optional<std::string_view> whyNotOneCall(const Model& model, std::span<const OpId> ops);

// Gives `whole` all those, and the highest priority and the ordering rules of `ops`, which are about to be removed.
// It remembers the rules as they were.
void inheritOrdering(ModelEdit& edit, std::span<const OpId> ops, OpId whole);

// The reverse, for calls of the main graph in `before` and the ops that have replaced each. A rule that a call
// remembers goes back to its own op; any other then holds for all of the call's ops.
void handOrderingDown(ModelEdit& edit, const Model& before, const std::map<OpId, std::vector<OpId>>& inlined);

// Throws Error, naming the ops, where wires and rules now form a cycle.
void requireAnOrder(const Model& model);
bool hasOrdering(const Model& model);

} // namespace tensorloom
