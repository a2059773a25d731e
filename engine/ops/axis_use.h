#pragma once

// Along which axes of its operands an op works, so that it could not be run on parts cut across them.

#include "engine/ops/shape_context.h"

namespace tensorloom {

// Nothing where that is not known. It does not cover the axes that the result lacks, which shapes show.
std::optional<bool> worksAlong(const ResolvedOp& op, const SharedVector<Facts>& facts, int operand, int64_t axis);

// The answers that many records share.
namespace ops {
std::optional<bool> alongNoAxis(const ShapeContext& op, int operand, int64_t axis);
std::optional<bool> alongEveryAxis(const ShapeContext& op, int operand, int64_t axis);
std::optional<bool> notAlongBatch(const ShapeContext& op, int operand, int64_t axis);
std::optional<bool> alongItsAxis(const ShapeContext& op, int operand, int64_t axis);
std::optional<bool> alongItsAxes(const ShapeContext& op, int operand, int64_t axis); // as an attribute or an operand
std::optional<bool> fromItsAxisOn(const ShapeContext& op, int operand, int64_t axis);
} // namespace ops

} // namespace tensorloom
