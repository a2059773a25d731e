#pragma once

// A training step says in its own graph which result succeeds which weights, so that a device can keep them.

#include "engine/training/training_step.h"

namespace tensorloom {

void tagCarried(ModelEdit& edit, const Carried& carried);
// Empty for a model that is no training step.
std::vector<Carried> carriedBy(const Model& step);

} // namespace tensorloom
