// The Train menu.

#include "ui/training/training_commands.h"

#include "engine/export/save.h"
#include "engine/graph/queries.h"
#include "engine/training/setup_edits.h"
#include "ui/commands/tables.h"
#include "ui/dialogs/dialogs.h"
#include "ui/schedule/schedule_panel.h"
#include "ui/training/training_panel.h"
#include "ui/widgets/controls.h"
#include "ui/window/workspace.h"

#include <QDir>
#include <QFileInfo>

namespace tensorloom::ui {
namespace {

using Needs = Command::Needs;

TrainingPanel& panelOf(const Workspace& workspace) {
    return *workspace.current()->findChild<TrainingPanel*>();
}

TrainingPanel& shownPanel(const Workspace& workspace) {
    workspace.current()->showPanel(&panelOf(workspace));
    return panelOf(workspace);
}

bool isBackwardShown(const Workspace& workspace) {
    return workspace.current() && documentIn(workspace).perspective().backward != BackwardView::Hidden;
}

TensorId selectedTensor(const Workspace& workspace) {
    const std::optional<Part> part = workspace.current() ? documentIn(workspace).onlySelected() : std::nullopt;
    return part ? tensorOf(documentIn(workspace).model(), *part) : TensorId{};
}

template <std::optional<bool> TensorAnnotations::* Mark>
bool hasMark(const Workspace& workspace) {
    const TensorId tensor = selectedTensor(workspace);
    return tensor && (annotationsOf(documentIn(workspace).model()[tensor]).*Mark).value_or(false);
}

void toggleLoss(Workspace& workspace) {
    const bool marks = !hasMark<&TensorAnnotations::isLoss>(workspace);
    const auto mark = [&](const Snapshot& model) { return markLoss(model, selectedTensor(workspace), marks); };
    if (documentIn(workspace).applyToLooks(marks ? "Mark as Loss" : "Unmark Loss", mark) && marks)
        showBackwardPass(documentIn(workspace), true);
}

void toggleStop(Workspace& workspace) {
    const bool stops = !hasMark<&TensorAnnotations::stopsGradient>(workspace);
    documentIn(workspace).applyToLooks(stops ? "Stop Gradient" : "Let Gradient Pass", [&](const Snapshot& model) {
        return setStopsGradient(model, selectedTensor(workspace), stops);
    });
}

// Freezes all where any is free.
void toggleFrozen(Workspace& workspace) {
    Document& document = documentIn(workspace);
    const Model& model = document.model();
    std::vector<TensorId> tensors;
    for (const Part& part : document.selection())
        tensors.append_range(part.kind == Part::Kind::Op ? readsOf(model, part.op) : std::vector{part.tensor});
    std::erase(tensors, TensorId{});
    const bool freezes = std::ranges::any_of(tensors, [&](TensorId tensor) { return isParameter(model, tensor); });
    document.applyToLooks(freezes ? "Freeze" : "Unfreeze",
                          [&](const Snapshot& edited) { return setFrozen(edited, tensors, freezes); });
}

// A selected wire stands for the op that makes its tensor.
std::vector<OpId> selectedMakers(const Workspace& workspace) {
    const Document& document = documentIn(workspace);
    std::vector<OpId> ops;
    for (const Part& part : document.selection())
        if (const TensorId tensor = tensorOf(document.model(), part); tensor && document.model()[tensor].producer.op)
            ops.push_back(document.model()[tensor].producer.op);
    return ops;
}

bool isRecomputed(const Workspace& workspace) {
    const TensorId tensor = selectedTensor(workspace);
    const OpId op = tensor ? documentIn(workspace).model()[tensor].producer.op : OpId{};
    return op && annotationsOf(documentIn(workspace).model()[op]).recomputes == true;
}

void toggleRecomputed(Workspace& workspace) {
    markForRecomputing(documentIn(workspace), selectedMakers(workspace),
                       isRecomputed(workspace) ? std::nullopt : std::optional(true));
    workspace.current()->schedulePanel().bringForward();
}

Result<Snapshot> stepOf(const Snapshot& model, bool hasOptimiser, const std::stop_token& stop = {}) {
    const bool isOfAll = !hasOptimiser && parametersOf(*model).empty();
    return makeTrainingStep(model, {.hasOptimiser = hasOptimiser, .isOfAll = isOfAll, .stop = stop})
        .transform([&](const TrainingStep& step) {
            ModelEdit edit(forExport(step));
            for (const Declaration& input : isOfAll ? fedInputs(*model) : std::vector<Declaration>())
                if (step.gradients.of.contains(input.tensor))
                    addGradientOutput(edit, input.tensor, step.gradients.of.at(input.tensor));
            return edit.finish();
        });
}

// The step is an ordinary document, which can be run, outlined, exported and differentiated like any other.
void openStep(Workspace& workspace, bool hasOptimiser) {
    Document& document = documentIn(workspace);
    const QString title = QFileInfo(document.title()).completeBaseName() + (hasOptimiser ? " step" : " backward");
    const auto make = [hasOptimiser](const Snapshot& model, const std::stop_token& stop) {
        return stepOf(model, hasOptimiser, stop).and_then([](const Snapshot& step) {
            return edited(orFail(forgetPositions(step, step->mainGraph)), [](ModelEdit& edit) {
                annotate(edit.changeModel(), [](ModelAnnotations& notes) {
                    notes.lesson = nullptr;
                    notes.view = nullptr;
                });
            });
        });
    };
    document.applySlowly("Backward Pass", make,
                         [&workspace, title](const Snapshot& step, const std::function<void()>&) {
                             workspace.add(std::make_unique<Document>(step, title));
                         });
}

void askToExportStep(Workspace& workspace) {
    Document& document = documentIn(workspace);
    const auto answer = [&](const QString& label, bool hasOptimiser) {
        return Answer{label, [&document, view = workspace.current(), hasOptimiser] {
                          const QString name = QFileInfo(document.title()).completeBaseName() +
                                               (hasOptimiser ? "_step.onnx" : "_gradients.onnx");
                          askForFileToWrite(
                              view, "Export Training Step", name, "ONNX models (*.onnx)",
                              [&document, hasOptimiser](const QString& path) {
                                  document.writeAside(path, [model = document.shown(), hasOptimiser, path] {
                                      return attempt([&] {
                                          orFail(exportModel(orFail(stepOf(model, hasOptimiser)), path.toStdString()));
                                      });
                                  });
                              });
                      }};
    };
    askToChoose(
        workspace.current(), "Export Training Step",
        "The file holds only standard ONNX ops. Its inputs are a batch, its targets and the weights. It gives the loss "
        "and either each parameter's gradient or, with the optimiser, the next weights and optimiser state.",
        {answer("Gradients Only", false), answer("With the Optimiser", true)});
}

constexpr Command kTrain[] = {
    {"train.train", "Train or Pause", "F6", "Train the model on its data set, or pause", Needs::Document,
     [](Workspace& w) { shownPanel(w).trainOrPause(); }, "train"},
    {"train.reset", "Reset Training", "", "Take back all that has been trained here", Needs::Document,
     [](Workspace& w) { shownPanel(w).run().reset(); }},
    {"train.file", "Choose Data File…", "", "Train on a CSV, .npy, .npz or IDX file", Needs::Document,
     [](Workspace& w) { shownPanel(w).askForFile(); }},
    {"train.folder", "Choose Picture Folder…", "", "Train on a folder that has a folder of pictures for each class",
     Needs::Document, [](Workspace& w) { shownPanel(w).askForFolder(); }},
    {"train.backward", "-Show Backward Pass", "Ctrl+Shift+B",
     "Show gradients on the wires, and their ops in the timeline", Needs::Document,
     [](Workspace& w) { showBackwardPass(documentIn(w), !isBackwardShown(w)); }, nullptr, nullptr, isBackwardShown},
    {"train.openBackward", "Open Backward Pass as Ops", "",
     "Draw the model with the ops of its gradients, in a tab of its own", Needs::Document,
     [](Workspace& w) { openStep(w, false); }},
    {"train.openStep", "Open Training Step as Ops", "", "The same, with the optimiser's ops", Needs::Document,
     [](Workspace& w) { openStep(w, true); }},
    {"train.export", "Export Training Step…", "", "Write the step as standard ONNX, with or without the optimiser",
     Needs::Document, askToExportStep},
    {"train.loss", "-Mark as Loss", "", "Start the backward pass at this tensor; several losses add up",
     Needs::OneTensor, toggleLoss, nullptr, nullptr, hasMark<&TensorAnnotations::isLoss>},
    {"train.stop", "Stop Gradient", "", "Let no gradient through this tensor", Needs::OneTensor, toggleStop, nullptr,
     nullptr, hasMark<&TensorAnnotations::stopsGradient>},
    {"train.freeze", "Freeze or Unfreeze Weights", "", "Training leaves frozen weights as they are", Needs::Selection,
     toggleFrozen},
    {"train.recompute", "Recompute for the Backward Pass", "",
     "Save the memory of these results by computing them again", Needs::Selection, toggleRecomputed, nullptr, nullptr,
     isRecomputed},
};

} // namespace

void showBackwardPass(Document& document, bool isShown) {
    document.changePerspective(
        [&](Perspective& next) { next.backward = isShown ? BackwardView::OnWires : BackwardView::Hidden; });
}

void markForRecomputing(Document& document, std::span<const OpId> ops, std::optional<bool> recomputes) {
    if (ops.empty())
        return document.refuse({.message = "Only what an op makes can be recomputed."});
    document.applyToLooks("Recompute", [&](const Snapshot& model) { return markRecomputed(model, ops, recomputes); });
    if (recomputes == true)
        showBackwardPass(document, true);
}

std::span<const Command> trainingCommands() {
    return kTrain;
}

} // namespace tensorloom::ui
