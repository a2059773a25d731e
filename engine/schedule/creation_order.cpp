#include "engine/schedule/creation_order.h"

#include "engine/graph/annotations.h"
#include "engine/schedule/quick_order.h"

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
    std::vector<IndexPair> waits;
    for (int task = 0; task < count; ++task)
        for (const int earlier : graph.workload.before[task])
            if (units[earlier] != units[task])
                waits.emplace_back(units[earlier], units[task]);
    const AdjacencyLists later(count, count, waits);
    const std::vector<int> sorted = topologicalOrder(
        count, [&](int unit) { return later[unit]; }, [&](int unit) { return keyOf(model, graph.ops[unit]); });
    std::vector<int> places(count, count); // units that wait for each other stay last
    for (int place = 0; const int unit : sorted)
        places[unit] = place++;

    Order tasks = identityPermutation(count);
    std::ranges::stable_sort(tasks, {}, [&](int task) { return places[units[task]]; });
    return listOrder(graph.workload, inversePermutation(tasks));
}

} // namespace tensorloom::scheduling
