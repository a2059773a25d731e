#pragma once

// Which ops are matrix products, and how their operands are seen as matrices.

#include "engine/ops/op_view.h"
#include "engine/targets/ipu/program.h"

namespace tensorloom::ipu {

struct FoundProduct {
    Product product;
    int64_t repeats = 1;
};

// Exact for MatMul, Gemm and convolutions with their gradients. Any other op that counts multiply-adds is costed as
// a product with as many, and the same result.
std::optional<FoundProduct> productOf(const DeviceProgram& program, const ResolvedOp& op);

// Element (group, row, column) lies at the sum of three offsets. That covers transposes, broadcasts and, in a padded
// image, the windows of a convolution.
struct Matrices {
    Array elements; // float32
    Shape groups;
    Shape rows;
    Shape columns;
};

struct ProductOperands {
    Matrices left;
    Matrices right;
    Matrices result; // allocated, but not yet computed
};

// Whether layOut() knows the op.
bool isComputedInPieces(const Op& op);
// The operands have passed the op's shape rule, which gave `resultShape`.
ProductOperands layOut(const OpView& op, const Array& first, const Array& second, const Shape& resultShape);

} // namespace tensorloom::ipu
