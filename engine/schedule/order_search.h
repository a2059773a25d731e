#pragma once

#include "engine/schedule/budget.h"
#include "engine/schedule/workload.h"

#include <functional>

namespace tensorloom::scheduling {

struct BoundedOrder {
    Order order;
    int64_t lowerBound = 0;
};

// Lowers the peak of `start` and raises a lower bound, until the two meet or the budget is spent. An order that cannot
// be bettered is returned as it is. `onProgress` hears of gains now and then.
BoundedOrder searchOrder(const Workload& workload, const Order& start, Budget& budget,
                         const std::function<void(const BoundedOrder&)>& onProgress = {});

} // namespace tensorloom::scheduling
