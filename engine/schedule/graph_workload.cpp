#include "engine/schedule/graph_workload.h"

#include "engine/graph/dependencies.h"
#include "engine/schedule/precedence.h"
#include "engine/schedule/quick_order.h"

#include <unordered_map>

namespace tensorloom::scheduling {
namespace {

void addStorages(GraphWorkload& graph, uint32_t tensorCapacity) {
    const Footprints& footprints = graph.footprints;
    Workload& workload = graph.workload;
    std::vector<int> numbers(tensorCapacity, -1);
    const auto storageOf = [&](TensorId tensor) {
        const TensorId storage = footprints[tensor].storage;
        return storage ? numbers[storage.index] : -1;
    };
    std::vector<IndexPair> uses;
    workload.tasks.resize(graph.ops.size());
    for (int task = 0; task < workload.size(); ++task) {
        if (!graph.ops[task])
            continue;
        const Footprints::OfOp& op = footprints[graph.ops[task]];
        for (const TensorId tensor : op.reads())
            if (storageOf(tensor) >= 0)
                uses.emplace_back(task, storageOf(tensor));
        for (const TensorId tensor : op.results()) {
            if (footprints[tensor].storage != tensor)
                continue;
            numbers[tensor.index] = static_cast<int>(workload.storages.size());
            workload.storages.push_back({footprints[tensor].bytes, task});
        }
        workload.tasks[task] = {op.stepBytes, 0, {storageOf(op.overwrites[0]), storageOf(op.overwrites[1])}};
    }
    for (const TensorId tensor : graph.wanted)
        if (storageOf(tensor) >= 0)
            workload.storages[storageOf(tensor)].isKept = true;

    workload.uses = {workload.size(), static_cast<int>(workload.storages.size()), uses};
    workload.link();
    for (int index = 0; const Storage& storage : workload.storages)
        if (!workload.users[index++].empty() || storage.isKept)
            workload.tasks[storage.maker].lastingBytes += storage.bytes;
}

} // namespace

Order GraphWorkload::orderLike(const std::vector<OpId>& order) const {
    std::unordered_map<OpId, int> places;
    for (const OpId op : order)
        places.emplace(op, static_cast<int>(places.size()));
    // An op without a place, or a border, runs as soon as it can.
    std::vector<int> ranks;
    for (const OpId op : ops)
        ranks.push_back(places.contains(op) ? places[op] : -1);
    return listOrder(workload, ranks);
}

Plan GraphWorkload::planFor(const Order& order) const {
    std::vector<OpId> steps;
    for (const int task : order)
        if (ops[task])
            steps.push_back(ops[task]);
    return footprints.planFor(std::move(steps), wanted);
}

Result<GraphWorkload> workloadOf(const Model& model, const Shapes& shapes, const PlanOptions& options) {
    return attempt([&] {
        const std::vector<OpId> ops = options.wanted.empty()
                                          ? model.main().ops
                                          : opsBetween(model, model.mainGraph, options.given, options.wanted);
        const SoftRules softRules = options.policy == Policy::File ? SoftRules::Ignore : SoftRules::Obey;
        Precedence precedence = orFail(precedenceOf(model, ops, options.given, softRules));
        GraphWorkload graph{options.footprints ? *options.footprints
                                               : Footprints(model, shapes, precedence.ops, options),
                            wantedBy(model, options), std::move(precedence.ops)};
        graph.workload.before = std::move(precedence.before);
        graph.workload.priorities = std::move(precedence.priorities);
        addStorages(graph, model.tensors.capacity());
        return graph;
    });
}

} // namespace tensorloom::scheduling
