#pragma once

// A literal is a tensor whose value is written in the file: weights, the result of a Constant op, or an Identity
// of either, which is how exporters store equal weights once.

#include "engine/graph/model.h"

namespace tensorloom {

bool isLiteral(const Model& model, TensorId tensor);
bool makesLiteral(const Model& model, OpId op);
bool isConstantOp(const Op& op);
bool isIdentity(const Op& op);
// The tensor that a run of Identity ops hands on; `tensor` itself where none makes it.
TensorId beforeIdentities(const Model& model, TensorId tensor);
// Null where the tensor is no literal, or a Constant op has no usable value.
Stored literalValue(const Model& model, TensorId tensor);

} // namespace tensorloom
