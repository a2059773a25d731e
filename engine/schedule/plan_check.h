#pragma once

#include "engine/schedule/plan.h"

namespace tensorloom {

// Plays the plan against the model, sharing no code with the scheduler, and returns its first fault: an op that is
// missing or too early, a tensor that is read after its bytes were overwritten, or a wrong figure. About linear.
Result<void> checkPlan(const Model& model, const Shapes& shapes, const Plan& plan, const PlanOptions& options = {});

} // namespace tensorloom
