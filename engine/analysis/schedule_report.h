#pragma once

#include "engine/analysis/shape_report.h"
#include "engine/schedule/footprints.h"

#include <memory>

namespace tensorloom {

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
    std::shared_ptr<const Footprints> footprints; // null where there can be no plan, and unless the model is flat
    Result<Plan> plan;
    std::vector<Rival> rivals;                     // empty until they are known
    std::optional<int64_t> peakWithoutRecomputing; // under the same policy; likewise

    bool isDraft = false; // patched from an earlier plan, and on show until the planner has its own

    // By op index, for drawn ops and those of the steps: the first and the last step of the first time that it runs.
    std::vector<std::pair<int, int>> stepsByOp;
    std::vector<int> lifetimeByTensor; // -1 for one that is not planned
    std::vector<int> lanes;            // by lifetime; those in one lane do not overlap
    int laneCount = 0;

    int stepCount() const { return plan ? static_cast<int>(plan->steps.size()) : 0; }
    // Both are -1 for an op that is not planned.
    int stepOf(OpId op) const { return op.index < stepsByOp.size() ? stepsByOp[op.index].first : -1; }
    int lastStepOf(OpId op) const { return op.index < stepsByOp.size() ? stepsByOp[op.index].second : -1; }
    const Model& modelOfSteps() const { return plan->modelOfSteps(*model); }
    const Shapes& shapesOfSteps() const { return plan->unfolded ? *plan->unfoldedShapes : *shapes; }
    const Lifetime* lifetimeOf(TensorId tensor) const;

    // The same model and rivals under another plan. Linear.
    ScheduleReport with(Result<Plan> other) const;
};

// What planning the shapes' model starts from. Its plan is a failure where the sizes do not fit the model, a draft
// where `earlier` can be patched, and otherwise empty. Incomplete once a stop is requested.
ScheduleReport draftSchedule(const ShapeReport& shapes, bool sharesBuffers, const ScheduleReport* earlier,
                             const std::stop_token& stop = {});

std::string_view titleOf(Policy policy); // "Least memory"

} // namespace tensorloom
