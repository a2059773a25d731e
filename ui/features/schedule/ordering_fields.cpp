#include "ui/features/schedule/ordering_fields.h"

#include "engine/graph/queries.h"
#include "ui/features/schedule/order_overlay.h"
#include "ui/workbench/sheet.h"

namespace tensorloom::ui {
namespace {

template <class Number>
void addNumber(Sheet& sheet, const std::vector<OpId>& ops, const QString& label, const QString& tip,
               std::optional<Number> OpAnnotations::* member, std::string_view command) {
    const auto shared = sharedBy(ops, [&](OpId op) { return annotationsOf(sheet.model[op]).*member; });
    sheet.editable(Field::Kind::Text, label, shared && *shared ? text("{}", **shared) : "", tip, Edit(command, ops))
        .placeholder = shared ? "none" : "several";
}

void addRuleField(Sheet& sheet, OpId op, const QString& label, const QString& tip, bool isTied) {
    const auto rulesIn = [op, isTied](const Model& model) {
        std::vector<OrderRule> rules;
        std::ranges::copy_if(annotationsOf(model).orderRules, std::back_inserter(rules),
                             [&](const OrderRule& rule) { return rule.earlier == op && rule.isTied == isTied; });
        return rules;
    };
    // The field shows the newest rule. Another name adds one, and none removes the one on show.
    const auto commit = [&document = sheet.document, op, isTied, rulesIn](const std::string& name) {
        const Model& model = document.model();
        const TensorId result = findTensor(model, model.mainGraph, name);
        const OpId named = findOp(model, model.mainGraph, name);
        const std::vector<OrderRule> rules = rulesIn(model);
        if (name.empty() && !rules.empty())
            document.apply({"remove_rule", op, rules.back().later});
        else if (!name.empty() && (named || (result && model[result].producer.op)))
            askForRule(document, {op, named ? named : model[result].producer.op, isTied});
        else if (!name.empty())
            document.refuse({.message = text("No op or result is named '{}'.", name)});
    };
    const std::vector<OrderRule> rules = rulesIn(sheet.model);
    sheet.add({Field::Kind::Text, label, rules.empty() ? "" : qs(displayName(sheet.model, rules.back().later)), tip,
               commit, "an op's name"});
}

} // namespace

void describeOrdering(Sheet& sheet, const std::vector<OpId>& ops) {
    if (sheet.model[ops.front()].graph != sheet.model.mainGraph)
        return;
    sheet.heading("Order");
    if (ops.size() == 1) {
        addRuleField(sheet, ops.front(), "runs before", "An op that must wait for this one", false);
        addRuleField(sheet, ops.front(), "tied before", "An op that runs directly after this one, where it can", true);
    }
    addNumber(sheet, ops, "priority", "Of the ops that are ready, the one with the highest priority runs first",
              &OpAnnotations::priority, "set_priority");
    addNumber(sheet, ops, "phase", "It runs after every op of a lower execution phase", &OpAnnotations::phase,
              "set_phase");
    addNumber(sheet, ops, "stage", "It runs after every op of a lower pipeline stage", &OpAnnotations::stage,
              "set_stage");
}

} // namespace tensorloom::ui
