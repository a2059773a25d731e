#include "engine/schedule/op_move.h"

#include "engine/graph/annotations.h"
#include "engine/graph/queries.h"

#include <algorithm>

namespace tensorloom {
namespace {

using namespace scheduling;

// The ops next to `task` in `neighbours`, looking through borders.
std::vector<int> opsBeside(const GraphWorkload& graph, const AdjacencyLists& neighbours, int task) {
    std::vector<int> tasks;
    for (const int other : neighbours[task]) {
        if (graph.ops[other])
            tasks.push_back(other);
        else
            std::ranges::copy(neighbours[other], std::back_inserter(tasks));
    }
    return tasks;
}

std::string reasonFor(const Model& model, OpId earlier, OpId later) {
    for (const TensorId tensor : readsOf(model, later))
        if (model[tensor].producer.op == earlier)
            return text("'{}' flows from one to the other", model[tensor].name);
    for (const OrderRule& rule : annotationsOf(model).orderRules)
        if (rule.earlier == earlier && rule.later == later)
            return "an ordering rule says so";
    const OpAnnotations& first = annotationsOf(model[earlier]);
    const OpAnnotations& second = annotationsOf(model[later]);
    return first.phase && first.phase < second.phase
               ? text("phase {} comes before phase {}", *first.phase, *second.phase)
               : text("stage {} comes before stage {}", first.stage.value_or(0), second.stage.value_or(0));
}

} // namespace

Result<OpMove> OpMove::begin(const Model& model, const Shapes& shapes, const Plan& plan, int step, bool sharesBuffers) {
    return attempt([&] {
        OpMove move(model, orFail(workloadOf(model, shapes, {.policy = Policy::File, .sharesBuffers = sharesBuffers})));
        const GraphWorkload& graph = move.m_graph;
        std::vector<int> steps(graph.ops.size());
        for (const int task : graph.orderLike(plan.order)) {
            steps[task] = static_cast<int>(move.m_order.size());
            if (graph.ops[task])
                move.m_order.push_back(task);
        }
        if (step < 0 || step >= std::ssize(move.m_order))
            fail("There is no step {}.", step + 1);
        move.m_step = step;
        move.m_latest = static_cast<int>(move.m_order.size()) - 1;
        for (const int task : opsBeside(graph, graph.workload.before, move.m_order[step]))
            move.m_earliest = std::max(move.m_earliest, steps[task] + 1);
        for (const int task : opsBeside(graph, graph.workload.after, move.m_order[step]))
            move.m_latest = std::min(move.m_latest, steps[task] - 1);
        return move;
    });
}

std::optional<Diagnostic> OpMove::obstacleAt(int step) const {
    step = std::clamp(step, 0, static_cast<int>(m_order.size()) - 1);
    if (m_earliest <= step && step <= m_latest)
        return std::nullopt;
    const bool isTooEarly = step < m_earliest;
    const OpId moved = m_graph.ops[m_order[m_step]];
    const OpId other = m_graph.ops[m_order[isTooEarly ? m_earliest - 1 : m_latest + 1]];
    return Diagnostic{.message =
                          text("{} must run {} {}: {}.", describe(*m_model, moved), isTooEarly ? "after" : "before",
                               describe(*m_model, other),
                               isTooEarly ? reasonFor(*m_model, other, moved) : reasonFor(*m_model, moved, other)),
                      .op = other};
}

Plan OpMove::planAt(int step) const {
    Order order = m_order;
    order.erase(order.begin() + m_step);
    order.insert(order.begin() + std::clamp(step, m_earliest, m_latest), m_order[m_step]);
    Plan plan = m_graph.planFor(order);
    plan.policy = Policy::File;
    return plan;
}

} // namespace tensorloom
