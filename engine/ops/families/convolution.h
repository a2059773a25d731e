#pragma once

#include "engine/ops/families/window.h"

namespace tensorloom::ops {

// Conv's rule, cost and kernel, for the ops that are built on it. The input is the first operand; `weights` and
// `bias` say which the others are.
Window inferConvolution(ShapeContext& op, int weights, int bias);
Dim convolutionCost(const ShapeContext& op, int weights);
Array convolveInDouble(const KernelContext& op, const Array& source, const Array& weights);

} // namespace tensorloom::ops
