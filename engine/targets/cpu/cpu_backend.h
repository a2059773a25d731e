#pragma once

#include "engine/runtime/backend.h"

namespace tensorloom {

// The fast path, which fuses ops. A run that has an observer or measures memory goes op by op.
const Backend& cpuBackend();
// The same, with the factors of matrix products and convolutions rounded to bfloat16.
const Backend& bfloat16Backend();
// One drawn op at a time, in the plan's order and at its offsets.
const Backend& opByOpBackend();

} // namespace tensorloom
