#pragma once

// The edits that say what is trained, and how.

#include "engine/base/diagnostic.h"
#include "engine/graph/training_setup.h"

namespace tensorloom {

// Refuses a setting outside its range, naming it.
Result<void> checkSetup(const TrainingSetup& setup);
Result<Snapshot> setTrainingSetup(const Snapshot& model, const TrainingSetup& setup);
// Without that check.
Snapshot withTrainingSetup(const Snapshot& model, const TrainingSetup& setup);

Result<Snapshot> markLoss(const Snapshot& model, TensorId tensor, bool isLoss);
Snapshot setStopsGradient(const Snapshot& model, TensorId tensor, bool stops);
// Freezes or frees the floating-point weights among `tensors`.
Result<Snapshot> setFrozen(const Snapshot& model, std::span<const TensorId> tensors, bool isFrozen);
// The other weights that `former` has, wherever the model still has a tensor of their id, type and shape.
std::map<TensorId, Stored> weightsToRestore(const Model& model, const Model& former);
Result<Snapshot> takeWeights(const Snapshot& model, const std::map<TensorId, Stored>& weights);

} // namespace tensorloom
