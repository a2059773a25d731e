#pragma once

#include "engine/graph/model.h"

namespace tensorloom::popart {

// Stores the main graph's float32 weights and results as float16, as the IPU setting does. Inputs and outputs keep
// their type. So do the insides of bodies, and ops that PopART has in float32 alone or that read a number too small.
Snapshot withHalfStorage(const Snapshot& model);

} // namespace tensorloom::popart
