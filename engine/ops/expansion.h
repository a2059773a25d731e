#pragma once

#include "engine/ops/op_view.h"

namespace tensorloom {

bool hasBody(const ResolvedOp& op);

// The op's definition in terms of other ops: a model whose main graph's inputs and outputs stand for the op's
// operands and results, by position. `operands` has an unknown type for each one left out.
// Equal ops share one body. Throws Error where there is none for these operands.
Snapshot bodyOf(const ResolvedOp& op, std::span<const ValueType> operands);

} // namespace tensorloom
