#pragma once

#include "engine/shapes/inference.h"

namespace tensorloom::cpu {

// The model with what would hide `ops` from fusing written out: calls, ops that are defined by others, products from
// and to 8 bits, and the branch of an If that these shapes decide. Null where there is none. Throws Error.
Snapshot writtenOut(const Snapshot& model, const Shapes& shapes, std::span<const OpId> ops);

} // namespace tensorloom::cpu
