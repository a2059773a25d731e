// The Function menu: making functions and bodies from ops, and taking them apart.

#include "engine/edits/functions.h"
#include "engine/graph/queries.h"
#include "engine/outline/enclosing.h"
#include "engine/outline/inlining.h"
#include "engine/outline/outlining.h"
#include "engine/outline/region.h"
#include "ui/commands/tables.h"
#include "ui/dialogs/dialogs.h"
#include "ui/document/outlining.h"
#include "ui/widgets/controls.h"
#include "ui/window/document_view.h"
#include "ui/window/workspace.h"

#include <QComboBox>
#include <QFormLayout>
#include <QSpinBox>

namespace tensorloom::ui {
namespace {

using Needs = Command::Needs;

bool isCallSelected(const Workspace& workspace) {
    const Document& document = documentIn(workspace);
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

void enclose(Document& document, const QString& label, const std::function<Result<Enclosed>(const Snapshot&)>& edit) {
    document.applyAndSelect(label, [&](const Snapshot& model) {
        return edit(model).transform(
            [](const Enclosed& enclosed) { return Made{enclosed.model, {Part::of(enclosed.op)}}; });
    });
}

void group(Workspace& workspace) {
    Document& document = documentIn(workspace);
    if (!canEnclose(document))
        return;
    const std::vector<OpId> ops = opsAmong(document.selection());
    const Repeat* block = repeatOfSelection(document);
    const auto onlyThese = [&document, ops, name = block ? block->name : "Block"] {
        document.applyAndSelect("Make Function", [&](const Snapshot& model) {
            return outlineSelection(model, ops, name).transform([](const Outlined& made) {
                return Made{made.model, partsOf(made.calls)};
            });
        });
    };
    if (!block)
        return onlyThese();
    askToChoose(
        workspace.current(), "Make a function", qs(text("These ops occur {} times.", block->count())),
        {{"Only This Instance", onlyThese}, {"All Instances", [&document, scene = document.analysis().scene(), block] {
                                                 makeFunctionOf(document, *scene->repeats, *block);
                                             }}});
}

void ungroup(Workspace& workspace) {
    Document& document = documentIn(workspace);
    document.applyAndSelect("Inline", [&](const Snapshot& model) {
        return inlineCalls(model, opsAmong(document.selection())).transform([](const Inlined& inlined) {
            return Made{inlined.model, partsOf(inlined.ops)};
        });
    });
}

void detach(Workspace& workspace) {
    Document& document = documentIn(workspace);
    document.apply("Detach", [&](const Snapshot& model) { return detachCall(model, document.onlySelected()->op); });
}

void askToMakeConditional(Workspace& workspace) {
    constexpr size_t kMostAsked = 8;
    Document& document = documentIn(workspace);
    if (!canEnclose(document))
        return;
    const Model& model = document.model();
    const Region region = regionOf(model, opsAmong(document.selection()));
    auto matches = matchingInputs(model, region.ops).value_or({});
    auto* form = new QFormLayout;
    std::map<TensorId, QComboBox*> choices;
    for (const TensorId result : region.outputs | std::views::take(kMostAsked)) {
        auto* choice = choices[result] = new QComboBox;
        nameControl(choice, qs(model[result].name), "What this result is where the condition does not hold");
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
        enclose(document, "Make Conditional",
                [&](const Snapshot& present) { return makeConditional(present, ops, passedThrough); });
    };
    askToChoose(workspace.current(), "Make conditional",
                "A new input decides whether the ops run. Where they do not, their results are:", {{"Make If", make}},
                form);
}

void askToMakeLoop(Workspace& workspace) {
    Document& document = documentIn(workspace);
    if (!canEnclose(document))
        return;
    auto* trips = new QSpinBox;
    trips->setRange(1, INT32_MAX);
    trips->setValue(2);
    nameControl(trips, "Trips", "How often the ops run");
    auto* form = new QFormLayout;
    form->addRow("Trips", trips);
    const auto make = [&document, trips, ops = opsAmong(document.selection())] {
        enclose(document, "Make Loop", [&](const Snapshot& model) { return makeLoop(model, ops, trips->value()); });
    };
    askToChoose(workspace.current(), "Make a loop",
                "A result is fed back into the input that has its shape. The others are stacked.",
                {{"Make Loop", make}}, form);
}

void makeScanOfSelection(Workspace& workspace) {
    Document& document = documentIn(workspace);
    if (canEnclose(document))
        enclose(document, "Make Scan",
                [&](const Snapshot& model) { return makeScan(model, opsAmong(document.selection())); });
}

constexpr Command kFunction[] = {
    {"function.group", "Make Function", "Ctrl+G",
     "Turn the selected ops, or every instance of them, into calls of one function", Needs::Ops, group},
    {"function.ungroup", "Inline", "Ctrl+Alt+G", "Put the function's ops in the place of the selected calls",
     Needs::Ops, ungroup, nullptr, isCallSelected},
    {"function.detach", "Detach", "", "Give this call a function of its own, to edit without changing the others",
     Needs::OneOp, detach, nullptr, isCallSelected},
    {"function.outlineAll", "-Outline All Repeats", "", "Make a function of every repeat that passes the threshold",
     Needs::Document, [](Workspace& w) { outlineAllRepeats(documentIn(w)); }},
    {"function.inlineAll", "Inline All", "", "Expand every call, and remove the functions", Needs::Document,
     [](Workspace& w) {
         documentIn(w).applySlowly("Inline All",
                                   [](const Snapshot& model, const std::stop_token&) { return inlineAll(model); });
     },
     nullptr, [](const Workspace& w) { return !documentIn(w).model().functions.empty(); }},
    {"function.if", "-Make Conditional…", "", "Move the selected ops into a branch of an If", Needs::Ops,
     askToMakeConditional},
    {"function.loop", "Make Loop…", "", "Move the selected ops into the body of a Loop", Needs::Ops, askToMakeLoop},
    {"function.scan", "Make Scan", "", "Run the selected ops on one item of the first axis at a time", Needs::Ops,
     makeScanOfSelection},
};

} // namespace

std::span<const Command> functionCommands() {
    return kFunction;
}

} // namespace tensorloom::ui
