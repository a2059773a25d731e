#pragma once

#include "engine/schedule/workload.h"

namespace tensorloom::scheduling {

// Of the ready tasks with the highest priority, the one with the lowest rank runs next.
Order listOrder(const Workload& workload, std::span<const int> ranks);

// `order`, changed as little as priorities demand.
Order withPriorities(const Workload& workload, const Order& order);

// A few orders that tend to keep memory low, each found in about linear time. The first is that of the numbers.
std::vector<Order> quickOrders(const Workload& workload);

} // namespace tensorloom::scheduling
