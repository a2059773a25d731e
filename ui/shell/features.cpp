#include "ui/shell/features.h"

#include "engine/graph/queries.h"
#include "engine/onnx/schema.h"
#include "engine/ops/op_def.h"
#include "engine/targets/pytorch/pytorch_export.h"
#include "ui/canvas/picture.h"
#include "ui/document/navigation.h"
#include "ui/document/picture_input.h"
#include "ui/kit/controls.h"
#include "ui/kit/dialogs.h"
#include "ui/kit/theme.h"
#include "ui/workbench/workbench.h"

#include <QCheckBox>
#include <QComboBox>
#include <QFileInfo>
#include <QFormLayout>
#include <QMessageBox>
#include <QSettings>

namespace tensorloom::ui {
namespace {

using Folding = layout::FoldState::Default;

constexpr int kOldestOpset = 7;

void askToExport(QWidget* parent, Document& document) {
    const int64_t present = opsetVersion(document.model().opsets);
    auto* form = new QFormLayout;
    QComboBox* opsets = addChoiceRow(form, "Opset", "The version of ONNX's ops that the file uses",
                                     {QString("%1 (the model's own)").arg(present)});
    for (int opset = static_cast<int>(newestOpset()); opset >= kOldestOpset; --opset)
        if (opset != present)
            opsets->addItem(QString::number(opset), opset);
    QComboBox* functions = nullptr;
    if (!document.model().functions.empty())
        functions =
            addChoiceRow(form, "Functions", "Some runtimes cannot read functions, and need their calls expanded",
                         {"Keep", "Inline"});
    auto* trial = new QCheckBox("Try the file in ONNX Runtime");
    nameControl(trial, "Try in ONNX Runtime",
                "Says whether it loads there, agrees with a run here, and how fast it is");
    trial->setChecked(true);
    form->addRow(QString(), trial);
    const auto askForFile = [parent, opsets, functions, trial, &document] {
        const bool inlines = functions && functions->currentText() == "Inline";
        const QVariant choice = opsets->currentData();
        const std::optional<int64_t> opset = choice.isValid() ? std::optional<int64_t>(choice.toInt()) : std::nullopt;
        askForFileToWrite(parent, "Export ONNX", document.suggestedPath("_exported.onnx"), "ONNX (*.onnx)",
                          [&document, opset, inlines, triesIt = trial->isChecked()](const QString& path) {
                              document.exportTo(path, opset, inlines, triesIt);
                          });
    };
    askToChoose(parent, "Export ONNX", "Writes a checked, sorted model, without what only the editor knows.",
                {{"Export…", askForFile}}, form);
}

void askToExportPicture(QWidget* parent, Document& document) {
    auto* form = new QFormLayout;
    QComboBox* formats =
        addChoiceRow(form, "Format", "DOT lists every op; the others show the graph folded as it is now",
                     {"SVG", "PNG", "PDF", "DOT"});
    QComboBox* directions =
        addChoiceRow(form, "Direction", "Which way the figure runs",
                     {"As on the canvas", "Top to bottom, for a paper", "Left to right, for a slide"});
    directions->setCurrentIndex(QSettings().value("figures/direction").toInt());
    const auto askForFile = [parent, formats, directions, &document] {
        QSettings().setValue("figures/direction", directions->currentIndex());
        const QString suffix = formats->currentText().toLower();
        const auto write = [&document,
                            direction = static_cast<Direction>(directions->currentIndex())](const QString& path) {
            document.writeAside(path, [=, scene = document.analysis().scene(), perspective = document.perspective(),
                                       overlays = document.overlays().all()] {
                return writePicture(figureOf(*scene, perspective, direction), path, overlays);
            });
        };
        askForFileToWrite(parent, "Export a picture", document.suggestedPath("." + suffix),
                          suffix.toUpper() + " (*." + suffix + ")", write);
    };
    askToChoose(parent, "Export a picture", "The whole graph, folded as it is now, in the colours of this theme.",
                {{"Export…", askForFile}}, form);
}

void askToExportPage(QWidget* parent, Document& document) {
    askForFileToWrite(parent, "Export a web page", document.suggestedPath(".html"), "Web pages (*.html)",
                      [&document](const QString& path) {
                          document.writeAside(
                              path, [scene = document.analysis().scene(), path] { return writePicture(*scene, path); });
                      });
}

void askToExportPyTorch(QWidget* parent, Document& document) {
    askForFileToWrite(parent, "Export PyTorch code into a new folder", document.suggestedPath("_pytorch"),
                      "Folders (*)", [&document](const QString& path) {
                          document.derive([&document, path, data = dataOptionsFor(document.dataFolder())](
                                              const Snapshot& model, const std::stop_token&) {
                              QString news =
                                  "Exported model.py and its weights into " + QFileInfo(path).fileName() + ".";
                              for (const Diagnostic& notice : orFail(exportForPyTorch(model, path.toStdString(), data)))
                                  news += "\n" + qs(notice.text());
                              return [&document, news] { emit document.announced(news, false); };
                          });
                      });
}

template <Workspace Which>
constexpr Action workspaceAction(const char* id, const char* name, const char* keys) {
    return {.id = id,
            .text = name,
            .keys = keys,
            .tip = kWorkspaces[std::to_underlying(Which)].tip,
            .needs = Needs::Document,
            .run = [](Workbench& w) { w.current()->showWorkspace(Which); },
            .isChecked = [](const Workbench& w) { return w.current()->workspace() == Which; }};
}

void showNeighbouringTab(Workbench& workbench, int step) {
    const int tabs = workbench.count() - 1;
    workbench.setCurrentIndex(1 + (workbench.currentIndex() - 1 + step + tabs) % tabs);
}

bool hasScene(const Workbench& workbench) {
    return canvasIn(workbench).scene() != nullptr;
}

bool hasPagedStack(const Workbench& workbench) {
    return stackInView(documentIn(workbench)) != nullptr;
}

template <ThemeChoice Choice>
constexpr Action themeAction(const char* id, const char* name, const char* tip) {
    return {.id = id,
            .text = name,
            .keys = "",
            .tip = tip,
            .needs = Needs::Nothing,
            .run = [](Workbench&) { chooseTheme(Choice); },
            .isChecked = [](const Workbench&) { return themeChoice() == Choice; }};
}

constexpr Action kFile[] = {
    {"file.new", "New", "Ctrl+N", "Start with an empty graph", Needs::Nothing, [](Workbench& w) { w.createModel(); },
     "new"},
    {"file.open", "Open…", "Ctrl+O", "Open an ONNX file", Needs::Nothing, [](Workbench& w) { w.askToOpen(); }, "open"},
    {"file.welcome", "Recent Files and Examples", "Ctrl+T", "Show the welcome page", Needs::Nothing,
     [](Workbench& w) { w.showWelcome(); }},
    {"file.reload", "Reload from Disk", "", "Open this model's file again", Needs::Document,
     [](Workbench& w) { w.reload(*w.current()); }, nullptr,
     [](const Workbench& w) { return !documentIn(w).path().isEmpty(); }},
    {"file.save", "-Save", "Ctrl+S", "Save everything, positions and half-wired ops too", Needs::Document,
     [](Workbench& w) { w.save(*w.current(), false); }, "save"},
    {"file.saveAs", "Save As…", "Ctrl+Shift+S", "Save under another name", Needs::Document,
     [](Workbench& w) { w.save(*w.current(), true); }},
    {"file.export", "Export ONNX…", "Ctrl+E", "Write a checked, plain model at any opset", Needs::Document,
     [](Workbench& w) { askToExport(w.current(), documentIn(w)); }, "export"},
    {"file.picture", "Export Picture…", "Ctrl+Shift+E", "Write the whole graph as SVG, PNG, PDF or DOT",
     Needs::Document, [](Workbench& w) { askToExportPicture(w.current(), documentIn(w)); }, nullptr, hasScene},
    {"file.page", "Export Web Page…", "", "Write one HTML file in which anyone can explore the layers", Needs::Document,
     [](Workbench& w) { askToExportPage(w.current(), documentIn(w)); }, nullptr, hasScene},
    {"file.pytorch", "Export PyTorch Code…", "", "Write model.py with its weights, and train.py to carry on with",
     Needs::Document, [](Workbench& w) { askToExportPyTorch(w.current(), documentIn(w)); }},
    {"file.keys", "-Keys…", "Ctrl+,", "List every command, and change its key", Needs::Nothing,
     [](Workbench& w) { emit w.keysRequested(); }},
    {"file.close", "-Close", "Ctrl+W", "Close this model", Needs::Document,
     [](Workbench& w) { w.closeView(*w.current()); }},
    {"file.quit", "Quit", "Ctrl+Q", "Close every model and leave", Needs::Nothing,
     [](Workbench& w) { w.window()->close(); }},
    {"help.about", "About Tensorloom", "", "Show the version", Needs::Nothing,
     [](Workbench& w) {
         auto* about =
             new QMessageBox(QMessageBox::NoIcon, "About Tensorloom",
                             "Tensorloom " TENSORLOOM_VERSION "\nAn editor for tensor graphs, under the MIT licence.",
                             QMessageBox::Close, &w);
         about->setIconPixmap(w.windowIcon().pixmap(48));
         about->setAttribute(Qt::WA_DeleteOnClose);
         about->open();
     }},
};

constexpr Action kView[] = {
    workspaceAction<Workspace::Build>("workspace.build", "Build Workspace", "Ctrl+1"),
    workspaceAction<Workspace::Schedule>("workspace.schedule", "Schedule Workspace", "Ctrl+2"),
    workspaceAction<Workspace::Run>("workspace.run", "Run Workspace", "Ctrl+3"),
    workspaceAction<Workspace::Train>("workspace.train", "Train Workspace", "Ctrl+4"),
    workspaceAction<Workspace::Ipu>("workspace.ipu", "IPU Workspace", "Ctrl+5"),
    {"workspace.reset", "-Reset Workspace", "", "Give this workspace its first arrangement again", Needs::Document,
     [](Workbench& w) { w.current()->resetWorkspace(); }},
    {"view.frameAll", "Frame All", "Home", "Fit the whole graph in the canvas", Needs::Document,
     [](Workbench& w) { canvasIn(w).frameAll(); }, "frame"},
    {"view.frameSelection", "Frame Selection", "F; .", "Fit the selection in the canvas", Needs::Selection,
     [](Workbench& w) { canvasIn(w).frameSelection(); }},
    {"view.zoomIn", "Zoom In", "Ctrl++; Ctrl+=", "Draw larger", Needs::Document,
     [](Workbench& w) { canvasIn(w).zoomBy(1.25); }},
    {"view.zoomOut", "Zoom Out", "Ctrl+-", "Draw smaller", Needs::Document,
     [](Workbench& w) { canvasIn(w).zoomBy(0.8); }},
    {"view.actualSize", "Actual Size", "Ctrl+0", "Zoom to 100%", Needs::Document,
     [](Workbench& w) { canvasIn(w).zoomBy(1 / canvasIn(w).viewport().scale); }},
    {"view.fold", "-Fold All", "Ctrl+[", "Draw each stack, block and layer as one box", Needs::Document,
     [](Workbench& w) { foldEverything(documentIn(w), Folding::Folded); }},
    {"view.layers", "Show Layers", "Ctrl+\\", "Go back to the picture that the model opens with", Needs::Document,
     [](Workbench& w) { foldEverything(documentIn(w), Folding::Automatic); }},
    {"view.unfold", "Unfold All", "Ctrl+]", "Draw every op", Needs::Document,
     [](Workbench& w) { foldEverything(documentIn(w), Folding::Unfolded); }},
    {"view.enter", "Enter", "Return; Enter; I",
     "Unfold this layer or block, or show the function or body inside this op", Needs::Ops,
     [](Workbench& w) { enterSelection(documentIn(w)); }, nullptr,
     [](const Workbench& w) { return canEnterSelection(documentIn(w)); }},
    {"view.leave", "Leave", "U", "Fold the block around the selection, or go back to the graph around this one",
     Needs::Document, [](Workbench& w) { leaveSelection(documentIn(w)); }},
    {"view.pageOn", "Next Instance", "]", "Page the stack on", Needs::Document,
     [](Workbench& w) { turnPage(documentIn(w), *stackInView(documentIn(w)), 1); }, nullptr, hasPagedStack},
    {"view.pageBack", "Previous Instance", "[", "Page the stack back", Needs::Document,
     [](Workbench& w) { turnPage(documentIn(w), *stackInView(documentIn(w)), -1); }, nullptr, hasPagedStack},
    {"view.inset", "Draw Open", "Shift+O", "Draw this op's function or bodies within its box", Needs::OneOp,
     [](Workbench& w) { toggleInset(documentIn(w)); }, nullptr,
     [](const Workbench& w) {
         return hasScene(w) && !graphsInside(documentIn(w).model(), documentIn(w).onlySelected()->op).empty();
     },
     [](const Workbench& w) {
         const std::optional<Part> part = documentIn(w).onlySelected();
         return part && hasScene(w) && canvasIn(w).scene()->insets.contains(part->op);
     }},
    {"view.formulas", "-Formulas on Wires", "Shift+T",
     "Write sizes as formulas, or as numbers for the values under Symbols", Needs::Document,
     [](Workbench& w) {
         const bool shows = documentIn(w).perspective().showsFormulas.value_or(canvasIn(w).scene()->showsFormulas);
         documentIn(w).changePerspective([&](Perspective& next) { next.showsFormulas = !shows; });
     },
     nullptr, hasScene,
     [](const Workbench& w) {
         return documentIn(w).perspective().showsFormulas.value_or(hasScene(w) && canvasIn(w).scene()->showsFormulas);
     }},
    {"view.tensors", "Draw Tensors as Boxes", "T", "Give every tensor a box of its own between the ops",
     Needs::Document,
     [](Workbench& w) {
         documentIn(w).changePerspective([](Perspective& next) { next.drawsTensors = !next.drawsTensors; });
     },
     nullptr, nullptr, [](const Workbench& w) { return documentIn(w).perspective().drawsTensors; }},
    {"view.hideSides", "Hide Side Panels", "F4", "Leave the room of the palette and the inspector to the graph",
     Needs::Document, [](Workbench& w) { w.current()->setSidesHidden(!w.current()->areSidesHidden()); }, nullptr,
     nullptr, [](const Workbench& w) { return w.current()->areSidesHidden(); }},
    {"view.nextTab", "-Next Tab", "Ctrl+Tab", "Bring the next model to the front", Needs::Document,
     [](Workbench& w) { showNeighbouringTab(w, 1); }},
    {"view.previousTab", "Previous Tab", "Ctrl+Shift+Tab", "Bring the previous model to the front", Needs::Document,
     [](Workbench& w) { showNeighbouringTab(w, -1); }},
    themeAction<ThemeChoice::System>("view.systemTheme", "System Theme", "Be light or dark as the desktop is"),
    themeAction<ThemeChoice::Light>("view.lightTheme", "Light Theme", "Always be light"),
    themeAction<ThemeChoice::Dark>("view.darkTheme", "Dark Theme", "Always be dark"),
};

} // namespace

std::span<const Feature> allFeatures() {
    static const std::array kFeatures{Feature{.actions = {kFile, kView}},
                                      buildFeature(),
                                      scheduleFeature(),
                                      runFeature(),
                                      shrinkFeature(),
                                      trainFeature(),
                                      ipuFeature(),
                                      lessonsFeature()};
    return kFeatures;
}

} // namespace tensorloom::ui
