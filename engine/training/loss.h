#pragma once

#include "engine/autodiff/term.h"
#include "engine/graph/training_setup.h"

namespace tensorloom {

// The set-up's loss, as added after a model's first output.
struct AddedLoss {
    TrainingSetup::Loss kind = TrainingSetup::Loss::Automatic;
    TensorId loss;
    TensorId predictions;
    TensorId targets;
    bool skipsSquashing = false; // the loss reads the scores before the model's own Softmax or Sigmoid
};

// Without data to go by, several scores count as classes, as does one that comes from a Sigmoid.
TrainingSetup::Loss likelyLoss(const Model& model, const Shapes& shapes);

// Classes lie along the output's last axis, or along axis 1 where it has four axes or more. Their targets are int64
// and lack that axis; other targets have the output's type. The loss is a mean, and is marked. Throws Error.
AddedLoss addLoss(autodiff::Builder& builder, TrainingSetup::Loss kind);

// What the loss judges: the first output or, where one cross-entropy is drawn, its scores. Nothing for any other loss
// of the model's own.
TensorId predictionsOf(const Model& model);

// The Softmax, LogSoftmax or Sigmoid that makes the first output, if one does.
OpId squashingOpOf(const Model& model);

} // namespace tensorloom
