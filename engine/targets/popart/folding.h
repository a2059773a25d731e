#pragma once

// What follows from fixed sizes. Each step returns `model` itself where it finds nothing to do.

#include "engine/shapes/inference.h"

namespace tensorloom::popart {

// Whatever depends on no input's elements becomes a constant, loops and sequences too. An op whose result would be
// very large stays, if PopART has it.
Snapshot withConstantsFolded(const Snapshot& model, const Shapes& shapes, const std::stop_token& stop);

// A Loop whose condition depends on no input gets its number of trips in place of the condition.
Snapshot withTripsCounted(const Snapshot& model, const std::stop_token& stop);

} // namespace tensorloom::popart
