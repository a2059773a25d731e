#pragma once

#include "engine/schedule/budget.h"
#include "engine/schedule/workload.h"

#include <optional>

namespace tensorloom::scheduling {

struct BeamOutcome {
    std::optional<Order> order;
    // Without an order: where no state was dropped, every order peaks at this or more, which is above the limit.
    std::optional<int64_t> provedBound;
};

// Looks for an order that never has more than `limit` bytes live, keeping `width` states for each count of tasks done.
BeamOutcome searchBeam(const Workload& workload, int64_t limit, int width, Budget& budget);

} // namespace tensorloom::scheduling
