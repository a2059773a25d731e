#pragma once

#include "engine/schedule/workload.h"

namespace tensorloom::scheduling {

// What one task alone needs, or all that is kept to the end. Linear.
int64_t footprintBound(const Workload& workload);

} // namespace tensorloom::scheduling
