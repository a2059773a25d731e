#include "engine/analysis/schedule_report.h"

#include "engine/schedule/patch_plan.h"

#include <queue>

namespace tensorloom {
namespace {

template <class T>
using LowestFirst = std::priority_queue<T, std::vector<T>, std::greater<>>;

void assignLanes(ScheduleReport& report) {
    report.lanes.reserve(report.plan->lifetimes.size());
    LowestFirst<int> free;
    LowestFirst<std::pair<int, int>> taken; // last step, lane
    for (const Lifetime& lifetime : report.plan->lifetimes) {
        for (; !taken.empty() && taken.top().first < lifetime.first; taken.pop())
            free.push(taken.top().second);
        if (free.empty())
            free.push(report.laneCount++);
        report.lanes.push_back(free.top());
        taken.emplace(lifetime.last, free.top());
        free.pop();
    }
}

void findSteps(ScheduleReport& report) {
    const Plan& plan = *report.plan;
    report.stepsByOp.assign(std::max(report.model->ops.capacity(), report.modelOfSteps().ops.capacity()), {-1, -1});
    const bool isNested = !isFlat(*report.model);
    for (int step = 0; step < report.stepCount(); ++step) {
        const auto reach = [&](OpId op) {
            auto& [first, last] = report.stepsByOp[op.index];
            first = first < 0 ? step : first;
            last = last < 0 || last == step - 1 ? step : last;
        };
        reach(plan.steps[step]);
        if (isNested)
            std::ranges::for_each(plan.pathTo(*report.model, step), reach);
    }
}

} // namespace

const Lifetime* ScheduleReport::lifetimeOf(TensorId tensor) const {
    const int index = tensor.index < lifetimeByTensor.size() ? lifetimeByTensor[tensor.index] : -1;
    return index < 0 ? nullptr : &plan->lifetimes[index];
}

ScheduleReport ScheduleReport::with(Result<Plan> other) const {
    ScheduleReport report{model, shapes, sizes, footprints, std::move(other), rivals, peakWithoutRecomputing};
    if (!report.plan)
        return report;
    findSteps(report);
    report.lifetimeByTensor.assign(report.modelOfSteps().tensors.capacity(), -1);
    for (int index = 0; const Lifetime& lifetime : report.plan->lifetimes)
        report.lifetimeByTensor[lifetime.tensor.index] = index++;
    assignLanes(report);
    return report;
}

ScheduleReport draftSchedule(const ShapeReport& shapes, bool sharesBuffers, const ScheduleReport* earlier,
                             const std::stop_token& stop) {
    const Model& model = *shapes.model;
    const Inferred before = earlier ? Inferred{earlier->model, earlier->shapes} : Inferred{};
    // The report's own shapes will not do even without symbols, since they trust what the file declares.
    const Inferred now =
        inferredOf(shapes.model, {.bindings = shapes.sizes.values,
                                  .stop = stop,
                                  .earlier = shapes.sizes.values.empty() ? shapes.inferred() : before});
    ScheduleReport draft{now.model, now.shapes, shapes.sizes};
    if (const Diagnostic* error = now.shapes->firstError(); error && !shapes.shapes.firstError())
        return draft.with(failure("The sizes under Symbols do not fit this model. {}", error->text()));
    if (stop.stop_requested() || !model.main().isSorted || !isFlat(model))
        return draft;

    Result<std::optional<Plan>> patched = attempt([&]() -> std::optional<Plan> {
        if (!earlier || !earlier->footprints || earlier->footprints->sharesBuffers() != sharesBuffers) {
            draft.footprints = std::make_shared<const Footprints>(model, *now.shapes, model.main().ops,
                                                                  PlanOptions{.sharesBuffers = sharesBuffers});
            return std::nullopt;
        }
        const ChangeSet changes = changesBetween(*before.model, model);
        Footprints footprints = *earlier->footprints;
        footprints.follow(model, *now.shapes, changes, opsReached(before, now));
        draft.footprints = std::make_shared<const Footprints>(std::move(footprints));
        return earlier->plan ? patchPlan(*earlier->plan, model, changes, *draft.footprints) : std::nullopt;
    });
    if (!patched || !*patched)
        return draft;
    draft = draft.with(std::move(**patched));
    draft.isDraft = true;
    return draft;
}

std::string_view titleOf(Policy policy) {
    constexpr std::string_view kTitles[] = {"Least memory", "Creation order", "File order"};
    return kTitles[std::to_underlying(policy)];
}

} // namespace tensorloom
