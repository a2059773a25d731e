// The table of commands behind each menu.

#include "engine/edits/removal.h"
#include "engine/rewrite/simplify.h"
#include "ui/canvas/adding.h"
#include "ui/canvas/arranging.h"
#include "ui/canvas/in_place.h"
#include "ui/commands/finding.h"
#include "ui/commands/surgery.h"
#include "ui/commands/tables.h"
#include "ui/debug/debug_commands.h"
#include "ui/debug/debugger.h"
#include "ui/dialogs/dialogs.h"
#include "ui/dialogs/keys_dialog.h"
#include "ui/document/clipboard.h"
#include "ui/document/navigation.h"
#include "ui/ipu/popart_dialog.h"
#include "ui/schedule/schedule_panel.h"
#include "ui/theme/theme.h"
#include "ui/window/workspace.h"

#include <QMessageBox>
#include <QString>

#include <stop_token>

namespace tensorloom::ui {
namespace {

using Needs = Command::Needs;
using Folding = layout::FoldState::Default;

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

void openFind(Workspace& workspace) {
    Canvas& canvas = canvasIn(workspace);
    SearchPopup::open(&canvas, {(canvas.width() - SearchPopup::kSize.width()) / 2, 6}, "Find an op or a tensor",
                      kSearchHint, [&canvas](const QString& query) { return findInGraph(canvas.document(), query); });
}

TensorId selectedTensor(const Workspace& workspace) {
    return tensorOf(documentIn(workspace).model(), *documentIn(workspace).onlySelected());
}

bool areWeightsSelected(const Workspace& workspace) {
    return documentIn(workspace).model()[selectedTensor(workspace)].data != nullptr;
}

// From the timeline, a run is there to measure memory.
void runModel(Workspace& workspace) {
    Document& document = documentIn(workspace);
    if (workspace.current()->schedulePanel().timeline().hasFocus())
        document.runner().run(document.snapshot(), true);
    else
        runOrContinue(document);
}

bool hasScene(const Workspace& workspace) {
    return canvasIn(workspace).scene() != nullptr;
}

template <layout::Alignment How>
constexpr Command alignCommand(const char* id, const char* name, const char* tip) {
    return {id, name, "", tip, Needs::Selection, [](Workspace& w) { alignSelection(documentIn(w), How); }};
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
    {"file.reload", "Reload from Disk", "", "Open this model's file again", Needs::Document,
     [](Workspace& w) { w.reload(*w.current()); }, nullptr,
     [](const Workspace& w) { return !documentIn(w).path().isEmpty(); }},
    {"file.save", "-Save", "Ctrl+S", "Save everything, positions and half-wired ops too", Needs::Document,
     [](Workspace& w) { w.save(*w.current(), false); }, "save"},
    {"file.saveAs", "Save As…", "Ctrl+Shift+S", "Save under another name", Needs::Document,
     [](Workspace& w) { w.save(*w.current(), true); }},
    {"file.export", "Export ONNX…", "Ctrl+E", "Write a checked, plain model at any opset", Needs::Document,
     [](Workspace& w) { askToExport(w.current(), documentIn(w)); }, "export"},
    {"file.popart", "Export for PopART…", "", "Write the model and a script for Graphcore's runtime", Needs::Document,
     [](Workspace& w) { askToExportForPopart(w.current(), documentIn(w)); }},
    {"file.picture", "Export Picture…", "Ctrl+Shift+E", "Write the whole graph as SVG, PNG, PDF or DOT",
     Needs::Document, [](Workspace& w) { askToExportPicture(w.current(), documentIn(w)); }, nullptr, hasScene},
    {"file.merge", "-Merge Model In…", "", "Add the graph of another file to this one", Needs::Document,
     askToMergeFile},
    {"file.compareOriginal", "Compare with Original", "Ctrl+D", "Show what has changed since this model was opened",
     Needs::Document, compareWithOriginal},
    {"file.compare", "Compare with File…", "", "Show another model beside this one, with what differs", Needs::Document,
     askToCompareWithFile},
    {"file.keys", "-Keys…", "Ctrl+,", "List every command, and change its key", Needs::Nothing,
     [](Workspace& w) { showKeys(&w, *w.findChild<Commands*>()); }},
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
    {"edit.add", "-Add Op…", "Tab; Shift+A", "Search for an op to add at the pointer", Needs::Document,
     [](Workspace& w) { canvasIn(w).askForEntryAtPointer(); }, "add"},
    {"edit.addAfter", "Add After Selection…", "Shift+Return; Shift+Enter", "Add an op that reads the selected one",
     Needs::Document,
     [](Workspace& w) {
         askForEntry(canvasIn(w), pixelBesideSelection(canvasIn(w)), placementAfterSelection(canvasIn(w)));
     }},
    {"edit.connect", "Connect…", "C", "Search for a tensor to wire into the selection", Needs::OneTensor,
     [](Workspace& w) { askToConnect(canvasIn(w)); }, nullptr,
     [](const Workspace& w) { return documentIn(w).onlySelected()->kind != Part::Kind::Source; }},
    {"edit.replace", "-Replace Op…", "R", "Make it an op of another type, and keep its wires", Needs::Ops,
     [](Workspace& w) { askToReplaceOps(canvasIn(w)); }},
    {"edit.replaceAll", "Replace All Occurrences…", "Ctrl+H", "Replace the selected ops wherever they occur",
     Needs::Ops, [](Workspace& w) { askToReplaceOccurrences(canvasIn(w)); }},
    {"edit.bypass", "Bypass", "Ctrl+B; M", "Lead the flow around the selected ops, or through them again", Needs::Ops,
     [](Workspace& w) { bypassSelection(documentIn(w)); }},
    {"edit.rename", "Rename", "F2", "Type a new name in the inspector", Needs::OnePart,
     [](Workspace& w) {
         w.current()->setSidesHidden(false);
         w.current()->inspector().startTyping();
     }},

    {"edit.delete", "-Delete", "Del; Backspace", "Remove the selection", Needs::Selection,
     [](Workspace& w) { editSelection(w, "Delete", removeParts); }, "delete"},
    {"edit.dissolve", "Delete and Reconnect", "Ctrl+Del", "Remove the selected ops and close the gap", Needs::Selection,
     [](Workspace& w) { editSelection(w, "Delete and Reconnect", removeAndReconnect); }},
};

constexpr Command kSelect[] = {
    {"select.find", "Find…", "Ctrl+F", "Search by name, tag, type, attribute or shape", Needs::Document, openFind,
     "search"},
    {"select.command", "Find a Command…", "Ctrl+K; Ctrl+Shift+P", "Find an op, a tensor or a command", Needs::Nothing,
     [](Workspace& w) { w.findChild<Commands*>()->openSearch(); }, "search"},
    {"select.all", "-Select All", "Ctrl+A", "Select the whole graph", Needs::Document,
     [](Workspace& w) { selectAll(documentIn(w)); }},
    {"select.previous", "Select Previous", "PgUp", "Walk up the wires", Needs::Document,
     [](Workspace& w) { walk(documentIn(w), false); }},
    {"select.next", "Select Next", "PgDown", "Walk down the wires", Needs::Document,
     [](Workspace& w) { walk(documentIn(w), true); }},
    {"select.upstream", "-Select Upstream", "L", "Add all that the selection is computed from", Needs::Selection,
     [](Workspace& w) { selectAlongWires(documentIn(w), false); }},
    {"select.downstream", "Select Downstream", "Shift+L", "Add all that is computed from the selection",
     Needs::Selection, [](Workspace& w) { selectAlongWires(documentIn(w), true); }},
    {"select.occurrences", "Select Occurrences", "Ctrl+Shift+F", "Select every place where the selected ops occur",
     Needs::Ops, [](Workspace& w) { selectOccurrences(documentIn(w)); }},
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
    {"view.enter", "Enter", "Return; Enter; I", "Unfold this block, or show the function or body inside this op",
     Needs::Ops, [](Workspace& w) { enterSelection(documentIn(w)); }, nullptr,
     [](const Workspace& w) { return canEnterSelection(documentIn(w)); }},
    {"view.leave", "Leave", "U", "Fold the block around the selection, or go back to the graph around this one",
     Needs::Document, [](Workspace& w) { leaveSelection(documentIn(w)); }},
    {"view.tensors", "-Draw Tensors as Boxes", "T", "Give every tensor a box of its own between the ops",
     Needs::Document,
     [](Workspace& w) {
         documentIn(w).changePerspective([](Perspective& next) { next.drawsTensors = !next.drawsTensors; });
     },
     nullptr, nullptr, [](const Workspace& w) { return documentIn(w).perspective().drawsTensors; }},
    {"view.hideSides", "Hide Side Panels", "F4", "Leave the window's whole width to the graph and the bottom panels",
     Needs::Document, [](Workspace& w) { w.current()->setSidesHidden(!w.current()->areSidesHidden()); }, nullptr,
     nullptr, [](const Workspace& w) { return w.current()->areSidesHidden(); }},
    {"view.nextTab", "-Next Tab", "Ctrl+Tab", "Bring the next model to the front", Needs::Document,
     [](Workspace& w) { showNeighbouringTab(w, 1); }},
    {"view.previousTab", "Previous Tab", "Ctrl+Shift+Tab", "Bring the previous model to the front", Needs::Document,
     [](Workspace& w) { showNeighbouringTab(w, -1); }},
    themeCommand<ThemeChoice::System>("view.systemTheme", "-System Theme", "Be light or dark as the desktop is"),
    themeCommand<ThemeChoice::Light>("view.lightTheme", "Light Theme", "Always be light"),
    themeCommand<ThemeChoice::Dark>("view.darkTheme", "Dark Theme", "Always be dark"),
};

constexpr Command kGraph[] = {
    {"graph.output", "Mark as Output", "O", "Make this tensor an output of the graph", Needs::OneTensor,
     [](Workspace& w) { markSelectionAsOutput(documentIn(w)); }, nullptr,
     [](const Workspace& w) { return documentIn(w).onlySelected()->kind != Part::Kind::Output; }},
    {"graph.input", "Mark as Input", "Shift+I", "Cut this tensor off from its op, and have each run give it",
     Needs::OneTensor, [](Workspace& w) { markSelectionAsInput(documentIn(w)); }},
    {"graph.importWeights", "-Import Weights…", "", "Replace the selected weights with those of a .npy file",
     Needs::OneTensor, [](Workspace& w) { askToImportWeights(w.current(), documentIn(w), selectedTensor(w)); }, nullptr,
     areWeightsSelected},
    {"graph.exportWeights", "Export Weights…", "", "Write the selected weights to a .npy file", Needs::OneTensor,
     [](Workspace& w) { askToExportWeights(w.current(), documentIn(w), selectedTensor(w)); }, nullptr,
     areWeightsSelected},
    {"graph.simplify", "-Simplify…", "", "Fold constants, and drop identities, duplicates and unused ops",
     Needs::Document, [](Workspace& w) { previewRewrite(canvasIn(w), "Simplify", simplify); }},
    {"graph.removeUnused", "Remove Unused…", "", "Drop the ops and weights that no output depends on", Needs::Document,
     [](Workspace& w) {
         previewRewrite(canvasIn(w), "Remove Unused",
                        [](const Snapshot& model, const std::stop_token&) { return removeUnused(model); });
     }},
    {"graph.extract", "Extract Selection", "", "Open the selected ops as a model of their own", Needs::Selection,
     extractSelection},
    {"arrange.automatically", "Arrange Automatically", "Ctrl+L", "Forget the positions that were set by hand",
     Needs::Document, [](Workspace& w) { arrangeAutomatically(documentIn(w)); }, "graph"},
    alignCommand<layout::Alignment::Left>("arrange.left", "-Align Left", "Line up the selected boxes' left edges"),
    alignCommand<layout::Alignment::Centre>("arrange.centre", "Align Centres", "Put the selected boxes in one column"),
    alignCommand<layout::Alignment::Right>("arrange.right", "Align Right", "Line up the selected boxes' right edges"),
    alignCommand<layout::Alignment::Top>("arrange.top", "Align Top", "Line up the selected boxes' top edges"),
    alignCommand<layout::Alignment::Bottom>("arrange.bottom", "Align Bottom",
                                            "Line up the selected boxes' bottom edges"),
    alignCommand<layout::Alignment::SpreadAcross>("arrange.across", "Spread Across",
                                                  "Make the gaps from left to right equal"),
    alignCommand<layout::Alignment::SpreadDown>("arrange.down", "Spread Down",
                                                "Make the gaps from top to bottom equal"),
    {"arrange.note", "-Add Note", "N", "Write a note at the pointer", Needs::Document,
     [](Workspace& w) { askForNote(canvasIn(w)); }},
    {"arrange.frame", "Add Frame", "Ctrl+J", "Draw a titled frame around the selected ops", Needs::Ops,
     [](Workspace& w) { askForFrame(canvasIn(w)); }},
    {"run.run", "Run", "F5; Ctrl+Return", "Compute the outputs, or go on to the next breakpoint", Needs::Document,
     runModel, "run", [](const Workspace& w) { return !documentIn(w).runner().isBusy(); }},
    {"run.preview", "Preview Value", "V", "Show this tensor's elements; Ctrl+Shift+click does too", Needs::OneTensor,
     [](Workspace& w) { previewValue(documentIn(w), selectedTensor(w)); }},
    {"run.stop", "Stop", "Shift+F5", "Cancel the run or the rewrite, or stop training or debugging", Needs::Document,
     [](Workspace& w) {
         documentIn(w).cancel();
         Debugger::of(documentIn(w)).stop();
     },
     "stop", [](const Workspace& w) { return documentIn(w).canCancel() || Debugger::of(documentIn(w)).isStepping(); }},
    {"help.op", "About This Op", "F1", "Show ONNX's documentation of the selected op", Needs::OneOp,
     [](Workspace& w) { showOpHelp(w.current(), documentIn(w).model(), documentIn(w).onlySelected()->op); }},
    {"help.about", "About Tensorloom", "", "Show the version", Needs::Nothing,
     [](Workspace& w) {
         auto* about =
             new QMessageBox(QMessageBox::NoIcon, "About Tensorloom",
                             "Tensorloom " TENSORLOOM_VERSION "\nAn editor for tensor graphs, under the MIT licence.",
                             QMessageBox::Close, &w);
         about->setIconPixmap(w.windowIcon().pixmap(48));
         about->setAttribute(Qt::WA_DeleteOnClose);
         about->open();
     }},
};

} // namespace

std::span<const Command> fileCommands() {
    return kFile;
}

std::span<const Command> editCommands() {
    return kEdit;
}

std::span<const Command> selectCommands() {
    return kSelect;
}

std::span<const Command> viewCommands() {
    return kView;
}

std::span<const Command> graphCommands() {
    return kGraph;
}

} // namespace tensorloom::ui
