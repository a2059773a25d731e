#pragma once

#include "engine/ops/families/common.h"

namespace tensorloom::ops {

// MatMul's rule, cost and kernel, for the ops that are built on it.
void inferMatrixProduct(ShapeContext& op, int a, int b);
// For operands whose axes are read in another order.
void inferMatrixProduct(ShapeContext& op, int a, int b, std::span<const Dim> left, std::span<const Dim> right);
Dim matrixProductCost(const ShapeContext& op);
// `a` and `b` have one of the four types that kernels compute in.
Array matrixProduct(const Array& a, const Array& b, const Shape& resultShape);

} // namespace tensorloom::ops
