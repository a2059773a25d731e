#include "ui/schedule/schedule_report.h"

#include <queue>

namespace tensorloom::ui {
namespace {

template <class T>
using LowestFirst = std::priority_queue<T, std::vector<T>, std::greater<>>;

void assignLanes(ScheduleReport& report) {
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

} // namespace

const Lifetime* ScheduleReport::lifetimeOf(TensorId tensor) const {
    const int index = tensor.index < lifetimeByTensor.size() ? lifetimeByTensor[tensor.index] : -1;
    return index < 0 ? nullptr : &plan->lifetimes[index];
}

ScheduleReport ScheduleReport::with(Result<Plan> other) const {
    ScheduleReport report{model, shapes, sizes, std::move(other), rivals, peakWithoutRecomputing};
    if (!report.plan)
        return report;
    report.stepByOp.assign(model->ops.capacity(), -1);
    for (int step = 0; const OpId op : report.plan->order)
        report.stepByOp[op.index] = step++;
    report.lifetimeByTensor.assign(model->tensors.capacity(), -1);
    for (int index = 0; const Lifetime& lifetime : report.plan->lifetimes)
        report.lifetimeByTensor[lifetime.tensor.index] = index++;
    assignLanes(report);
    return report;
}

std::string_view titleOf(Policy policy) {
    constexpr std::string_view kTitles[] = {"Least memory", "Creation order", "File order"};
    return kTitles[std::to_underlying(policy)];
}

} // namespace tensorloom::ui
