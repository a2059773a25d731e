#include "engine/graph/precedence.h"

#include "engine/graph/annotations.h"
#include "engine/graph/dependencies.h"
#include "engine/graph/loss_relation.h"
#include "engine/graph/queries.h"

#include <algorithm>
#include <limits>

namespace tensorloom::scheduling {
namespace {

// A task with this priority runs as soon as it is ready.
constexpr double kBorderPriority = std::numeric_limits<double>::infinity();
constexpr double kTiedPriority = std::numeric_limits<double>::max();

// Tasks start out numbered as `ops` are, with the borders after them.
class PrecedenceBuilder {
public:
    PrecedenceBuilder(const Model& model, const std::vector<OpId>& ops, std::span<const TensorId> cut)
        : m_model(model), m_ops(ops) {
        const Dependencies wires(model, ops, cut);
        for (int task = 0; task < wires.size(); ++task)
            for (const int producer : wires.producers(task))
                require(producer, task);
        m_wireCount = m_waits.size();
        addRules();
        addBorders(&OpAnnotations::phase);
        addBorders(&OpAnnotations::stage);
    }

    // Of the ready tasks, a border goes first, then the lowest number. Those on or after a cycle are left out.
    std::vector<int> sorted() const {
        if (std::ranges::all_of(m_waits, [](const IndexPair& wait) { return wait.second < wait.first; }))
            return identityPermutation(size());
        const AdjacencyLists after = waits().inverted(size());
        return topologicalOrder(
            size(), [&](int task) { return after[task]; }, [&](int task) { return bool(m_ops[task]); });
    }

    std::vector<OpId> findCycle() const {
        std::vector<bool> isStuck(size(), true);
        for (const int task : sorted())
            isStuck[task] = false;
        int start = static_cast<int>(std::ranges::find(isStuck, true) - isStuck.begin());
        if (start == size())
            return {};
        // Every stuck task waits for a stuck task, so walking upstream must come round.
        const AdjacencyLists before = waits();
        for (std::vector<bool> isSeen(size()); !isSeen[start];) {
            isSeen[start] = true;
            start = *std::ranges::find_if(before[start], [&](int task) { return isStuck[task]; });
        }
        std::vector<int> next(size(), -1);
        std::vector<int> queue{start};
        for (size_t head = 0; next[start] < 0; ++head)
            for (const int task : before[queue[head]])
                if (next[task] < 0) {
                    next[task] = queue[head];
                    queue.push_back(task);
                }
        std::vector<OpId> cycle;
        for (int task = start; next[task] >= 0; task = std::exchange(next[task], -1))
            if (m_ops[task])
                cycle.push_back(m_ops[task]);
        std::ranges::rotate(cycle, std::ranges::min_element(cycle));
        return cycle;
    }

    void addSoftRules(const std::vector<int>& order) {
        addPins(order);
        addPriorities();
        addTies();
        addLossOrder();
    }

    Precedence renumbered(const std::vector<int>& order) const {
        Precedence result;
        std::vector<int> numbers(size());
        for (const int task : order) {
            numbers[task] = static_cast<int>(result.ops.size());
            result.ops.push_back(m_ops[task]);
            if (!m_priorities.empty())
                result.priorities.push_back(m_priorities[task]);
        }
        std::vector<IndexPair> pairs;
        pairs.reserve(m_waits.size());
        for (const auto& [later, earlier] : m_waits)
            pairs.emplace_back(numbers[later], numbers[earlier]);
        result.before = {size(), size(), pairs};
        return result;
    }

    // By task; empty where no task makes a loss.
    std::vector<LossRelation> lossRelations() const {
        using enum LossRelation;
        if (std::ranges::none_of(std::views::iota(0, size()), [&](int task) { return makesLoss(task); }))
            return {};
        const AdjacencyLists before = waits();
        const AdjacencyLists after = before.inverted(size());
        const std::vector<int> order = sorted();
        std::vector<LossRelation> relations(size(), None);
        const auto isAny = [&](std::span<const int> tasks, LossRelation relation) {
            return std::ranges::any_of(tasks, [&](int task) { return relations[task] == relation; });
        };
        for (const int task : order | std::views::reverse)
            if (makesLoss(task) || isAny(after[task], LeadsTo))
                relations[task] = LeadsTo;
        for (const int task : order)
            if (relations[task] == None &&
                (annotations(task).role == OpRole::Gradient || isAny(before[task], FollowsFrom) ||
                 std::ranges::any_of(before[task], [&](int earlier) { return makesLoss(earlier); })))
                relations[task] = FollowsFrom;
        for (const int task : order | std::views::reverse)
            if (relations[task] == None && (isAny(after[task], FollowsFrom) || isAny(after[task], ServesBackward)))
                relations[task] = ServesBackward;
        return relations;
    }

    int size() const { return static_cast<int>(m_ops.size()); }
    bool hasRules() const { return m_waits.size() > m_wireCount; }

private:
    void require(int earlier, int later) { m_waits.emplace_back(later, earlier); }
    AdjacencyLists waits() const { return {size(), size(), m_waits}; }

    const OpAnnotations& annotations(int task) const {
        static const OpAnnotations kOfBorders;
        return m_ops[task] ? annotationsOf(m_model[m_ops[task]]) : kOfBorders;
    }

    void addRules() {
        const std::vector<OrderRule>& rules = annotationsOf(m_model).orderRules;
        if (rules.empty())
            return;
        std::unordered_map<OpId, int> tasks;
        for (int task = 0; task < size(); ++task)
            tasks.emplace(m_ops[task], task);
        for (const OrderRule& rule : rules) {
            if (!tasks.contains(rule.earlier) || !tasks.contains(rule.later))
                continue;
            require(tasks[rule.earlier], tasks[rule.later]);
            if (rule.isTied)
                m_ties.emplace_back(tasks[rule.earlier], tasks[rule.later]);
        }
    }

    void addBorders(std::optional<int> OpAnnotations::* level) {
        std::map<int, std::vector<int>> levels;
        for (int task = 0; task < size(); ++task)
            if (const std::optional<int> value = annotations(task).*level)
                levels[*value].push_back(task);
        const std::vector<int>* lower = nullptr;
        for (const auto& [value, tasks] : levels) {
            if (lower) {
                const int border = size();
                m_ops.emplace_back();
                for (const int task : *lower)
                    require(task, border);
                for (const int task : tasks)
                    require(border, task);
            }
            lower = &tasks;
        }
    }

    void addPins(const std::vector<int>& order) {
        size_t sincePin = 0;
        int pin = -1;
        for (size_t step = 0; step < order.size(); ++step) {
            if (pin >= 0)
                require(pin, order[step]);
            if (annotations(order[step]).isPinned.value_or(false)) {
                pin = order[step];
                for (; sincePin < step; ++sincePin)
                    require(order[sincePin], pin);
            }
        }
    }

    void addPriorities() {
        m_priorities.resize(size());
        bool hasAny = !m_ties.empty();
        for (int task = 0; task < size(); ++task) {
            hasAny = hasAny || annotations(task).priority.value_or(0) != 0;
            m_priorities[task] = m_ops[task] ? annotations(task).priority.value_or(0) : kBorderPriority;
        }
        if (!hasAny)
            m_priorities.clear();
    }

    // The later op of a tie runs as soon as it is ready, and all else that it waits for is made to precede the
    // earlier op, or the head of the chain of ties that this belongs to. What depends on that op cannot.
    void addTies() {
        if (m_ties.empty())
            return;
        std::vector<std::vector<int>> before(size());
        std::vector<std::vector<int>> after(size());
        for (const auto& [later, earlier] : m_waits) {
            before[later].push_back(earlier);
            after[earlier].push_back(later);
        }
        const std::vector<int> places = inversePermutation(sorted());
        std::ranges::stable_sort(m_ties, std::greater(), [&](const IndexPair& tie) { return places[tie.second]; });

        std::vector<int> reachedBy(size(), -1);
        for (int tie = 0; tie < std::ssize(m_ties); ++tie) {
            const auto [earlier, later] = m_ties[tie];
            m_priorities[later] = kTiedPriority;
            if (before[later].size() == static_cast<size_t>(std::ranges::count(before[later], earlier)))
                continue;
            reachedBy[earlier] = tie;
            for (std::vector<int> pending{earlier}; !pending.empty();) {
                const int task = pending.back();
                pending.pop_back();
                // Nothing beyond the later op leads back to it.
                for (const int next : task == later ? std::span<const int>() : after[task])
                    if (std::exchange(reachedBy[next], tie) != tie)
                        pending.push_back(next);
            }
            for (const int other : before[later]) {
                if (reachedBy[other] != tie) {
                    require(other, earlier);
                    before[earlier].push_back(other);
                    after[other].push_back(earlier);
                }
            }
        }
    }

    // Ops that have nothing to do with the loss run before it, and the backward pass after it. Neither can close a
    // cycle, since the relations follow every wait so far.
    void addLossOrder() {
        const std::vector<LossRelation> relations = lossRelations();
        int loss = -1;
        for (const int task : relations.empty() ? std::vector<int>() : sorted())
            loss = makesLoss(task) ? task : loss;
        for (int task = 0; task < std::ssize(relations); ++task) {
            if (relations[task] == LossRelation::None && m_ops[task])
                require(task, loss);
            else if (relations[task] == LossRelation::FollowsFrom && annotations(task).role == OpRole::Gradient)
                require(loss, task);
        }
    }

    bool makesLoss(int task) const {
        return m_ops[task] && std::ranges::any_of(m_model[m_ops[task]].results, [&](TensorId result) {
                   return result && m_model[result].annotations && m_model[result].annotations->isLoss == true;
               });
    }

    const Model& m_model;
    std::vector<OpId> m_ops;
    std::vector<IndexPair> m_waits; // a task, and one that it waits for
    size_t m_wireCount = 0;
    std::vector<IndexPair> m_ties; // earlier and later
    std::vector<double> m_priorities;
};

Diagnostic ruleCycleProblem(const Model& model, const std::vector<OpId>& cycle) {
    std::vector<std::string> names;
    for (const OpId op : cycle)
        names.push_back(describe(model, op));
    return problemAt(model, cycle.front(),
                     text("With the ordering rules, {} form a cycle: each waits for the one before.", listed(names)));
}

} // namespace

Result<Precedence> precedenceOf(const Model& model, const std::vector<OpId>& ops, std::span<const TensorId> cut,
                                SoftRules softRules) {
    PrecedenceBuilder builder(model, ops, cut);
    std::vector<int> order = builder.sorted();
    if (std::ssize(order) < builder.size()) {
        const std::vector<OpId> ofWires = Dependencies(model, ops, cut).findCycle();
        return std::unexpected(ofWires.empty() ? ruleCycleProblem(model, builder.findCycle())
                                               : cycleProblem(model, ofWires));
    }
    if (softRules == SoftRules::Obey) {
        builder.addSoftRules(order);
        if (builder.hasRules())
            order = builder.sorted();
    }
    return builder.renumbered(order);
}

std::vector<OpId> findOrderCycle(const Model& model) {
    return PrecedenceBuilder(model, model.main().ops, {}).findCycle();
}

} // namespace tensorloom::scheduling

namespace tensorloom {

std::map<OpId, LossRelation> lossRelationsOf(const Model& model) {
    const std::vector<OpId>& ops = model.main().ops;
    const std::vector<LossRelation> byTask = scheduling::PrecedenceBuilder(model, ops, {}).lossRelations();
    std::map<OpId, LossRelation> relations;
    for (size_t task = 0; task < std::min(ops.size(), byTask.size()); ++task)
        relations[ops[task]] = byTask[task];
    return relations;
}

} // namespace tensorloom
