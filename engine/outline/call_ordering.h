#pragma once

#include "engine/graph/model_edit.h"

#include <span>

namespace tensorloom {

// How ordering passes from ops to the op that replaces them, and back.

// Whether one op could have the phase and the stage of them all.
bool shareTheirPhase(const Model& model, std::span<const OpId> ops);

// Gives `whole` the phase, stage, highest priority and ordering rules of `ops`, which are about to be removed.
// It remembers the rules as they were.
void inheritOrdering(ModelEdit& edit, std::span<const OpId> ops, OpId whole);

// The reverse, for calls of the main graph in `before` and the ops that have replaced each. A rule that a call
// remembers goes back to its own op; any other then holds for all of the call's ops.
void handOrderingDown(ModelEdit& edit, const Model& before, const std::map<OpId, std::vector<OpId>>& inlined);

// Throws Error, naming the ops, where wires and rules now form a cycle.
void requireAnOrder(const Model& model);
bool hasOrdering(const Model& model);

} // namespace tensorloom
