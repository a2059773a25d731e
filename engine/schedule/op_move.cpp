#include "engine/schedule/op_move.h"

#include "engine/graph/annotations.h"
#include "engine/graph/dependencies.h"
#include "engine/graph/queries.h"
#include "engine/schedule/whole_calls.h"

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

Result<OpMove> OpMove::begin(const Model& model, const Shapes& shapes, const Plan& plan, int step) {
    return attempt([&] {
        if (step < 0 || step >= std::ssize(plan.steps))
            fail("There is no step {}.", step + 1);
        const PlanOptions options{
            .policy = Policy::File, .sharesBuffers = plan.sharesBuffers, .startingOrder = plan.steps};
        const GraphWorkload graph = orFail(workloadOf(model, shapes, options));
        OpMove move(model, plan,
                    plan.unfolded ? orFail(workloadOf(*plan.unfolded->model, *plan.unfoldedShapes, options)).footprints
                                  : graph.footprints);
        const OpRanks places = ranksIn(plan.order);
        const auto placeOf = [&](int task) { return static_cast<int>(places.at(graph.ops[task])); };
        move.m_place = plan.placeOf(step);
        move.m_latest = static_cast<int>(plan.order.size()) - 1;
        const auto moved = static_cast<int>(std::ranges::find(graph.ops, plan.order[move.m_place]) - graph.ops.begin());
        for (const int task : opsBeside(graph, graph.workload.before, moved))
            move.m_earliest = std::max(move.m_earliest, placeOf(task) + 1);
        for (const int task : opsBeside(graph, graph.workload.after, moved))
            move.m_latest = std::min(move.m_latest, placeOf(task) - 1);
        return move;
    });
}

std::optional<Diagnostic> OpMove::obstacleAt(int step) const {
    step = std::clamp(step, 0, static_cast<int>(m_plan->steps.size()) - 1);
    if (earliest() <= step && step <= latest())
        return std::nullopt;
    const bool isTooEarly = step < earliest();
    const OpId moved = m_plan->order[m_place];
    const OpId other = m_plan->order[isTooEarly ? m_earliest - 1 : m_latest + 1];
    return Diagnostic{.message =
                          text("{} must run {} {}: {}.", describe(*m_model, moved), isTooEarly ? "after" : "before",
                               describe(*m_model, other),
                               isTooEarly ? reasonFor(*m_model, other, moved) : reasonFor(*m_model, moved, other)),
                      .op = other};
}

Plan OpMove::planAt(int step) const {
    std::vector<int> places(std::from_range, std::views::iota(0, static_cast<int>(m_plan->order.size())));
    places.erase(places.begin() + m_place);
    places.insert(places.begin() + placeNear(step), m_place);
    const Model& ofSteps = m_plan->modelOfSteps(*m_model);
    std::vector<OpId> drawn;
    std::vector<OpId> ops;
    std::vector<int> lengths;
    for (const int place : places) {
        const size_t before = ops.size();
        for (int inner = m_plan->firstSteps[place]; inner < m_plan->firstSteps[place + 1]; ++inner)
            if (ofSteps[m_plan->steps[inner]].graph == ofSteps.mainGraph)
                ops.push_back(m_plan->steps[inner]);
        drawn.push_back(m_plan->order[place]);
        lengths.push_back(static_cast<int>(ops.size() - before));
    }
    Plan plan = m_footprints.planFor(std::move(ops), wantedBy(ofSteps, {}));
    regroup(plan, std::move(drawn), lengths);
    plan.unfolded = m_plan->unfolded;
    plan.unfoldedShapes = m_plan->unfoldedShapes;
    plan.policy = Policy::File;
    return plan;
}

} // namespace tensorloom
