#pragma once

// A training step says in its own graph which result succeeds which weights, so that a device can keep them.

#include "engine/training/training_step.h"

namespace tensorloom {

void tagUpdate(ModelEdit& edit, const StateUpdate& update);
// Empty for a model that is no training step.
std::vector<StateUpdate> stateUpdatesOf(const Model& step);

} // namespace tensorloom
