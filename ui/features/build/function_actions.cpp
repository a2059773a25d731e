// The Function menu: making functions and bodies from ops, and taking them apart.

#include "engine/graph/queries.h"
#include "engine/outline/enclosing.h"
#include "engine/outline/region.h"
#include "ui/features/build/outlining.h"
#include "ui/features/build/surgery.h"
#include "ui/kit/controls.h"
#include "ui/kit/dialogs.h"
#include "ui/workbench/document_view.h"
#include "ui/workbench/feature.h"
#include "ui/workbench/workbench.h"

#include <QComboBox>
#include <QFormLayout>
#include <QSpinBox>

namespace tensorloom::ui {
namespace {

bool isCallSelected(const Workbench& workbench) {
    const Document& document = documentIn(workbench);
    return std::ranges::any_of(opsAmong(document.selection()),
                               [&](OpId op) { return calledFunction(document.model(), document.model()[op]); });
}

// Says why the selection cannot run as one op, if so, and selects the path that is in the way.
bool canEnclose(Document& document) {
    const std::vector<OpId> ops = opsAmong(document.selection());
    const Result<Region> region = attempt([&] { return regionOf(document.model(), ops); });
    if (region)
        return true;
    if (region.error().op) {
        Parts shown = partsOf(pathOutAndBack(document.model(), ops));
        shown.insert(document.selection().begin(), document.selection().end());
        document.reveal(shown);
    }
    emit document.announced(qs(region.error().text()), true);
    return false;
}

void group(Workbench& workbench) {
    Document& document = documentIn(workbench);
    if (!canEnclose(document))
        return;
    const std::vector<OpId> ops = opsAmong(document.selection());
    const Repeat* block = repeatOfSelection(document);
    const auto onlyThese = [&document, ops, name = block ? block->name : "Block"] {
        document.apply({"make_function", ops, name});
    };
    if (!block)
        return onlyThese();
    askToChoose(
        workbench.current(), "Make a function", qs(text("These ops occur {} times.", block->count())),
        {{"Only This Instance", onlyThese}, {"All Instances", [&document, scene = document.analysis().scene(), block] {
                                                 makeFunctionOf(document, *scene->repeats, *block);
                                             }}});
}

void askToMakeConditional(Workbench& workbench) {
    constexpr size_t kMostAsked = 8;
    Document& document = documentIn(workbench);
    if (!canEnclose(document))
        return;
    const Model& model = document.model();
    const Region region = regionOf(model, opsAmong(document.selection()));
    auto matches = matchingInputs(model, region.ops).value_or({});
    auto* form = new QFormLayout;
    std::map<TensorId, QComboBox*> choices;
    for (const TensorId result : region.outputs | std::views::take(kMostAsked)) {
        QComboBox* choice = choices[result] =
            makeChoice(qs(model[result].name), "What this result is where the condition does not hold");
        choice->addItem("zeros", TensorId::kNone);
        for (const TensorId input : region.inputs)
            if (!model[input].data && document.knownType(input).element == document.knownType(result).element)
                choice->addItem(qs(model[input].name), input.index);
        choice->setCurrentIndex(std::max(0, choice->findData(matches[result].index)));
        form->addRow(makeLabel(qs(model[result].name)), choice);
    }
    const auto make = [&document, ops = region.ops, choices] {
        std::map<TensorId, TensorId> passedThrough;
        for (const auto& [result, choice] : choices)
            if (const TensorId input{choice->currentData().toUInt()})
                passedThrough[result] = input;
        document.apply({"make_if", ops, passedThrough});
    };
    askToChoose(workbench.current(), "Make conditional",
                "A new input decides whether the ops run. Where they do not, their results are:", {{"Make If", make}},
                form);
}

void askToMakeLoop(Workbench& workbench) {
    Document& document = documentIn(workbench);
    if (!canEnclose(document))
        return;
    auto* trips = new QSpinBox;
    trips->setRange(1, INT32_MAX);
    trips->setValue(2);
    nameControl(trips, "Trips", "How often the ops run");
    auto* form = new QFormLayout;
    form->addRow("Trips", trips);
    const auto make = [&document, trips, ops = opsAmong(document.selection())] {
        document.apply({"make_loop", ops, trips->value()});
    };
    askToChoose(workbench.current(), "Make a loop",
                "A result is fed back into the input that has its shape. The others are stacked.",
                {{"Make Loop", make}}, form);
}

void makeScanOfSelection(Workbench& workbench) {
    Document& document = documentIn(workbench);
    if (canEnclose(document))
        document.apply({"make_scan", opsAmong(document.selection())});
}

constexpr Action kFunction[] = {
    {"function.group", "Make Function", "Ctrl+G",
     "Turn the selected ops, or every instance of them, into calls of one function", Needs::Ops, group},
    {"function.ungroup", "Inline", "Ctrl+Alt+G", "Put the function's ops in the place of the selected calls",
     Needs::Ops, [](Workbench& w) { documentIn(w).apply({"inline", opsAmong(documentIn(w).selection())}); }, nullptr,
     isCallSelected},
    {"function.detach", "Detach", "", "Give this call a function of its own, to edit without changing the others",
     Needs::OneOp, [](Workbench& w) { documentIn(w).apply({"detach", documentIn(w).onlySelected()->op}); }, nullptr,
     isCallSelected},
    {"function.outlineAll", "-Outline All Repeats", "", "Make a function of every repeat that passes the threshold",
     Needs::Document, [](Workbench& w) { outlineAllRepeats(documentIn(w)); }},
    {"function.inlineAll", "Inline All", "", "Expand every call, and remove the functions", Needs::Document,
     [](Workbench& w) { documentIn(w).applySlowly({"inline_all"}); }, nullptr,
     [](const Workbench& w) { return !documentIn(w).model().functions.empty(); }},
    {"function.if", "-Make Conditional…", "", "Move the selected ops into a branch of an If", Needs::Ops,
     askToMakeConditional},
    {"function.loop", "Make Loop…", "", "Move the selected ops into the body of a Loop", Needs::Ops, askToMakeLoop},
    {"function.scan", "Make Scan", "", "Run the selected ops on one item of the first axis at a time", Needs::Ops,
     makeScanOfSelection},
};

} // namespace

std::span<const Action> functionActions() {
    return kFunction;
}

} // namespace tensorloom::ui
