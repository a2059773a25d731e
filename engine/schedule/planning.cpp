// The search for a plan: first its order, then its arena.

#include "engine/graph/queries.h"
#include "engine/schedule/arena_search.h"
#include "engine/schedule/creation_order.h"
#include "engine/schedule/order_search.h"
#include "engine/schedule/plan_check.h"
#include "engine/schedule/quick_order.h"
#include "engine/schedule/rules.h"
#include "engine/schedule/whole_calls.h"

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
    return lowestOf(graph.workload, orders);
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

// Null where the calls cannot be written out. They then stay single steps. Only the drawn ops' rules count.
std::shared_ptr<const Unfolded> unfoldedOf(const Model& model) {
    if (model.functions.empty())
        return nullptr;
    Result<Unfolded> unfolded = unfold(std::make_shared<const Model>(model));
    if (!unfolded)
        return nullptr;
    unfolded->model = clearOrdering(unfolded->model);
    return std::make_shared<const Unfolded>(std::move(*unfolded));
}

class Scheduler {
public:
    // With `followed`, bodies and calls run as they do in that plan.
    Scheduler(const Model& model, const Shapes& shapes, const PlanOptions& options, const Plan* followed = nullptr)
        : m_model(model), m_shapes(shapes), m_options(options),
          m_budget(workFor(options), deadlineFor(options), options.stop),
          m_drawn(orFail(workloadOf(model, shapes, options))),
          m_unfolded(followed ? followed->unfolded : unfoldedOf(model)) {
        if (!m_unfolded)
            return;
        m_unfoldedShapes = std::make_shared<const Shapes>(shapesOf(*m_unfolded, shapes, options));
        PlanOptions inner = options;
        inner.footprints = nullptr;
        inner.startingOrder = followed ? followed->steps : copiesOf(options.startingOrder);
        m_flat = orFail(workloadOf(*m_unfolded->model, *m_unfoldedShapes, inner));
        m_calls.emplace(*m_unfolded, m_drawn, *m_flat);
    }

    Plan run() {
        Packing packing;
        Plan plan = packedPlan(chooseOrder(), packing);
        place(plan, searchPacking(blocksOf(plan), packing, m_budget, [&](const Packing& better) {
                  if (m_options.onBetterPlan) {
                      place(plan, better);
                      report(plan);
                  }
              }));
        check(plan);
        return plan;
    }

private:
    const GraphWorkload& graph() const { return m_flat ? *m_flat : m_drawn; }

    std::vector<OpId> copiesOf(const std::vector<OpId>& drawn) const {
        std::unordered_map<OpId, std::vector<OpId>> copies;
        m_unfolded->model->ops.forEach([&](OpId op, const Op&) { copies[m_unfolded->originOf(op).op].push_back(op); });
        return {std::from_range,
                drawn | std::views::transform([&](OpId op) { return std::span(copies[op]); }) | std::views::join};
    }

    // Keeps the order of whole calls that is nearest to `ranked`, if it is the best so far.
    void offerWhole(const std::vector<OpId>& ranked) {
        WholeCalls::Ordered next = m_calls->ordered(ranked);
        if (!m_whole || peakOf(m_flat->workload, next.tasks) < peakOf(m_flat->workload, m_whole->tasks))
            m_whole = std::move(next);
    }

    Order startingTasks() {
        Order first = firstOrder(m_model, m_drawn, m_options);
        if (!m_calls)
            return first;
        if (!m_options.startingOrder.empty())
            offerWhole(m_options.startingOrder);
        if (m_options.startingOrder.empty() || m_options.policy == Policy::Memory)
            offerWhole(m_drawn.opsOf(first));
        std::vector orders = quickOrders(m_flat->workload);
        orders.insert(orders.begin(), m_flat->orderLike(m_flat->opsOf(m_whole->tasks)));
        return lowestOf(m_flat->workload, orders);
    }

    BoundedOrder chooseOrder() {
        constexpr double kShareOfSearch = 0.7;
        constexpr double kShareOfBoundAlone = 0.3;
        Order order = startingTasks();
        Budget share = m_budget.share(m_options.policy == Policy::Memory ? kShareOfSearch : kShareOfBoundAlone);
        if (m_options.policy != Policy::Memory) {
            const int64_t bound = searchOrder(graph().workload, order, share).lowerBound;
            return {std::move(order), bound};
        }
        return searchOrder(graph().workload, order, share, [&](const BoundedOrder& better) {
            if (Packing packing; m_options.onBetterPlan)
                report(packedPlan(better, packing));
        });
    }

    Plan packedPlan(const BoundedOrder& found, Packing& packing) {
        if (m_calls && m_options.policy == Policy::Memory)
            offerWhole(m_calls->rankedLike(found.order));
        Plan plan = graph().planFor(m_whole ? m_whole->tasks : found.order);
        if (m_whole)
            regroup(plan, m_whole->drawn, m_whole->lengths);
        else
            for (const Function& function : m_model.functions)
                std::ranges::copy_if(tensorsOf(m_model, function.graph), std::back_inserter(plan.unknownSizes),
                                     [&](TensorId tensor) { return bool(m_model[tensor].producer.op); });
        plan.unfolded = m_unfolded;
        plan.unfoldedShapes = m_unfoldedShapes;
        plan.policy = m_options.policy;
        plan.lowerBoundBytes = std::max<int64_t>(found.lowerBound - graph().slackBytes, 0);
        if (m_whole) // the search puts ops on their side of a loss, which a whole call may span
            plan.lowerBoundBytes = std::min(plan.lowerBoundBytes, plan.peakBytes);
        packing = packGreedily(blocksOf(plan));
        place(plan, packing);
        return plan;
    }

    void check(const Plan& plan) const {
        if (const Result<void> sound = checkPlan(m_model, m_shapes, plan, m_options); !sound)
            fail("The scheduler made a faulty plan, which is a bug in Tensorloom. {}", sound.error().message);
    }

    void report(const Plan& plan) const {
        check(plan);
        m_options.onBetterPlan(plan);
    }

    const Model& m_model;
    const Shapes& m_shapes;
    const PlanOptions& m_options;
    Budget m_budget;
    GraphWorkload m_drawn;

    // Only where there are calls.
    std::shared_ptr<const Unfolded> m_unfolded;
    std::shared_ptr<const Shapes> m_unfoldedShapes;
    std::optional<GraphWorkload> m_flat;
    std::optional<WholeCalls> m_calls;
    std::optional<WholeCalls::Ordered> m_whole; // the best so far
};

} // namespace

void packQuickly(Plan& plan) {
    place(plan, packGreedily(blocksOf(plan)));
}

Result<Plan> planSchedule(const Model& model, const Shapes& shapes, const PlanOptions& options) {
    return attempt([&] { return Scheduler(model, shapes, options).run(); });
}

Result<Plan> followPlan(const Model& model, const Shapes& shapes, const Plan& shown, PlanOptions options) {
    options.policy = Policy::File;
    options.sharesBuffers = shown.sharesBuffers;
    options.startingOrder = shown.wholeOrder(model);
    Result<Plan> plan = attempt([&] { return Scheduler(model, shapes, options, &shown).run(); });
    if (!plan)
        return plan;
    plan->policy = shown.policy;
    if (plan->order != shown.order || plan->steps != shown.steps || plan->liveBytes != shown.liveBytes)
        return plan;
    Plan same = shown;
    same.unfoldedShapes = plan->unfoldedShapes;
    return checkPlan(model, shapes, same, options) ? same : plan;
}

} // namespace tensorloom
