#pragma once

#include "engine/schedule/budget.h"
#include "engine/schedule/workload.h"

#include <optional>

namespace tensorloom::scheduling {

// What one task alone needs, or all that is kept to the end. Linear.
int64_t footprintBound(const Workload& workload);

// The least memory that any order has live while one task runs, which bounds the peak from below.
struct Cut {
    int64_t bytes = 0;
    std::vector<bool> runsBefore; // by task, in one order that achieves it
};

// One maximum flow over the tasks that may run on either side. Nothing where the budget ends first.
std::optional<Cut> cheapestCut(const Workload& workload, int task, Budget& budget);

} // namespace tensorloom::scheduling
