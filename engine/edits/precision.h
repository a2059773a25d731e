#pragma once

// Edits that compute in float32 what a model computes in float16 or bfloat16.

#include "engine/edits/parts.h"

namespace tensorloom {

struct Shapes;

bool isHalf(ElementType type);

// The whole model, its inputs and outputs too. Ids stay.
Result<Snapshot> widenHalves(const Snapshot& model);
// Just these ops: a Cast widens what enters them, and another narrows what leaves.
Result<Snapshot> keepInFloat32(const Snapshot& model, std::span<const OpId> ops, const Shapes& shapes);

} // namespace tensorloom
