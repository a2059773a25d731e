#include "engine/schedule/plan.h"

#include "engine/schedule/arena_search.h"
#include "engine/schedule/creation_order.h"
#include "engine/schedule/graph_workload.h"
#include "engine/schedule/order_search.h"
#include "engine/schedule/plan_check.h"
#include "engine/schedule/quick_order.h"

#include <algorithm>

namespace tensorloom {
namespace {

using namespace scheduling;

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

// The buffers that have any bytes, in units of the alignment.
std::vector<Block> blocksOf(const Plan& plan) {
    std::vector<Block> blocks;
    for (const Buffer& buffer : plan.buffers)
        if (buffer.bytes > 0)
            blocks.push_back({buffer.first, buffer.last, plan.unitsOf(buffer)});
    return blocks;
}

void place(Plan& plan, const Packing& packing) {
    for (size_t block = 0; Buffer& buffer : plan.buffers)
        buffer.offset = buffer.bytes > 0 ? packing.offsets[block++] * plan.alignment : 0;
    plan.adoptOffsets();
}

Plan packedPlan(const GraphWorkload& graph, const BoundedOrder& found, const PlanOptions& options, Packing& packing) {
    Plan plan = graph.planFor(found.order);
    plan.policy = options.policy;
    plan.lowerBoundBytes = found.lowerBound;
    packing = packGreedily(blocksOf(plan));
    place(plan, packing);
    return plan;
}

// Even the instant plan searches for a few milliseconds, which settles most small graphs.
int64_t workFor(const PlanOptions& options) {
    constexpr int64_t kInstantWork = 2'000'000;
    constexpr double kMostEffort = 1e9;
    if (options.effort > 0)
        return kInstantWork + static_cast<int64_t>(std::min(options.effort, kMostEffort) * Budget::kWorkPerEffort);
    return options.timeLimit ? Budget::kEndless : kInstantWork;
}

Budget::Clock::time_point deadlineFor(const PlanOptions& options) {
    constexpr std::chrono::duration<double> kLongest = std::chrono::years(1);
    if (!options.timeLimit || !(*options.timeLimit < kLongest))
        return Budget::Clock::time_point::max();
    return Budget::Clock::now() + std::chrono::duration_cast<Budget::Clock::duration>(*options.timeLimit);
}

BoundedOrder chooseOrder(const Model& model, const GraphWorkload& graph, const PlanOptions& options, Budget& budget,
                         const std::function<void(const Plan&)>& report) {
    constexpr double kShareOfSearch = 0.7;
    constexpr double kShareOfBoundAlone = 0.3;
    Order order = firstOrder(model, graph, options);
    Budget share = budget.share(options.policy == Policy::Memory ? kShareOfSearch : kShareOfBoundAlone);
    if (options.policy != Policy::Memory) {
        const int64_t bound = searchOrder(graph.workload, order, share).lowerBound;
        return {std::move(order), bound};
    }
    return searchOrder(graph.workload, order, share, [&](const BoundedOrder& better) {
        if (Packing packing; options.onBetterPlan)
            report(packedPlan(graph, better, options, packing));
    });
}

} // namespace

void Plan::adoptOffsets() {
    arenaBytes = 0;
    for (const Buffer& buffer : buffers)
        arenaBytes = std::max(arenaBytes, buffer.offset + buffer.bytes);
    for (Lifetime& lifetime : lifetimes)
        if (lifetime.buffer >= 0)
            lifetime.offset = buffers[lifetime.buffer].offset;
}

void packQuickly(Plan& plan) {
    place(plan, packGreedily(blocksOf(plan)));
}

std::vector<Lifetime> Plan::liveAt(int step) const {
    std::vector<Lifetime> live;
    for (const Lifetime& lifetime : lifetimes)
        if (lifetime.first <= step && step <= lifetime.last)
            live.push_back(lifetime);
    return live;
}

Result<Plan> planSchedule(const Model& model, const Shapes& shapes, const PlanOptions& options) {
    return attempt([&] {
        Budget budget(workFor(options), deadlineFor(options), options.stop);
        const GraphWorkload graph = orFail(workloadOf(model, shapes, options));
        const auto check = [&](const Plan& plan) {
            if (const Result<void> checked = checkPlan(model, shapes, plan, options); !checked)
                fail("The scheduler made a faulty plan, which is a bug in Tensorloom. {}", checked.error().message);
        };
        const auto report = [&](const Plan& plan) {
            check(plan);
            options.onBetterPlan(plan);
        };
        Packing packing;
        Plan plan = packedPlan(graph, chooseOrder(model, graph, options, budget, report), options, packing);
        place(plan, searchPacking(blocksOf(plan), packing, budget, [&](const Packing& better) {
                  if (options.onBetterPlan) {
                      place(plan, better);
                      report(plan);
                  }
              }));
        check(plan);
        return plan;
    });
}

Result<Plan> followPlan(const Model& model, const Shapes& shapes, const Plan& shown, PlanOptions options) {
    options.policy = Policy::File;
    options.sharesBuffers = shown.sharesBuffers;
    options.startingOrder = shown.order;
    Result<Plan> plan = planSchedule(model, shapes, options);
    if (!plan)
        return plan;
    plan->policy = shown.policy;
    const bool isTheSame = plan->order == shown.order && plan->liveBytes == shown.liveBytes;
    return isTheSame && checkPlan(model, shapes, shown, options) ? shown : plan;
}

} // namespace tensorloom
