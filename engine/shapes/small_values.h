#pragma once

#include "engine/ops/shape_context.h"

namespace tensorloom {

// Inference learns the elements of small tensors by running the ops' own kernels, so no rule repeats a kernel.

// Whether the op's results follow from small constants alone.
bool readsSmallConstants(const ResolvedOp& op, std::span<const Facts* const> operands);

// For such an op, once its rule has run: makes small results constants. Throws the kernel's Error.
void computeConstants(ShapeContext& op);

// For an op that only rearranges elements: runs its kernel on their positions, to see where each formula goes.
void moveElements(ShapeContext& op);

} // namespace tensorloom
