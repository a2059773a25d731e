#include "engine/schedule/plan.h"

#include "engine/graph/annotations.h"
#include "engine/schedule/arena.h"
#include "engine/schedule/graph_workload.h"
#include "engine/schedule/lower_bound.h"
#include "engine/schedule/quick_order.h"

#include <algorithm>

namespace tensorloom {
namespace {

using namespace scheduling;

Order creationOrder(const Model& model, const GraphWorkload& graph) {
    std::vector<int64_t> keys;
    for (const OpId op : graph.ops) {
        constexpr int64_t kLastOfAll = INT64_MAX;
        const Op* forward = op ? model.ops.find(annotationsOf(model[op]).forwardOp) : nullptr;
        keys.push_back(!op ? -1 : forward ? kLastOfAll - forward->created : int64_t{model[op].created});
    }
    Order tasks(keys.size());
    std::ranges::iota(tasks, 0);
    std::ranges::stable_sort(tasks, {}, [&](int task) { return keys[task]; });
    return listOrder(graph.workload, inverseOf(tasks));
}

Order firstOrder(const Model& model, const GraphWorkload& graph, const PlanOptions& options) {
    std::vector<Order> orders;
    if (!options.startingOrder.empty())
        orders.push_back(graph.orderLike(options.startingOrder));
    if (options.policy == Policy::Memory)
        std::ranges::move(quickOrders(graph.workload), std::back_inserter(orders));
    else if (orders.empty() && options.policy == Policy::Creation)
        return creationOrder(model, graph);
    else if (orders.empty())
        return listOrder(graph.workload, std::vector<int>(graph.ops.size()));
    std::vector<int64_t> peaks;
    for (const Order& order : orders)
        peaks.push_back(peakOf(graph.workload, order));
    return std::move(orders[std::ranges::min_element(peaks) - peaks.begin()]);
}

// A cache line, unless the tensors are so small that the padding would outweigh them.
int64_t alignmentFor(const GraphWorkload& graph, const Plan& plan) {
    constexpr int64_t kCacheLine = 64;
    constexpr int64_t kSmallPeak = 1 << 16;
    return plan.peakBytes < kSmallPeak ? graph.widestElement : kCacheLine;
}

// The buffers that have any bytes, in units of the alignment.
std::vector<Block> blocksOf(const Plan& plan) {
    std::vector<Block> blocks;
    for (const Buffer& buffer : plan.buffers)
        if (buffer.bytes > 0)
            blocks.push_back({buffer.first, buffer.last, (buffer.bytes + plan.alignment - 1) / plan.alignment});
    return blocks;
}

void place(Plan& plan, const Packing& packing) {
    plan.arenaBytes = 0;
    for (size_t block = 0; Buffer& buffer : plan.buffers) {
        buffer.offset = buffer.bytes > 0 ? packing.offsets[block++] * plan.alignment : 0;
        plan.arenaBytes = std::max(plan.arenaBytes, buffer.offset + buffer.bytes);
    }
    for (Lifetime& lifetime : plan.lifetimes)
        if (lifetime.buffer >= 0)
            lifetime.offset = plan.buffers[lifetime.buffer].offset;
}

} // namespace

std::vector<Lifetime> Plan::liveAt(int step) const {
    std::vector<Lifetime> live;
    for (const Lifetime& lifetime : lifetimes)
        if (lifetime.first <= step && step <= lifetime.last)
            live.push_back(lifetime);
    return live;
}

Result<Plan> planSchedule(const Model& model, const Shapes& shapes, const PlanOptions& options) {
    return attempt([&] {
        const GraphWorkload graph = orFail(workloadOf(model, shapes, options));
        Plan plan = graph.planFor(firstOrder(model, graph, options));
        plan.policy = options.policy;
        plan.lowerBoundBytes = footprintBound(graph.workload);
        plan.alignment = alignmentFor(graph, plan);
        place(plan, packGreedily(blocksOf(plan)));
        return plan;
    });
}

} // namespace tensorloom
