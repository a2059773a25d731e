// The table of commands behind each menu.

#include "engine/edits/properties.h"
#include "engine/edits/removal.h"
#include "engine/transforms/simplify.h"
#include "ui/commands/commands.h"
#include "ui/dialogs/dialogs.h"
#include "ui/document/clipboard.h"
#include "ui/document/navigation.h"
#include "ui/theme/theme.h"
#include "ui/window/workspace.h"

#include <QFileInfo>
#include <QMessageBox>
#include <QString>

#include <stop_token>

namespace tensorloom::ui {
namespace {

using Needs = Command::Needs;
using Folding = layout::FoldState::Default;

Document& documentIn(const Workspace& workspace) {
    return workspace.current()->document();
}

Canvas& canvasIn(const Workspace& workspace) {
    return workspace.current()->canvas();
}

void showNeighbouringTab(Workspace& workspace, int step) {
    const int tabs = workspace.count() - 1;
    workspace.setCurrentIndex(1 + (workspace.currentIndex() - 1 + step + tabs) % tabs);
}

void editSelection(Workspace& workspace, const QString& label,
                   Result<Snapshot> (*edit)(const Snapshot&, const Parts&)) {
    Document& document = documentIn(workspace);
    document.apply(label, [&](const Snapshot& model) { return edit(model, document.selection()); });
}

void cutSelection(Workspace& workspace) {
    if (copySelection(documentIn(workspace)))
        editSelection(workspace, "Cut", removeParts);
}

void markSelectionAsOutput(Workspace& workspace) {
    editSelection(workspace, "Mark as Output", [](const Snapshot& model, const Parts& parts) {
        return markAsOutput(model, tensorOf(*model, *parts.begin()));
    });
}

void extractSelection(Workspace& workspace) {
    Document& document = documentIn(workspace);
    const Result<Snapshot> part = extractParts(document.snapshot(), document.selection());
    if (!part)
        return document.refuse(part.error());
    workspace.add(std::make_unique<Document>(*part, QFileInfo(document.title()).completeBaseName() + "_part"))
        .document()
        .markUnsaved();
}

void arrange(Workspace& workspace) {
    Document& document = documentIn(workspace);
    document.changePerspective([](Perspective& next) { next.folds.positions.clear(); });
    document.applyToLooks("Arrange", [&](const Snapshot& model) { return forgetPositions(model, document.graph()); });
}

template <ThemeChoice Choice>
constexpr Command themeCommand(const char* id, const char* name, const char* tip) {
    return {.id = id,
            .text = name,
            .keys = "",
            .tip = tip,
            .needs = Needs::Nothing,
            .run = [](Workspace&) { chooseTheme(Choice); },
            .isChecked = [](const Workspace&) { return themeChoice() == Choice; }};
}

constexpr Command kFile[] = {
    {"file.new", "New", "Ctrl+N", "Start with an empty graph", Needs::Nothing, [](Workspace& w) { w.createModel(); },
     "new"},
    {"file.open", "Open…", "Ctrl+O", "Open an ONNX file", Needs::Nothing, [](Workspace& w) { w.askToOpen(); }, "open"},
    {"file.welcome", "Recent Files and Examples", "Ctrl+T", "Show the welcome page", Needs::Nothing,
     [](Workspace& w) { w.showWelcome(); }},
    {"file.save", "-Save", "Ctrl+S", "Save everything, positions and half-wired ops too", Needs::Document,
     [](Workspace& w) { w.save(*w.current(), false); }, "save"},
    {"file.saveAs", "Save As…", "Ctrl+Shift+S", "Save under another name", Needs::Document,
     [](Workspace& w) { w.save(*w.current(), true); }},
    {"file.export", "Export ONNX…", "Ctrl+E", "Write a checked, plain model at any opset", Needs::Document,
     [](Workspace& w) { askToExport(w.current(), documentIn(w)); }, "export"},
    {"file.close", "-Close", "Ctrl+W", "Close this model", Needs::Document,
     [](Workspace& w) { w.closeView(*w.current()); }},
    {"file.quit", "Quit", "Ctrl+Q", "Close every model and leave", Needs::Nothing,
     [](Workspace& w) { w.window()->close(); }},
};

constexpr Command kEdit[] = {
    {"edit.undo", "Undo", "Ctrl+Z", "Take back the last edit", Needs::Document,
     [](Workspace& w) { documentIn(w).history().undo(); }, "undo",
     [](const Workspace& w) { return documentIn(w).history().canUndo(); }},
    {"edit.redo", "Redo", "Ctrl+Shift+Z; Ctrl+Y", "Make that edit again", Needs::Document,
     [](Workspace& w) { documentIn(w).history().redo(); }, "redo",
     [](const Workspace& w) { return documentIn(w).history().canRedo(); }},
    {"edit.cut", "-Cut", "Ctrl+X", "Copy the selected ops and remove them", Needs::Selection, cutSelection},
    {"edit.copy", "Copy", "Ctrl+C", "Copy the selected ops, also as ONNX text", Needs::Selection,
     [](Workspace& w) { copySelection(documentIn(w)); }},
    {"edit.paste", "Paste", "Ctrl+V", "Add the copied ops, or a graph in ONNX text", Needs::Document,
     [](Workspace& w) { pasteInto(documentIn(w), PastedInputs::Unwired); }},
    {"edit.pasteWired", "Paste Keeping Inputs", "Ctrl+Shift+V", "Add the copied ops, reading what the originals read",
     Needs::Document, [](Workspace& w) { pasteInto(documentIn(w), PastedInputs::JoinedByName); }},
    {"edit.add", "-Add Op…", "Shift+A", "Search for an op to add at the pointer", Needs::Document,
     [](Workspace& w) { canvasIn(w).askForRecipeAtPointer(); }, "add"},
    {"edit.addAfter", "Add After Selection…", "Shift+Return; Shift+Enter", "Add an op that reads the selected one",
     Needs::Document,
     [](Workspace& w) {
         askForRecipe(canvasIn(w), canvasIn(w).rect().center(), placementAfterSelection(canvasIn(w)));
     }},
    {"edit.rename", "Rename", "F2", "Type a new name in the inspector", Needs::OnePart,
     [](Workspace& w) { w.current()->inspector().startTyping(); }},
    {"edit.output", "Mark as Output", "", "Make this tensor an output of the graph", Needs::OnePart,
     markSelectionAsOutput},
    {"edit.delete", "-Delete", "Del; Backspace", "Remove the selection", Needs::Selection,
     [](Workspace& w) { editSelection(w, "Delete", removeParts); }, "delete"},
    {"edit.dissolve", "Delete and Reconnect", "Ctrl+Del", "Remove the selected ops and close the gap", Needs::Selection,
     [](Workspace& w) { editSelection(w, "Delete and Reconnect", removeAndReconnect); }},
    {"edit.selectAll", "-Select All", "Ctrl+A", "Select the whole graph", Needs::Document,
     [](Workspace& w) { selectAll(documentIn(w)); }},
    {"edit.upstream", "Select Previous", "PgUp", "Walk up the wires", Needs::Document,
     [](Workspace& w) { walk(documentIn(w), false); }},
    {"edit.downstream", "Select Next", "PgDown", "Walk down the wires", Needs::Document,
     [](Workspace& w) { walk(documentIn(w), true); }},
    {"edit.find", "Find…", "Ctrl+K; Ctrl+F", "Find an op, a tensor or a command", Needs::Nothing,
     [](Workspace& w) { w.findChild<Commands*>()->openSearch(); }, "search"},
};

constexpr Command kView[] = {
    {"view.frameAll", "Frame All", "Home", "Fit the whole graph in the canvas", Needs::Document,
     [](Workspace& w) { canvasIn(w).frameAll(); }, "frame"},
    {"view.frameSelection", "Frame Selection", "F; .", "Fit the selection in the canvas", Needs::Selection,
     [](Workspace& w) { canvasIn(w).frameSelection(); }},
    {"view.zoomIn", "Zoom In", "Ctrl++; Ctrl+=", "Draw larger", Needs::Document,
     [](Workspace& w) { canvasIn(w).zoomBy(1.25); }},
    {"view.zoomOut", "Zoom Out", "Ctrl+-", "Draw smaller", Needs::Document,
     [](Workspace& w) { canvasIn(w).zoomBy(0.8); }},
    {"view.actualSize", "Actual Size", "Ctrl+0", "Zoom to 100%", Needs::Document,
     [](Workspace& w) { canvasIn(w).zoomBy(1 / canvasIn(w).viewport().scale); }},
    {"view.fold", "-Fold All", "Ctrl+[", "Draw each repeat and module as one box", Needs::Document,
     [](Workspace& w) { foldEverything(documentIn(w), Folding::Folded); }},
    {"view.unfold", "Unfold All", "Ctrl+]", "Draw every op", Needs::Document,
     [](Workspace& w) { foldEverything(documentIn(w), Folding::Unfolded); }},
    {"view.enter", "Enter Function or Body", "I", "Show the graph inside this op", Needs::OneOp,
     [](Workspace& w) { enterSelection(documentIn(w)); }, nullptr,
     [](const Workspace& w) { return !graphsInside(documentIn(w).model(), documentIn(w).onlySelected()->op).empty(); }},
    {"view.leave", "Leave Function or Body", "U", "Go back to the graph around this one", Needs::Document,
     [](Workspace& w) { leaveGraph(documentIn(w)); }, nullptr,
     [](const Workspace& w) { return !documentIn(w).perspective().levels.empty(); }},
    {"view.tensors", "Draw Tensors as Boxes", "", "Give every tensor a box of its own between the ops", Needs::Document,
     [](Workspace& w) {
         documentIn(w).changePerspective([](Perspective& next) { next.drawsTensors = !next.drawsTensors; });
     },
     nullptr, nullptr, [](const Workspace& w) { return documentIn(w).perspective().drawsTensors; }},
    {"view.nextTab", "-Next Tab", "Ctrl+Tab", "Bring the next model to the front", Needs::Document,
     [](Workspace& w) { showNeighbouringTab(w, 1); }},
    {"view.previousTab", "Previous Tab", "Ctrl+Shift+Tab", "Bring the previous model to the front", Needs::Document,
     [](Workspace& w) { showNeighbouringTab(w, -1); }},
    themeCommand<ThemeChoice::System>("view.systemTheme", "-System Theme", "Be light or dark as the desktop is"),
    themeCommand<ThemeChoice::Light>("view.lightTheme", "Light Theme", "Always be light"),
    themeCommand<ThemeChoice::Dark>("view.darkTheme", "Dark Theme", "Always be dark"),
};

constexpr Command kGraph[] = {
    {"graph.arrange", "Arrange Automatically", "Ctrl+L", "Forget the positions that were set by hand", Needs::Document,
     arrange, "graph"},
    {"graph.simplify", "-Simplify", "", "Fold constants, and drop identities, duplicates and unused ops",
     Needs::Document, [](Workspace& w) { documentIn(w).applySlowly("Simplify", simplify); }},
    {"graph.removeUnused", "Remove Unused", "", "Drop the ops and weights that no output depends on", Needs::Document,
     [](Workspace& w) {
         documentIn(w).applySlowly("Remove Unused",
                                   [](const Snapshot& model, const std::stop_token&) { return removeUnused(model); });
     }},
    {"graph.extract", "Extract Selection", "", "Open the selected ops as a model of their own", Needs::Selection,
     extractSelection},
    {"run.run", "Run", "F5; Ctrl+Return", "Compute the outputs from the loaded inputs, or random ones", Needs::Document,
     [](Workspace& w) { documentIn(w).runner().run(documentIn(w).snapshot()); }, "run",
     [](const Workspace& w) { return !documentIn(w).runner().isBusy(); }},
    {"run.stop", "Stop", "Shift+F5", "Cancel the run or the rewrite", Needs::Document,
     [](Workspace& w) { documentIn(w).cancel(); }, "stop",
     [](const Workspace& w) { return documentIn(w).canCancel(); }},
    {"help.op", "About This Op", "F1", "Show ONNX's documentation of the selected op", Needs::OneOp,
     [](Workspace& w) { showOpHelp(w.current(), documentIn(w).model(), documentIn(w).onlySelected()->op); }},
    {"help.about", "About Tensorloom", "", "Show the version", Needs::Nothing,
     [](Workspace& w) {
         QMessageBox::about(&w, "Tensorloom",
                            "Tensorloom " TENSORLOOM_VERSION "\nAn editor for tensor graphs, under the MIT licence.");
     }},
};

} // namespace

std::span<const Command> fileCommands() {
    return kFile;
}

std::span<const Command> editCommands() {
    return kEdit;
}

std::span<const Command> viewCommands() {
    return kView;
}

std::span<const Command> graphCommands() {
    return kGraph;
}

} // namespace tensorloom::ui
