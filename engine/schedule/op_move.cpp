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

Result<OpMove> OpMove::begin(const Model& model, const Shapes& shapes, const Plan& plan, int step, size_t depth) {
    return attempt([&] {
        if (step < 0 || step >= std::ssize(plan.steps))
            fail("There is no step {}.", step + 1);
        OpMove move(model, shapes, plan);
        std::vector<OpId> path = plan.pathTo(model, step);
        path.resize(std::min(path.size() - 1, depth) + 1);
        if (path.size() == 1)
            move.beginInMainGraph(step);
        else
            move.beginInside(path, step);
        return move;
    });
}

void OpMove::beginInMainGraph(int step) {
    const Plan& plan = *m_plan;
    const PlanOptions options{.policy = Policy::File, .sharesBuffers = plan.sharesBuffers, .startingOrder = plan.steps};
    const GraphWorkload graph = orFail(workloadOf(*m_model, m_shapes, options));
    m_footprints = plan.unfolded ? orFail(workloadOf(*plan.unfolded->model, *plan.unfoldedShapes, options)).footprints
                                 : graph.footprints;
    m_ops = plan.order;
    m_firstSteps = plan.firstSteps;
    m_place = plan.placeOf(step);
    m_latest = static_cast<int>(m_ops.size()) - 1;
    const OpRanks places = ranksIn(m_ops);
    const auto placeOf = [&](int task) { return static_cast<int>(places.at(graph.ops[task])); };
    const auto moved = static_cast<int>(std::ranges::find(graph.ops, m_ops[m_place]) - graph.ops.begin());
    for (const int task : opsBeside(graph, graph.workload.before, moved))
        m_earliest = std::max(m_earliest, placeOf(task) + 1);
    for (const int task : opsBeside(graph, graph.workload.after, moved))
        m_latest = std::min(m_latest, placeOf(task) - 1);
}

void OpMove::beginInside(std::span<const OpId> path, int step) {
    const Model& model = *m_model;
    const size_t depth = path.size() - 1;
    const int outermost = m_plan->placeOf(step);
    int end = 0;
    for (int other = m_plan->firstSteps[outermost]; other < m_plan->firstSteps[outermost + 1]; ++other) {
        const std::vector<OpId> way = m_plan->pathTo(model, other);
        if (way.size() <= depth || !std::ranges::equal(std::span(way).first(depth), path.first(depth)) ||
            model[way[depth]].graph != model[path.back()].graph)
            continue;
        end = other + 1;
        if (m_ops.empty() || m_ops.back() != way[depth]) {
            m_ops.push_back(way[depth]);
            m_firstSteps.push_back(other);
        }
    }
    m_firstSteps.push_back(end);
    if (ranksIn(m_ops).size() < m_ops.size())
        fail("The calls in this body run in among each other, so its ops cannot be moved.");
    m_place = static_cast<int>(std::ranges::find(m_ops, path.back()) - m_ops.begin());
    m_latest = static_cast<int>(m_ops.size()) - 1;
    const Dependencies wires(model, m_ops);
    for (const int producer : wires.producers(m_place))
        m_earliest = std::max(m_earliest, producer + 1);
    for (const int reader : wires.readers(m_place))
        m_latest = std::min(m_latest, reader - 1);
}

int OpMove::placeNear(int step) const {
    const auto place = static_cast<int>(std::ranges::upper_bound(m_firstSteps, step) - m_firstSteps.begin()) - 1;
    return std::clamp(place, m_earliest, std::max(m_earliest, m_latest));
}

int OpMove::stepAfter(int places) const {
    return m_firstSteps[std::clamp<int64_t>(m_place + places, 0, std::ssize(m_ops) - 1)];
}

std::optional<Diagnostic> OpMove::obstacleAt(int step) const {
    step = std::clamp(step, m_firstSteps.front(), m_firstSteps.back() - 1);
    if (earliest() <= step && step <= latest())
        return std::nullopt;
    const bool isTooEarly = step < earliest();
    const OpId moved = m_ops[m_place];
    const OpId other = m_ops[isTooEarly ? m_earliest - 1 : m_latest + 1];
    return Diagnostic{.message =
                          text("{} must run {} {}: {}.", describe(*m_model, moved), isTooEarly ? "after" : "before",
                               describe(*m_model, other),
                               isTooEarly ? reasonFor(*m_model, other, moved) : reasonFor(*m_model, moved, other)),
                      .op = other};
}

Plan OpMove::planAt(int step) const {
    std::vector<int> places(std::from_range, std::views::iota(0, static_cast<int>(m_ops.size())));
    places.erase(places.begin() + m_place);
    places.insert(places.begin() + placeNear(step), m_place);
    std::vector<OpId> drawn(std::from_range, places | std::views::transform([&](int place) { return m_ops[place]; }));
    if (!m_footprints) {
        std::stop_source noSearch;
        noSearch.request_stop();
        drawn.append_range(m_plan->wholeOrder(*m_model));
        return orFail(planSchedule(*m_model, m_shapes,
                                   {.policy = Policy::File,
                                    .sharesBuffers = m_plan->sharesBuffers,
                                    .stop = noSearch.get_token(),
                                    .startingOrder = drawn}));
    }
    const Model& ofSteps = m_plan->modelOfSteps(*m_model);
    const bool hasBodies = !isFlat(ofSteps);
    std::vector<OpId> ops;
    std::vector<int> lengths;
    for (const int place : places) {
        const size_t before = ops.size();
        for (int inner = m_plan->firstSteps[place]; inner < m_plan->firstSteps[place + 1]; ++inner)
            if (!hasBodies || ofSteps[m_plan->steps[inner]].graph == ofSteps.mainGraph)
                ops.push_back(m_plan->steps[inner]);
        lengths.push_back(static_cast<int>(ops.size() - before));
    }
    Plan plan = m_footprints->planFor(std::move(ops), wantedBy(ofSteps, {}));
    regroup(plan, std::move(drawn), lengths);
    plan.unfolded = m_plan->unfolded;
    plan.unfoldedShapes = m_plan->unfoldedShapes;
    plan.policy = Policy::File;
    return plan;
}

} // namespace tensorloom
