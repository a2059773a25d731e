#include "engine/schedule/whole_calls.h"

#include "engine/graph/dependencies.h"

namespace tensorloom::scheduling {

WholeCalls::WholeCalls(const Unfolded& unfolded, const GraphWorkload& drawn, const GraphWorkload& flat)
    : m_unfolded(unfolded), m_drawn(drawn), m_flat(flat), m_members(unfolded.calls.size() + 1) {
    for (const auto [call, origin] : std::views::enumerate(unfolded.calls))
        m_members[origin.call + 1].push_back({.op = origin.op, .call = static_cast<int>(call)});
    for (const auto [task, op] : std::views::enumerate(flat.ops))
        if (op)
            m_members[unfolded.originOf(op).call + 1].push_back({unfolded.originOf(op).op, static_cast<int>(task)});
}

std::vector<OpId> WholeCalls::rankedLike(const Order& free) const {
    struct Moment {
        int64_t bytes = -1;
        int step = 0;
    };
    std::vector<Moment> ofTasks(free.size());
    for (const auto [step, bytes] : std::views::enumerate(bytesByStep(m_flat.workload, free)))
        ofTasks[free[step]] = {bytes, static_cast<int>(step)};

    // A call stands where it is fullest. Those within it have higher numbers.
    std::vector<Moment> ofCalls(m_unfolded.calls.size());
    const auto momentOf = [&](const Member& member) {
        return member.call < 0 ? ofTasks[member.task] : ofCalls[member.call];
    };
    std::vector<int> calls;
    for (int call = static_cast<int>(ofCalls.size()); call-- > 0;) {
        for (const Member& member : membersOf(call))
            ofCalls[call] = std::ranges::max(ofCalls[call], momentOf(member), {}, &Moment::bytes);
        calls.push_back(call);
    }
    std::ranges::stable_sort(calls, std::greater(), [&](int call) { return ofCalls[call].bytes; });
    calls.push_back(-1);

    std::vector<OpId> ranked;
    for (const int call : calls) {
        std::vector<Member> members(std::from_range, membersOf(call));
        std::ranges::stable_sort(members, {}, [&](const Member& member) { return momentOf(member).step; });
        ranked.append_range(members | std::views::transform(&Member::op));
    }
    return ranked;
}

// Recurses into calls, whose nesting is limited.
void WholeCalls::append(const Member& member, const std::unordered_map<OpId, int>& places,
                        std::vector<OpId>& ops) const {
    if (member.call < 0)
        return ops.push_back(m_flat.ops[member.task]);
    std::vector<Member> members(std::from_range, membersOf(member.call));
    std::ranges::stable_sort(
        members, {}, [&](const Member& each) { return places.contains(each.op) ? places.at(each.op) : INT32_MAX; });
    for (const Member& each : members)
        append(each, places, ops);
}

WholeCalls::Ordered WholeCalls::ordered(const std::vector<OpId>& ranked) const {
    const Model& source = *m_unfolded.source;
    const OpRanks ranks = ranksIn(ranked);
    std::unordered_map<OpId, int> places;
    for (const Function& function : source.functions)
        for (int place = 0; const OpId op : sortedLike(source, function.graph, ranks))
            places[op] = place++;
    std::unordered_map<OpId, Member> outermost;
    for (const Member& member : membersOf(-1))
        outermost[member.op] = member;

    Ordered made{m_drawn.opsOf(m_drawn.orderLike(ranked))};
    std::vector<OpId> ops;
    for (const OpId op : made.drawn) {
        const size_t before = ops.size();
        if (outermost.contains(op))
            append(outermost[op], places, ops);
        made.lengths.push_back(static_cast<int>(ops.size() - before));
    }
    std::unordered_map<OpId, int> tasks;
    for (const auto [task, op] : std::views::enumerate(m_flat.ops))
        tasks[op] = static_cast<int>(task);
    for (const OpId op : withProducersFirst(*m_unfolded.model, ops).value_or(ops))
        made.tasks.push_back(tasks.at(op));
    return made;
}

Shapes shapesOf(const Unfolded& unfolded, const Shapes& shapes, const PlanOptions& options) {
    ShapeOptions known;
    for (const Declaration& input : unfolded.model->main().inputs)
        known.given[input.tensor] = shapes[input.tensor];
    for (const TensorId tensor : options.given)
        known.given[tensor] = shapes[tensor];
    return inferShapes(*unfolded.model, known);
}

void regroup(Plan& plan, std::vector<OpId> drawn, std::span<const int> lengths) {
    std::vector firstSteps{0};
    for (int passed = 0; const int length : lengths)
        firstSteps.push_back(plan.firstSteps[passed += length]);
    plan.order = std::move(drawn);
    plan.firstSteps = std::move(firstSteps);
}

} // namespace tensorloom::scheduling
