#pragma once

// What PopART 3.4 reads.

#include "engine/shapes/inference.h"

namespace tensorloom::popart {

inline constexpr int64_t kOpset = 11;
inline constexpr int64_t kIrVersion = 4;

bool hasOp(const Op& op);

// Why PopART cannot take an op, in a sentence; empty where it can.
std::string objectionTo(const Model& model, const Shapes& shapes, OpId op, bool isForTraining);
// Likewise for a tensor's type, as the end of a sentence that starts with its name.
std::string objectionTo(const ValueType& type);

} // namespace tensorloom::popart
