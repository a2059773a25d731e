#pragma once

#include "engine/ops/op_view.h"
#include "engine/targets/ipu/program.h"

namespace tensorloom::ipu {

// Computes a matrix product or a convolution as its plan has the tiles do: each piece on its own, with partial sums of
// the plan's type, which are then added. The result is in float32. Throws Error for operands that the op refuses.
Array computeInPieces(const ResolvedOp& op, std::span<const Value> operands, const PlannedProduct& planned,
                      const std::stop_token& stop);

} // namespace tensorloom::ipu
