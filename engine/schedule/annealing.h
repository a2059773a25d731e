#pragma once

#include "engine/schedule/budget.h"
#include "engine/schedule/workload.h"

namespace tensorloom::scheduling {

// Moves tasks about to press the live bytes down towards `target`, cooling over `work`. Returns the order with the
// lowest peak that it met, which is `start` at worst. It knows nothing of priorities.
Order anneal(const Workload& workload, Order start, int64_t target, int64_t work, Random& random, Budget& budget);

} // namespace tensorloom::scheduling
