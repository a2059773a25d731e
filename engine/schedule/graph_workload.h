#pragma once

#include "engine/schedule/footprints.h"
#include "engine/schedule/workload.h"

namespace tensorloom::scheduling {

// The workload of a model's main graph, with the way back to its ops and tensors.
struct GraphWorkload {
    Footprints footprints;
    std::vector<TensorId> wanted;
    std::vector<OpId> ops; // by task; nothing for a border
    Workload workload;
    int64_t slackBytes = 0; // the most that a task with bodies may be taken for too large

    // The tasks in the order of `ops`, as far as precedence allows.
    Order orderLike(const std::vector<OpId>& order) const;
    std::vector<OpId> opsOf(const Order& order) const;
    Plan planFor(const Order& order) const;
};

// Settles the order within each body. Fails on a cycle, and where sizes are too large to add up.
Result<GraphWorkload> workloadOf(const Model& model, const Shapes& shapes, const PlanOptions& options);

} // namespace tensorloom::scheduling
