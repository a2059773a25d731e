#include "engine/schedule/rules.h"

#include "engine/graph/annotations.h"
#include "engine/graph/dependencies.h"
#include "engine/graph/model_edit.h"
#include "engine/graph/precedence.h"
#include "engine/graph/queries.h"

#include <cmath>
#include <set>

namespace tensorloom {
namespace {

using OpPair = std::pair<OpId, OpId>;

void requireInMainGraph(const Model& model, OpId op) {
    if (!model.ops.find(op))
        fail("That op is no longer in the model.");
    if (model[op].graph != model.mainGraph)
        throw Error(problemAt(model, op, "Only the ops of the main graph can be ordered."));
}

Snapshot withoutCycle(Snapshot model) {
    orFail(scheduling::precedenceOf(*model, model->main().ops, {}, scheduling::SoftRules::Ignore));
    return model;
}

Snapshot changeModel(const Snapshot& model, const std::function<void(ModelAnnotations&)>& change) {
    ModelEdit edit(model);
    annotate(edit.changeModel(), change);
    return edit.finish();
}

Snapshot changeOps(const Snapshot& model, std::span<const OpId> ops,
                   const std::function<void(OpAnnotations&)>& change) {
    ModelEdit edit(model);
    for (const OpId op : ops) {
        requireInMainGraph(*model, op);
        annotate(edit.change(op), change);
    }
    return edit.finish();
}

Snapshot withRule(const Snapshot& model, const OrderRule& rule) {
    return changeModel(removeOrderRules(model, {&rule, 1}),
                       [&](ModelAnnotations& annotations) { annotations.orderRules.push_back(rule); });
}

Result<Snapshot> setLevel(const Snapshot& model, std::span<const OpId> ops, std::optional<int> OpAnnotations::* member,
                          std::optional<int> level) {
    return attempt([&] {
        Snapshot next = changeOps(model, ops, [&](OpAnnotations& op) { op.*member = level; });
        return level ? withoutCycle(std::move(next)) : next;
    });
}

} // namespace

Result<Snapshot> addOrderRule(const Snapshot& model, const OrderRule& rule) {
    return attempt([&] {
        requireInMainGraph(*model, rule.earlier);
        requireInMainGraph(*model, rule.later);
        if (rule.earlier == rule.later)
            throw Error(problemAt(*model, rule.later, "An op cannot run before itself."));
        return withoutCycle(withRule(model, rule));
    });
}

std::vector<OpId> cycleClosedBy(const Snapshot& model, const OrderRule& rule) {
    return scheduling::findOrderCycle(*withRule(model, rule));
}

Snapshot removeOrderRules(const Snapshot& model, std::span<const OrderRule> rules) {
    std::set<OpPair> removed;
    for (const OrderRule& rule : rules)
        removed.emplace(rule.earlier, rule.later);
    return changeModel(model, [&](ModelAnnotations& annotations) {
        std::erase_if(annotations.orderRules,
                      [&](const OrderRule& rule) { return removed.contains({rule.earlier, rule.later}); });
    });
}

Result<Snapshot> freezeOrder(const Snapshot& model, std::span<const OpId> order) {
    return attempt([&] {
        for (const OpId op : order)
            requireInMainGraph(*model, op);
        const Dependencies wires(*model, {order.begin(), order.end()});
        return withoutCycle(changeModel(model, [&](ModelAnnotations& annotations) {
            std::set<OpPair> ruled;
            for (const OrderRule& rule : annotations.orderRules)
                ruled.emplace(rule.earlier, rule.later);
            for (int step = 1; step < wires.size(); ++step)
                if (!std::ranges::contains(wires.producers(step), step - 1) &&
                    !ruled.contains({order[step - 1], order[step]}))
                    annotations.orderRules.push_back({order[step - 1], order[step]});
        }));
    });
}

Result<Snapshot> clearMarks(const Snapshot& model, std::span<const OpId> ops) {
    return attempt([&] {
        return changeOps(model, ops, [](OpAnnotations& op) {
            op.priority.reset();
            op.phase.reset();
            op.stage.reset();
            op.isPinned.reset();
        });
    });
}

Snapshot clearOrdering(const Snapshot& model) {
    std::vector<OpId> annotated;
    std::ranges::copy_if(model->main().ops, std::back_inserter(annotated),
                         [&](OpId op) { return (*model)[op].annotations != nullptr; });
    const Snapshot cleared = orFail(clearMarks(model, annotated));
    return changeModel(cleared, [](ModelAnnotations& annotations) { annotations.orderRules.clear(); });
}

Result<Snapshot> setPriority(const Snapshot& model, std::span<const OpId> ops, std::optional<double> priority) {
    if (priority && !std::isfinite(*priority))
        return failure("A priority must be a finite number.");
    return attempt([&] { return changeOps(model, ops, [&](OpAnnotations& op) { op.priority = priority; }); });
}

Result<Snapshot> setPhase(const Snapshot& model, std::span<const OpId> ops, std::optional<int> phase) {
    return setLevel(model, ops, &OpAnnotations::phase, phase);
}

Result<Snapshot> setStage(const Snapshot& model, std::span<const OpId> ops, std::optional<int> stage) {
    return setLevel(model, ops, &OpAnnotations::stage, stage);
}

Result<Snapshot> setPinned(const Snapshot& model, std::span<const OpId> ops, bool isPinned) {
    const std::optional<bool> mark = isPinned ? std::optional(true) : std::nullopt;
    return attempt([&] { return changeOps(model, ops, [&](OpAnnotations& op) { op.isPinned = mark; }); });
}

Policy policyOf(const Model& model) {
    return annotationsOf(model).policy.value_or(Policy::Memory);
}

Snapshot setPolicy(const Snapshot& model, Policy policy) {
    return changeModel(model, [&](ModelAnnotations& annotations) {
        annotations.policy = policy == Policy::Memory ? std::nullopt : std::optional(policy);
    });
}

Result<Snapshot> withOrder(const Snapshot& model, std::span<const OpId> order) {
    std::vector<OpId> outermost;
    std::set<GraphId> inner;
    for (const OpId op : order) {
        if (model->ops.find(op) && (*model)[op].graph != model->mainGraph)
            inner.insert((*model)[op].graph);
        else
            outermost.push_back(op);
    }
    std::vector<OpId> given = outermost;
    std::vector<OpId> present = model->main().ops;
    std::ranges::sort(given);
    std::ranges::sort(present);
    if (given != present)
        return failure("The order must name each op of the main graph once.");
    ModelEdit edit(model);
    edit.change(model->mainGraph).ops = std::move(outermost);
    if (!isInOrder(edit.model(), model->mainGraph))
        return failure("The order puts an op before one whose result it reads.");
    const OpRanks ranks = inner.empty() ? OpRanks() : ranksIn(order);
    for (const GraphId graph : inner)
        edit.change(graph).ops = sortedLike(*model, graph, ranks);
    return edit.finish();
}

} // namespace tensorloom
