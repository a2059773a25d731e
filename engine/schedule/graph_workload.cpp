#include "engine/schedule/graph_workload.h"

#include "engine/graph/dependencies.h"
#include "engine/graph/precedence.h"
#include "engine/schedule/order_search.h"
#include "engine/schedule/quick_order.h"

namespace tensorloom::scheduling {
namespace {

// An op without a rank, or a border, runs as soon as it can.
Order orderByRanks(const Workload& workload, std::span<const OpId> ops, const OpRanks& ranks) {
    std::vector<int> byTask;
    for (const OpId op : ops)
        byTask.push_back(ranks.contains(op) ? static_cast<int>(ranks.at(op)) : -1);
    return listOrder(workload, byTask);
}

class WorkloadMaker {
public:
    struct Made {
        Workload workload;
        int64_t slackBytes = 0;
    };

    WorkloadMaker(const Model& model, Footprints& footprints, const PlanOptions& options)
        : m_model(model), m_footprints(footprints), m_options(options), m_numbers(model.tensors.capacity(), -1),
          m_budget(kWorkOnBodies + static_cast<int64_t>(std::min(options.effort, 1.0) * 0.2 * Budget::kWorkPerEffort),
                   Budget::Clock::time_point::max(), options.stop) {}

    // Recurses into bodies, whose nesting is limited.
    Made make(std::span<const OpId> ops, AdjacencyLists before, std::span<const TensorId> kept) {
        Made made;
        made.workload.before = std::move(before);
        made.workload.tasks.resize(ops.size());
        for (const auto [task, op] : std::views::enumerate(ops)) {
            if (!op || m_footprints[op].bodies.empty())
                continue;
            const Inside inside = orderBodies(op);
            made.workload.tasks[task].stepBytes = inside.peakBytes;
            made.slackBytes = std::max(made.slackBytes, inside.peakBytes - inside.leastBytes);
        }
        addStorages(made.workload, ops, kept);
        return made;
    }

private:
    static constexpr int64_t kWorkOnBodies = 1'000'000;

    // What the bodies of one op add to that which is live around it.
    struct Inside {
        int64_t peakBytes = 0;
        int64_t leastBytes = 0; // in any order
    };

    Inside orderBodies(OpId owner) {
        const Footprints::OfOp op = m_footprints[owner];
        Inside inside;
        for (const auto [index, body] : std::views::enumerate(op.bodies)) {
            const Dependencies wires(m_model, body.order);
            std::vector<IndexPair> waits;
            for (int task = 0; task < wires.size(); ++task)
                for (const int producer : wires.producers(task))
                    if (producer < task) // otherwise a cycle, which inference reports
                        waits.emplace_back(task, producer);
            const auto [workload, slack] = make(body.order, {wires.size(), wires.size(), waits}, body.outputs);
            const BoundedOrder found = chosenOrder(workload, body.order);
            inside.peakBytes = std::max(inside.peakBytes, peakOf(workload, found.order));
            inside.leastBytes = std::max(inside.leastBytes, found.lowerBound - slack);
            m_footprints.reorderBody(owner, index, {std::from_range, found.order | std::views::transform([&](int task) {
                                                                         return body.order[task];
                                                                     })});
        }
        for (const TensorId released : std::span(op.ports).subspan(op.heldCount))
            inside.leastBytes -= m_footprints[m_footprints[released].storage].bytes;
        return inside;
    }

    BoundedOrder chosenOrder(const Workload& workload, std::span<const OpId> ops) {
        if (ops.empty())
            return {};
        if (m_ranks.empty())
            m_ranks = ranksIn(m_options.startingOrder);
        std::vector<Order> orders{orderByRanks(workload, ops, m_ranks)};
        if (m_options.policy != Policy::Memory)
            return {orders.front(), searchOrder(workload, orders.front(), m_budget).lowerBound};
        orders.append_range(quickOrders(workload));
        return searchOrder(workload, lowestOf(workload, orders), m_budget);
    }

    void addStorages(Workload& workload, std::span<const OpId> ops, std::span<const TensorId> kept) {
        std::vector<TensorId> numbered;
        const auto storageOf = [&](TensorId tensor) {
            const TensorId storage = m_footprints[tensor].storage;
            return storage ? m_numbers[storage.index] : -1;
        };
        std::vector<IndexPair> uses;
        for (int task = 0; task < workload.size(); ++task) {
            if (!ops[task])
                continue;
            const Footprints::OfOp& op = m_footprints[ops[task]];
            for (const TensorId tensor : op.reads())
                if (storageOf(tensor) >= 0)
                    uses.emplace_back(task, storageOf(tensor));
            for (const TensorId tensor : op.results()) {
                if (m_footprints[tensor].storage != tensor)
                    continue;
                m_numbers[numbered.emplace_back(tensor).index] = static_cast<int>(workload.storages.size());
                workload.storages.push_back({m_footprints[tensor].bytes, task});
            }
            workload.tasks[task].stepBytes += op.resultBytes;
            workload.tasks[task].overwrites = {storageOf(op.overwrites[0]), storageOf(op.overwrites[1])};
        }
        for (const TensorId tensor : kept)
            if (storageOf(tensor) >= 0)
                workload.storages[storageOf(tensor)].isKept = true;
        for (const TensorId tensor : numbered)
            m_numbers[tensor.index] = -1;

        workload.uses = {workload.size(), static_cast<int>(workload.storages.size()), uses};
        workload.link();
        for (int index = 0; const Storage& storage : workload.storages)
            if (!workload.users[index++].empty() || storage.isKept)
                workload.tasks[storage.maker].lastingBytes += storage.bytes;
    }

    const Model& m_model;
    Footprints& m_footprints;
    const PlanOptions& m_options;
    std::vector<int> m_numbers; // by tensor index: its storage, in the graph at hand
    OpRanks m_ranks;
    Budget m_budget;
};

} // namespace

Order GraphWorkload::orderLike(const std::vector<OpId>& order) const {
    return orderByRanks(workload, ops, ranksIn(order));
}

std::vector<OpId> GraphWorkload::opsOf(const Order& order) const {
    std::vector<OpId> named;
    for (const int task : order)
        if (ops[task])
            named.push_back(ops[task]);
    return named;
}

Plan GraphWorkload::planFor(const Order& order) const {
    return footprints.planFor(opsOf(order), wanted);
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
        WorkloadMaker::Made made =
            WorkloadMaker(model, graph.footprints, options).make(graph.ops, std::move(precedence.before), graph.wanted);
        graph.workload = std::move(made.workload);
        graph.workload.priorities = std::move(precedence.priorities);
        graph.slackBytes = made.slackBytes;
        return graph;
    });
}

} // namespace tensorloom::scheduling
