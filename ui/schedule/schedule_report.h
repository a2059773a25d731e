#pragma once

#include "engine/schedule/plan.h"
#include "engine/shapes/symbols.h"

#include <memory>

namespace tensorloom::ui {

// A plan, with the tables that its views look things up in. Immutable once it is shared.
struct ScheduleReport {
    // What another policy makes of the same model.
    struct Rival {
        Policy policy;
        int64_t peakBytes = 0;
        std::vector<int64_t> liveBytes;
    };

    Snapshot model;
    std::shared_ptr<const Shapes> shapes; // with the symbols bound to `sizes`
    PreviewSizes sizes;
    Result<Plan> plan;
    std::vector<Rival> rivals;                     // empty until they are known
    std::optional<int64_t> peakWithoutRecomputing; // under the same policy; likewise

    std::vector<int> stepByOp;         // by op index; -1 for an op that is not planned
    std::vector<int> lifetimeByTensor; // likewise
    std::vector<int> lanes;            // by lifetime; those in one lane do not overlap
    int laneCount = 0;

    int stepCount() const { return plan ? static_cast<int>(plan->order.size()) : 0; }
    int stepOf(OpId op) const { return op.index < stepByOp.size() ? stepByOp[op.index] : -1; }
    const Lifetime* lifetimeOf(TensorId tensor) const;

    // The same model and rivals under another plan. Linear.
    ScheduleReport with(Result<Plan> other) const;
};

std::string_view titleOf(Policy policy); // "Least memory"

} // namespace tensorloom::ui
