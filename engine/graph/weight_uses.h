#pragma once

// What stored tensors are for. Their uses are followed through Identity ops and into calls.

#include "engine/graph/model.h"

namespace tensorloom {

// Whether the uses of its first result count as uses of its first operand.
bool handsOnWeights(const Op& op);
// Whether every use is as a setting, a quantisation scale or a running statistic. False where there is no use.
bool onlyConfigures(const Model& model, TensorId tensor);

// Whether a BatchNormalization reads it as its mean or variance, which training changes without a gradient.
bool isRunningStatistic(const Model& model, TensorId tensor);

// How many of the network's learned numbers a stored tensor or a Constant op's result holds, quantised or not.
int64_t parameterCount(const Model& model, TensorId tensor);

} // namespace tensorloom
