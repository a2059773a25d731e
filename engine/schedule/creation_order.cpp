#include "engine/schedule/creation_order.h"

#include "engine/graph/annotations.h"
#include "engine/schedule/quick_order.h"

#include <queue>

namespace tensorloom::scheduling {
namespace {

bool addsContributions(const Model& model, OpId op) {
    const OpId first = model[op].is("Add") && model[op].operand(0) ? model[model[op].operand(0)].producer.op : OpId{};
    return first && annotationsOf(model[first]).role == OpRole::Gradient &&
           annotationsOf(model[first]).forwardOp != annotationsOf(model[op]).forwardOp;
}

// The ops of one forward op's gradient count as one, which is ready once all that it reads from others is there.
// Returns each task's unit, named after its first task.
std::vector<int> unitsOf(const Model& model, const GraphWorkload& graph) {
    std::map<std::pair<OpId, OpRole>, int> firstTasks;
    std::vector<int> units;
    for (const OpId op : graph.ops) {
        const int task = static_cast<int>(units.size());
        const OpAnnotations* marks = op ? &annotationsOf(model[op]) : nullptr;
        units.push_back(marks && marks->forwardOp && !addsContributions(model, op)
                            ? firstTasks.try_emplace({marks->forwardOp, marks->role}, task).first->second
                            : task);
    }
    return units;
}

int64_t keyOf(const Model& model, OpId op) {
    const Op* forward = op ? model.ops.find(annotationsOf(model[op]).forwardOp) : nullptr;
    return !op ? -1 : forward ? INT64_MAX - forward->created : int64_t{model[op].created};
}

} // namespace

Order creationOrder(const Model& model, const GraphWorkload& graph) {
    const int count = graph.workload.size();
    const std::vector<int> units = unitsOf(model, graph);
    std::vector<Lists::Pair> waits;
    for (int task = 0; task < count; ++task)
        for (const int earlier : graph.workload.before[task])
            if (units[earlier] != units[task])
                waits.emplace_back(units[earlier], units[task]);
    const Lists later(count, count, waits);
    std::vector<int> waiting(count);
    for (const auto& [earlier, unit] : later.pairs())
        ++waiting[unit];
    std::priority_queue<std::pair<int64_t, int>, std::vector<std::pair<int64_t, int>>, std::greater<>> ready;
    for (int task = 0; task < count; ++task)
        if (units[task] == task && waiting[task] == 0)
            ready.emplace(keyOf(model, graph.ops[task]), task);
    std::vector<int> places(count, count); // units that wait for each other stay last
    for (int place = 0; !ready.empty(); ++place) {
        const int unit = ready.top().second;
        ready.pop();
        places[unit] = place;
        for (const int next : later[unit])
            if (--waiting[next] == 0)
                ready.emplace(keyOf(model, graph.ops[next]), next);
    }
    Order tasks(count);
    std::ranges::iota(tasks, 0);
    std::ranges::stable_sort(tasks, {}, [&](int task) { return places[units[task]]; });
    return listOrder(graph.workload, inverseOf(tasks));
}

} // namespace tensorloom::scheduling
