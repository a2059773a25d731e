#pragma once

#include "engine/schedule/plan.h"
#include "engine/schedule/workload.h"

namespace tensorloom::scheduling {

// The workload of a model's main graph, with the way back to its ops and tensors.
struct GraphWorkload {
    struct PlannedResult {
        TensorId tensor;
        int64_t bytes = 0;
        int storage = -1; // none for constants, and for views of what is not planned
        TensorId viewOf;
        bool isWanted = false;
    };

    Workload workload;
    std::vector<OpId> ops;              // by task; nothing for a border
    std::vector<PlannedResult> results; // those of known size
    Lists made;                         // the results of each task
    Lists read;                         // likewise
    std::vector<int64_t> innerBytes;    // by task
    std::vector<TensorId> unknownSizes;
    int64_t widestElement = 1;

    // The tasks in the order of `ops`, as far as precedence allows.
    Order orderLike(const std::vector<OpId>& order) const;
    // All but the offsets, the arena and the lower bound. Linear.
    Plan planFor(const Order& order) const;
};

// Fails on a cycle, and where sizes are too large to add up.
Result<GraphWorkload> workloadOf(const Model& model, const Shapes& shapes, const PlanOptions& options);

} // namespace tensorloom::scheduling
