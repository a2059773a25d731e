// Building and changing a graph: its actions, and the record of the feature.

#include "ui/workbench/feature.h"

#include "ui/canvas/adding.h"
#include "ui/canvas/arranging.h"
#include "ui/canvas/in_place.h"
#include "ui/document/clipboard.h"
#include "ui/document/navigation.h"
#include "ui/features/build/dialogs.h"
#include "ui/features/build/finding.h"
#include "ui/features/build/panels.h"
#include "ui/features/build/surgery.h"
#include "ui/kit/form.h"
#include "ui/workbench/workbench.h"

namespace tensorloom::ui {
namespace {

void cutSelection(Workbench& workbench) {
    if (copySelection(documentIn(workbench)))
        documentIn(workbench).apply({"remove", documentIn(workbench).selection()}, "Cut");
}

void openFind(Workbench& workbench) {
    Canvas& canvas = canvasIn(workbench);
    SearchPopup::openAtTop(&canvas, "Find an op or a tensor", kSearchHint,
                           [&canvas](const QString& query) { return findInGraph(canvas.document(), query); });
}

bool areWeightsSelected(const Workbench& workbench) {
    return documentIn(workbench).model()[selectedTensor(workbench)].data != nullptr;
}

template <layout::Alignment How>
constexpr Action alignAction(const char* id, const char* name, const char* tip) {
    return {id, name, "", tip, Needs::Selection, [](Workbench& w) { alignSelection(documentIn(w), How); }};
}

constexpr Action kEdit[] = {
    {"file.merge", "-Merge Model In…", "", "Add the graph of another file to this one", Needs::Document, askToMergeFile,
     nullptr, nullptr, nullptr, "file.keys"},
    {"file.compareOriginal", "Compare with Original", "Ctrl+D", "Show what has changed since this model was opened",
     Needs::Document, compareWithOriginal, nullptr, nullptr, nullptr, "file.keys"},
    {"file.compare", "Compare with File…", "", "Show another model beside this one, with what differs", Needs::Document,
     askToCompareWithFile, nullptr, nullptr, nullptr, "file.keys"},

    {"edit.undo", "Undo", "Ctrl+Z", "Take back the last edit", Needs::Document,
     [](Workbench& w) { documentIn(w).history().undo(); }, "undo",
     [](const Workbench& w) { return documentIn(w).history().canUndo(); }},
    {"edit.redo", "Redo", "Ctrl+Shift+Z; Ctrl+Y", "Make that edit again", Needs::Document,
     [](Workbench& w) { documentIn(w).history().redo(); }, "redo",
     [](const Workbench& w) { return documentIn(w).history().canRedo(); }},
    {"edit.history", "Show History", "", "List the edits so far, to save them as a recipe or copy them as Python",
     Needs::Document, [](Workbench& w) { w.current()->showPanel("History"); }},
    {"edit.recipe", "Apply Recipe…", "", "Carry out the saved steps of another model, as one undo step",
     Needs::Document, [](Workbench& w) { askToApplyRecipe(&w, documentIn(w)); }},
    {"edit.cut", "-Cut", "Ctrl+X", "Copy the selected ops and remove them", Needs::Selection, cutSelection},
    {"edit.copy", "Copy", "Ctrl+C", "Copy the selected ops, also as ONNX text", Needs::Selection,
     [](Workbench& w) { copySelection(documentIn(w)); }},
    {"edit.paste", "Paste", "Ctrl+V", "Add the copied ops, or a graph in ONNX text", Needs::Document,
     [](Workbench& w) { pasteInto(documentIn(w), PastedInputs::Unwired); }},
    {"edit.pasteWired", "Paste Keeping Inputs", "Ctrl+Shift+V", "Add the copied ops, reading what the originals read",
     Needs::Document, [](Workbench& w) { pasteInto(documentIn(w), PastedInputs::JoinedByName); }},
    {"edit.add", "-Add Layer or Op…", "Tab; Shift+A", "Search for a layer or an op to add at the pointer",
     Needs::Document, [](Workbench& w) { canvasIn(w).askForEntryAtPointer(); }, "add"},
    {"edit.addAfter", "Add After Selection…", "Shift+Return; Shift+Enter", "Add an op that reads the selected one",
     Needs::Document,
     [](Workbench& w) {
         askForEntry(canvasIn(w), pixelBesideSelection(canvasIn(w)), placementAfterSelection(canvasIn(w)));
     }},
    {"edit.connect", "Connect…", "C", "Search for a tensor to wire into the selection", Needs::OneTensor,
     [](Workbench& w) { askToConnect(canvasIn(w)); }, nullptr,
     [](const Workbench& w) { return documentIn(w).selection().begin()->kind != Part::Kind::Source; }},
    {"edit.replace", "-Replace Op…", "R", "Make it an op of another type, and keep its wires", Needs::Ops,
     [](Workbench& w) { askToReplaceOps(canvasIn(w)); }},
    {"edit.replaceAll", "Replace All Occurrences…", "Ctrl+H", "Replace the selected ops wherever they occur",
     Needs::Ops, [](Workbench& w) { askToReplaceOccurrences(canvasIn(w)); }},
    {"edit.bypass", "Bypass", "Ctrl+B; M", "Lead the flow around the selected ops, or through them again", Needs::Ops,
     [](Workbench& w) { documentIn(w).apply({"bypass", opsAmong(documentIn(w).selection())}); }},
    {"edit.rename", "Rename", "F2", "Type a new name in the inspector", Needs::OnePart,
     [](Workbench& w) {
         w.current()->showPanel("Inspector");
         w.current()->panel<Form>("Inspector").startTyping("name");
     }},

    {"edit.delete", "-Delete", "Del; Backspace", "Remove the selection", Needs::Selection,
     [](Workbench& w) { documentIn(w).apply({"remove", documentIn(w).selection()}); }, "delete"},
    {"edit.dissolve", "Delete and Reconnect", "Ctrl+Del", "Remove the selected ops and close the gap", Needs::Selection,
     [](Workbench& w) { documentIn(w).apply({"dissolve", documentIn(w).selection()}); }},
};

constexpr Action kSelect[] = {
    {"select.find", "Find…", "Ctrl+F", "Search by name, tag, type, attribute or shape", Needs::Document, openFind,
     "search"},
    {"select.command", "Find a Command…", "Ctrl+K; Ctrl+Shift+P", "Find an op, a tensor or a command", Needs::Nothing,
     [](Workbench& w) { emit w.searchRequested(); }, "search"},
    {"select.all", "-Select All", "Ctrl+A", "Select the whole graph", Needs::Document,
     [](Workbench& w) { selectAll(documentIn(w)); }},
    {"select.previous", "Select Previous", "PgUp", "Walk up the wires", Needs::Document,
     [](Workbench& w) { walk(documentIn(w), false); }},
    {"select.next", "Select Next", "PgDown", "Walk down the wires", Needs::Document,
     [](Workbench& w) { walk(documentIn(w), true); }},
    {"select.upstream", "-Select Upstream", "L", "Add all that the selection is computed from", Needs::Selection,
     [](Workbench& w) { selectAlongWires(documentIn(w), false); }},
    {"select.downstream", "Select Downstream", "Shift+L", "Add all that is computed from the selection",
     Needs::Selection, [](Workbench& w) { selectAlongWires(documentIn(w), true); }},
    {"select.occurrences", "Select Occurrences", "Ctrl+Shift+F", "Select every place where the selected ops occur",
     Needs::Ops, [](Workbench& w) { selectOccurrences(documentIn(w)); }},
};

constexpr Action kGraph[] = {
    {"graph.output", "Mark as Output", "O", "Make this tensor an output of the graph", Needs::OneTensor,
     [](Workbench& w) { documentIn(w).apply({"mark_output", selectedTensor(w)}); }, nullptr,
     [](const Workbench& w) { return documentIn(w).selection().begin()->kind != Part::Kind::Output; }},
    {"graph.input", "Mark as Input", "Shift+I", "Cut this tensor off from its op, and have each run give it",
     Needs::OneTensor, [](Workbench& w) { documentIn(w).apply({"mark_input", selectedTensor(w)}); }},
    {"graph.importWeights", "-Import Weights…", "", "Replace the selected weights with those of a .npy file",
     Needs::OneTensor, [](Workbench& w) { askToImportWeights(w.current(), documentIn(w), selectedTensor(w)); }, nullptr,
     areWeightsSelected},
    {"graph.exportWeights", "Export Weights…", "", "Write the selected weights to a .npy file", Needs::OneTensor,
     [](Workbench& w) { askToExportWeights(w.current(), documentIn(w), selectedTensor(w)); }, nullptr,
     areWeightsSelected},
    {"graph.simplify", "-Simplify…", "", "Fold constants, and drop identities, duplicates and unused ops",
     Needs::Document, [](Workbench& w) { previewRewrite(canvasIn(w), {"simplify"}); }},
    {"graph.removeUnused", "Remove Unused…", "", "Drop the ops and weights that no output depends on", Needs::Document,
     [](Workbench& w) { previewRewrite(canvasIn(w), {"remove_unused"}); }},
    {"graph.extract", "Extract Selection", "", "Open the selected ops as a model of their own", Needs::Selection,
     extractSelection},
    {"arrange.automatically", "Arrange Automatically", "Ctrl+L", "Forget the layout that was made by hand",
     Needs::Document, [](Workbench& w) { arrangeAutomatically(documentIn(w)); }, "graph"},
    alignAction<layout::Alignment::Left>("arrange.left", "-Align Left", "Line up the selected boxes' left edges"),
    alignAction<layout::Alignment::Centre>("arrange.centre", "Align Centres", "Put the selected boxes in one column"),
    alignAction<layout::Alignment::Right>("arrange.right", "Align Right", "Line up the selected boxes' right edges"),
    alignAction<layout::Alignment::Top>("arrange.top", "Align Top", "Line up the selected boxes' top edges"),
    alignAction<layout::Alignment::Bottom>("arrange.bottom", "Align Bottom",
                                           "Line up the selected boxes' bottom edges"),
    alignAction<layout::Alignment::SpreadAcross>("arrange.across", "Spread Across",
                                                 "Make the gaps from left to right equal"),
    alignAction<layout::Alignment::SpreadDown>("arrange.down", "Spread Down", "Make the gaps from top to bottom equal"),
    {"arrange.note", "-Add Note", "N", "Write a note at the pointer", Needs::Document,
     [](Workbench& w) { askForNote(canvasIn(w)); }},
    {"arrange.frame", "Add Frame", "Ctrl+J", "Draw a titled frame around the selected ops", Needs::Ops,
     [](Workbench& w) { askForFrame(canvasIn(w)); }},
    {"help.op", "About This Op", "F1", "Show ONNX's documentation of the selected op", Needs::OneOp,
     [](Workbench& w) { showOpHelp(w.current(), documentIn(w).model(), documentIn(w).onlySelected()->op); }, nullptr,
     nullptr, nullptr, "help.about"},
};

} // namespace

Feature buildFeature() {
    using enum Panel::Place;
    return {
        Workspace::Build,
        {kEdit, kSelect, kGraph, functionActions()},
        {{"Ops", "Layers and ops that can be added", Side, 0, makePalette, "add", "Add"},
         {"Structure", "The modules that the model was exported from", Side, 1, makeStructurePanel, "tree", "Tree"},
         {"Repeats", "Blocks that occur more than once", Side, 2, makeRepeatsPanel, "repeats"},
         {"Symbols", "The named sizes, with their ranges and values", Bottom, 0, makeSymbolsPanel, "sizes"},
         {"Problems", "What is wrong with the model", Bottom, 1, makeProblemsPanel, "warning", nullptr,
          [](const Analysis& found) { return found.shapes()->shapes.problems.size(); }},
         {"History", "The edits so far, to save as a recipe or copy as Python", Bottom, 2, makeHistoryPanel, "history"},
         {"Inspector", "All about the selection", Inspector, 0, makeInspector, "inspect", "Inspect"}}};
}

} // namespace tensorloom::ui
