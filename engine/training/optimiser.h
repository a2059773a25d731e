#pragma once

#include "engine/graph/training_setup.h"
#include "engine/training/training_step.h"

namespace tensorloom {

inline constexpr double kAdamSecondBeta = 0.999;
inline constexpr double kAdamEpsilon = 1e-8;

double weightDecayOf(const TrainingSetup& setup);
// The learning rate for that step, from 0, of a run of so many.
double rateAt(const TrainingSetup& setup, int64_t step, int64_t steps);

// Adds the ops that update each parameter from its gradient, as PyTorch's optimisers of the same names do, and fills
// in the step's rate and updated tensors. Half-precision parameters keep a float32 copy among the optimiser's state.
void addOptimiser(ModelEdit& edit, const TrainingSetup& setup, TrainingStep& step);

} // namespace tensorloom
