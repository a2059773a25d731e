#pragma once

#include "engine/shapes/inference.h"

namespace tensorloom {

// The one body that an If runs at these shapes. Nothing where its condition is open, and for any other op.
GraphId takenBranchOf(const Op& op, const Shapes& shapes);

} // namespace tensorloom
