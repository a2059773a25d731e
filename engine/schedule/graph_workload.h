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

    // The tasks in the order of `ops`, as far as precedence allows.
    Order orderLike(const std::vector<OpId>& order) const;
    Plan planFor(const Order& order) const;
};

// Fails on a cycle, and where sizes are too large to add up.
Result<GraphWorkload> workloadOf(const Model& model, const Shapes& shapes, const PlanOptions& options);

} // namespace tensorloom::scheduling
