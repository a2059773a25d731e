#pragma once

// LSTM's record, rule and kernel, for an op that has its first eight operands but stores its matrices otherwise.

#include "engine/ops/families/common.h"

namespace tensorloom::ops {

struct RecurrentProducts {
    Array weights; // these two as LSTM takes them
    Array recurrence;
    Array (*rounded)(const Array&) = nullptr; // what becomes of the input and the state before they are multiplied
};

OpDef recurrentOp(std::string_view name, std::string_view summary);
void inferRecurrent(ShapeContext& op, bool gatesAreLast);
void evaluateRecurrent(KernelContext& op, const RecurrentProducts& products);

} // namespace tensorloom::ops
