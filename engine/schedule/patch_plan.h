#pragma once

#include "engine/schedule/footprints.h"

namespace tensorloom {

// A valid plan for `model` that differs from `earlier`, a plan of the whole main graph before the changes, as little
// as it can: new ops run when they are first needed, and buffers that the changes leave alone keep their offsets. It
// takes a few passes over flat lists, searches nothing and has no lower bound.
// Nothing where wires alone do not settle what is valid: under another policy than Memory, or with rules or marks.
std::optional<Plan> patchPlan(const Plan& earlier, const Model& model, const ChangeSet& changes,
                              const Footprints& footprints);

} // namespace tensorloom
