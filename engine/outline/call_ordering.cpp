#include "engine/outline/call_ordering.h"

#include "engine/graph/dependencies.h"
#include "engine/graph/ipu_settings.h"
#include "engine/graph/literals.h"
#include "engine/graph/precedence.h"
#include "engine/graph/queries.h"

namespace tensorloom {
namespace {

using FormerRule = CallOrigin::FormerRule;

std::string keyOf(const Model& model, OpId op) {
    return model[op].result(0) ? model[model[op].result(0)].name : "";
}

bool standsFor(const Model& model, OpId op, const std::string& key) {
    return keyOf(model, op) == key ||
           std::ranges::contains(annotationsOf(model[op]).origin.tensors | std::views::values, key);
}

// Whether the rule is one that an end has taken over from an op inside it.
bool isInherited(const Model& model, const OrderRule& rule) {
    return std::ranges::any_of(std::array{rule.earlier, rule.later}, [&](OpId end) {
        return std::ranges::any_of(annotationsOf(model[end]).origin.rules, [&](const FormerRule& former) {
            return standsFor(model, rule.earlier, former.earlier) && standsFor(model, rule.later, former.later);
        });
    });
}

void addRule(std::vector<OrderRule>& rules, const OrderRule& rule) {
    const auto same = std::ranges::find_if(
        rules, [&](const OrderRule& other) { return other.earlier == rule.earlier && other.later == rule.later; });
    if (same != rules.end())
        same->isTied = same->isTied || rule.isTied;
    else if (rule.earlier && rule.later && rule.earlier != rule.later)
        rules.push_back(rule);
}

void remember(ModelEdit& edit, OpId call, const FormerRule& rule) {
    if (!std::ranges::contains(annotationsOf(edit.model()[call]).origin.rules, rule))
        annotate(edit.change(call), [&](OpAnnotations& notes) { notes.origin.rules.push_back(rule); });
}

std::unordered_map<std::string, OpId> opsByKey(const Model& model) {
    std::unordered_map<std::string, OpId> ops;
    for (const OpId op : model.main().ops) {
        for (const auto& [inner, outer] : annotationsOf(model[op]).origin.tensors)
            ops.emplace(outer, op);
        ops[keyOf(model, op)] = op;
    }
    return ops;
}

// Ordering the first or the last of some ops orders them all.
std::vector<OpId> endsOf(const Model& model, std::vector<OpId> ops, bool areLast) {
    std::erase_if(ops, [&](OpId op) { return makesLiteral(model, op); });
    const Dependencies dependencies(model, ops);
    std::vector<OpId> ends;
    for (int op = 0; op < dependencies.size(); ++op)
        if ((areLast ? dependencies.readers(op) : dependencies.producers(op)).empty())
            ends.push_back(ops[op]);
    return ends;
}

} // namespace

std::optional<std::string_view> whyNotOneCall(const Model& model, std::span<const OpId> ops) {
    // An op that has no value goes along with the others.
    const auto differIn = [&](const auto& valueOf) {
        std::set<int> values;
        for (const OpId op : ops)
            if (const std::optional<int> value = valueOf(annotationsOf(model[op])))
                values.insert(*value);
        return values.size() > 1;
    };
    using Marks = const OpAnnotations&;
    if (differIn([](Marks marks) { return marks.phase; }) || differIn([](Marks marks) { return marks.stage; }))
        return "they belong to different phases or stages";
    if (differIn([](Marks marks) { return marks.placement ? marks.placement->ipu : std::nullopt; }))
        return "they are placed on different IPUs";
    if (differIn([](Marks marks) { return std::to_underlying(marks.role); }))
        return "they belong to different parts of a training step";
    if (differIn([](Marks marks) { return marks.recomputes.value_or(false) ? 1 : 0; }))
        return "only some of them are recomputed";
    return std::nullopt;
}

void inheritOrdering(ModelEdit& edit, std::span<const OpId> ops, OpId whole) {
    const Model& model = edit.model();
    if (const auto reason = whyNotOneCall(model, ops))
        fail("These ops cannot run as one, because {}.", *reason);
    IpuPlacement placement = placementOf(model[whole]);
    for (const OpId op : ops)
        placement.ipu = std::max(placement.ipu, placementOf(model[op]).ipu);
    annotate(edit.change(whole), [&](OpAnnotations& inherited) {
        if (placement != IpuPlacement{})
            inherited.placement = std::make_shared<const IpuPlacement>(placement);
        for (const OpId op : ops) {
            const OpAnnotations& own = annotationsOf(model[op]);
            inherited.priority = std::max(inherited.priority, own.priority);
            inherited.phase = std::max(inherited.phase, own.phase);
            inherited.stage = std::max(inherited.stage, own.stage);
            inherited.recomputes = std::max(inherited.recomputes, own.recomputes);
            inherited.role = own.role;
            inherited.forwardOp = inherited.forwardOp ? inherited.forwardOp : own.forwardOp;
            inherited.isPinned = std::max(inherited.isPinned, own.isPinned);
            inherited.position = inherited.position ? inherited.position : own.position;
            std::ranges::copy(own.origin.rules, std::back_inserter(inherited.origin.rules));
        }
    });
    if (annotationsOf(model).orderRules.empty())
        return;

    const std::unordered_set<OpId> replaced(ops.begin(), ops.end());
    const auto lifted = [&](OpId op) { return replaced.contains(op) ? whole : op; };
    std::vector<OrderRule> kept;
    std::vector<OrderRule> taken;
    for (const OrderRule& rule : annotationsOf(model).orderRules) {
        if (!replaced.contains(rule.earlier) && !replaced.contains(rule.later)) {
            kept.push_back(rule);
        } else if (model.ops.find(rule.earlier) && model.ops.find(rule.later)) {
            if (!isInherited(model, rule))
                remember(edit, whole, {keyOf(model, rule.earlier), keyOf(model, rule.later), rule.isTied});
            addRule(taken, {lifted(rule.earlier), lifted(rule.later), rule.isTied});
        }
    }
    kept.insert(kept.end(), taken.begin(), taken.end());
    annotate(edit.changeModel(), [&](ModelAnnotations& notes) { notes.orderRules = std::move(kept); });
}

void handOrderingDown(ModelEdit& edit, const Model& before, const std::map<OpId, std::vector<OpId>>& inlined) {
    const std::vector<OrderRule>& former = annotationsOf(before).orderRules;
    std::vector<FormerRule> remembered;
    for (const auto& [call, ops] : inlined)
        std::ranges::copy(annotationsOf(before[call]).origin.rules, std::back_inserter(remembered));
    if (former.empty() && remembered.empty())
        return;

    const Model& model = edit.model();
    auto wasIn = opsByKey(before);
    auto isIn = opsByKey(model);
    std::set<std::pair<OpId, OpId>> ordered;
    for (const OrderRule& rule : former)
        ordered.emplace(rule.earlier, rule.later);
    std::set<std::pair<OpId, OpId>> restored;
    std::vector<OrderRule> rules;
    for (const FormerRule& rule : remembered) {
        const std::pair ends(wasIn[rule.earlier], wasIn[rule.later]);
        // A rule that the user has taken off the call stays off.
        if (!isIn[rule.earlier] || !isIn[rule.later] || (ends.first != ends.second && !ordered.contains(ends)))
            continue;
        restored.insert(ends);
        addRule(rules, {isIn[rule.earlier], isIn[rule.later], rule.isTied});
        for (const OpId end : {isIn[rule.earlier], isIn[rule.later]})
            if (calledFunction(model, model[end]))
                remember(edit, end, rule);
    }
    for (const OrderRule& rule : former) {
        const auto standIns = [&](OpId op, bool areLast) {
            return inlined.contains(op) ? endsOf(model, inlined.at(op), areLast) : std::vector{op};
        };
        if (restored.contains({rule.earlier, rule.later}))
            continue;
        for (const OpId earlier : standIns(rule.earlier, true))
            for (const OpId later : standIns(rule.later, false))
                addRule(rules, {earlier, later, rule.isTied});
    }
    annotate(edit.changeModel(), [&](ModelAnnotations& notes) { notes.orderRules = std::move(rules); });
}

void requireAnOrder(const Model& model) {
    const std::vector<OpId> cycle = hasOrdering(model) ? scheduling::findOrderCycle(model) : std::vector<OpId>{};
    std::vector<std::string> names;
    for (const OpId op : cycle)
        names.push_back(describe(model, op));
    if (!cycle.empty())
        fail("These ops cannot run as one, because the ordering rules would then form a cycle: {} → {}.",
             joined(names, " → "), names.front());
}

bool hasOrdering(const Model& model) {
    return !annotationsOf(model).orderRules.empty() || std::ranges::any_of(model.main().ops, [&](OpId op) {
        return annotationsOf(model[op]).phase || annotationsOf(model[op]).stage;
    });
}

} // namespace tensorloom
