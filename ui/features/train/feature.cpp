// Gradients and training: the Train menu, and the record of the feature.

#include "ui/workbench/feature.h"

#include "engine/export/save.h"
#include "engine/graph/queries.h"
#include "engine/lessons/checks.h"
#include "engine/training/gathered_weights.h"
#include "ui/document/navigation.h"
#include "ui/features/train/data_panel.h"
#include "ui/features/train/training_fields.h"
#include "ui/features/train/training_panel.h"
#include "ui/kit/controls.h"
#include "ui/kit/dialogs.h"
#include "ui/workbench/workbench.h"

#include <QDir>
#include <QFileInfo>
#include <QRegularExpression>

namespace tensorloom::ui {
namespace {

TrainingPanel& panelOf(const Workbench& workbench) {
    return workbench.current()->panel<TrainingPanel>("Training");
}

TrainingPanel& shownPanel(const Workbench& workbench) {
    workbench.current()->showPanel("Training");
    return panelOf(workbench);
}

DataPanel& shownDataPanel(const Workbench& workbench) {
    workbench.current()->showPanel("Data");
    return workbench.current()->panel<DataPanel>("Data");
}

// It goes to the model in front, or else to a new one.
bool takeDataFile(Workbench& workbench, const QString& path) {
    static const QRegularExpression kData(R"((\.(csv|tsv|txt|md|npy|npz)|-ubyte)(\.gz)?$)",
                                          QRegularExpression::CaseInsensitiveOption);
    if (!path.contains(kData) && !QFileInfo(path).isDir())
        return false;
    if (!workbench.current())
        workbench.createModel();
    shownDataPanel(workbench).chosen().choose(QDir::cleanPath(QFileInfo(path).absoluteFilePath()).toStdString());
    return true;
}

bool isBackwardShown(const Workbench& workbench) {
    return workbench.current() && documentIn(workbench).perspective().backward != BackwardView::Hidden;
}

template <std::optional<bool> TensorAnnotations::* Mark>
bool hasMark(const Workbench& workbench) {
    const TensorId tensor = selectedTensor(workbench);
    return tensor && (annotationsOf(documentIn(workbench).model()[tensor]).*Mark).value_or(false);
}

void toggleLoss(Workbench& workbench) {
    const bool marks = !hasMark<&TensorAnnotations::isLoss>(workbench);
    if (documentIn(workbench).apply({"set_loss", selectedTensor(workbench), marks},
                                    marks ? "Mark as Loss" : "Unmark Loss") &&
        marks)
        showBackwardPass(documentIn(workbench), true);
}

void toggleStop(Workbench& workbench) {
    const bool stops = !hasMark<&TensorAnnotations::stopsGradient>(workbench);
    documentIn(workbench).apply({"set_stops_gradient", selectedTensor(workbench), stops},
                                stops ? "Stop Gradient" : "Let Gradient Pass");
}

// Freezes all where any is free.
void toggleFrozen(Workbench& workbench) {
    Document& document = documentIn(workbench);
    const Model& model = document.model();
    GatheredWeights weights;
    for (const Part& part : document.selection())
        if (part.kind == Part::Kind::Op)
            weights.addReadBy(model, part.op);
        else if (part.tensor)
            weights.add(model, part.tensor);
    const bool freezes = !weights.trained.empty();
    document.apply({"set_frozen", freezes ? weights.trained : weights.frozen, freezes},
                   freezes ? "Freeze" : "Unfreeze");
}

// A selected wire stands for the op that makes its tensor.
std::vector<OpId> selectedMakers(const Workbench& workbench) {
    const Document& document = documentIn(workbench);
    std::vector<OpId> ops;
    for (const Part& part : document.selection())
        if (const TensorId tensor = tensorOf(document.model(), part); tensor && document.model()[tensor].producer.op)
            ops.push_back(document.model()[tensor].producer.op);
    return ops;
}

bool isRecomputed(const Workbench& workbench) {
    const TensorId tensor = selectedTensor(workbench);
    const OpId op = tensor ? documentIn(workbench).model()[tensor].producer.op : OpId{};
    return op && annotationsOf(documentIn(workbench).model()[op]).recomputes == true;
}

void toggleRecomputed(Workbench& workbench) {
    markForRecomputing(documentIn(workbench), selectedMakers(workbench),
                       isRecomputed(workbench) ? std::nullopt : std::optional(true));
    workbench.current()->showPanel("Schedule");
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
void openStep(Workbench& workbench, bool hasOptimiser) {
    Document& document = documentIn(workbench);
    document.derive([&document, hasOptimiser](const Snapshot& model, const std::stop_token& stop) {
        const Snapshot step = orFail(stepOf(model, hasOptimiser, stop));
        ModelEdit edit(orFail(forgetPositions(step, step->mainGraph)));
        annotate(edit.changeModel(), [](ModelAnnotations& notes) {
            notes.lesson = nullptr;
            notes.view = nullptr;
            notes.runs.clear();
            notes.files.clear();
        });
        return [&document, hasOptimiser, opened = edit.finish()] {
            document.openDerived(opened, hasOptimiser ? " step" : " backward");
        };
    });
}

void askToExportStep(Workbench& workbench) {
    Document& document = documentIn(workbench);
    const auto answer = [&](const QString& label, bool hasOptimiser) {
        return Answer{label, [&document, view = workbench.current(), hasOptimiser] {
                          const QString name = document.suggestedPath(hasOptimiser ? "_step.onnx" : "_gradients.onnx");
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
        workbench.current(), "Export Training Step",
        "The file holds only standard ONNX ops. Its inputs are a batch, its targets and the weights. It gives the loss "
        "and either each parameter's gradient or, with the optimiser, the next weights and optimiser state.",
        {answer("Gradients Only", false), answer("With the Optimiser", true)});
}

constexpr Action kTrain[] = {
    {"train.train", "Train or Pause", "F6", "Train the model on its data set, or pause", Needs::Document,
     [](Workbench& w) { shownPanel(w).trainOrPause(); }, "train"},
    {"train.reset", "Reset Training", "", "Take back all that has been trained here", Needs::Document,
     [](Workbench& w) { shownPanel(w).run().reset(); }},
    {"train.file", "Choose Data File…", "", "Train on a table, a text, or a .npy, .npz or IDX file", Needs::Document,
     [](Workbench& w) { shownDataPanel(w).askForFile(); }},
    {"train.folder", "Choose Picture Folder…", "", "Train on a folder that has a folder of pictures for each class",
     Needs::Document, [](Workbench& w) { shownDataPanel(w).askForFolder(); }},
    {"train.network", "Take the Starting Network", "", "Make the model a small network that suits its data",
     Needs::Document, [](Workbench& w) { shownDataPanel(w).takeStartingNetwork(); }},
    {"train.fineTune", "Fine-tune the Last Layer", "", "Freeze the other layers, and fit the last to the data",
     Needs::Document, [](Workbench& w) { shownDataPanel(w).fineTune(); }},
    {"train.backward", "-Show Backward Pass", "Ctrl+Shift+B",
     "Show gradients on the wires, and their ops in the timeline", Needs::Document,
     [](Workbench& w) { showBackwardPass(documentIn(w), !isBackwardShown(w)); }, nullptr, nullptr, isBackwardShown},
    {"train.openBackward", "Open Backward Pass as Ops", "",
     "Draw the model with the ops of its gradients, in a tab of its own", Needs::Document,
     [](Workbench& w) { openStep(w, false); }},
    {"train.openStep", "Open Training Step as Ops", "", "The same, with the optimiser's ops", Needs::Document,
     [](Workbench& w) { openStep(w, true); }},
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

Feature trainFeature() {
    const auto reportAccuracy = [](const DocumentView& view, StudentWork& work) {
        if (const TrainingRun& run = view.panel<TrainingPanel>("Training").run();
            run.state() != TrainingRun::State::Running && run.progress().evaluation)
            work.accuracy = run.progress().evaluation->score.accuracy.value_or(0);
    };
    return {Workspace::Train,
            {kTrain},
            {{"Data", "What the data holds, and what is done with it", Panel::Place::Job, 3,
              [](DocumentView& view) -> QWidget* { return new DataPanel(view); }},
             {"Training", "The settings, the curves and the runs", Panel::Place::Job, 4,
              [](DocumentView& view) -> QWidget* { return new TrainingPanel(view); }}},
            describeGradientsOf,
            describeGradientOf,
            reportAccuracy,
            takeDataFile};
}

} // namespace tensorloom::ui
