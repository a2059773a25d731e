#include "ui/features/train/training_panel.h"

#include "engine/training/picture_data.h"
#include "engine/training/runs.h"
#include "ui/document/debugger.h"
#include "ui/document/navigation.h"
#include "ui/features/train/data_panel.h"
#include "ui/features/train/result_views.h"
#include "ui/features/train/training_fields.h"
#include "ui/kit/dialogs.h"
#include "ui/kit/elided_label.h"
#include "ui/kit/layouts.h"
#include "ui/workbench/sheet.h"

#include <QFileInfo>
#include <QTabWidget>

namespace tensorloom::ui {
namespace {

using State = TrainingRun::State;

enum ResultPage {
    RunsPage,
    Boundary,
    Confusion,
    Mistakes,
    Predictions,
    Reconstructions,
    GradientsPage,
    Sketch,
    RowPage
};

std::string summaryOf(const Score& score) {
    return score.accuracy ? text("{:.1f}% right", 100 * *score.accuracy) : text("loss {:.4g}", score.loss);
}

} // namespace

TrainingPanel::TrainingPanel(DocumentView& view)
    : m_view(view), m_document(view.document()), m_data(view.panel<DataPanel>("Data").chosen()),
      m_run(m_document, m_data), m_settings(new Form), m_notes(makeParagraph("Training notes", "hint")) {
    m_settings->setAccessibleName("Training settings");
    m_settings->setFixedWidth(268);
    m_notes->setIndent(12);
    m_accuracy = makeCurves(m_run, false);
    m_samples = makeSamplesView(m_run);
    QLayout* curves =
        rowLayout({m_settings, {makeCurves(m_run, true), 1}, {m_accuracy, 1}, {m_samples, 1}}, {.spacing = 0});
    setLayout(columnLayout({makeHeader(), m_notes, {curves, 1}, {makeResults(), 1}, makeAdvice()},
                           {.margins = kNoMargins, .spacing = 0}));
    connect(&m_run, &TrainingRun::changed, this, &TrainingPanel::refresh);
    connect(&m_document, &Document::modelChanged, this, &TrainingPanel::refreshSetup, Qt::QueuedConnection);
    refresh();
}

QLayout* TrainingPanel::makeHeader() {
    m_status = new ElidedLabel("Training status");
    m_replay = makeQuietButton("Load Failing Batch",
                               "Make that batch the model's input, to step through it from the last good weights",
                               [this] { replayFailingBatch(); });
    m_showsSettings = makeToggle("Settings", "Show the rate, the optimiser and the rest", [this] { refresh(); });
    m_showsSettings->setChecked(true);
    m_reset = makeQuietButton("Reset", "Take back all that has been trained here", [this] { m_run.reset(); });
    m_train = makeButton("Train or pause", "Train, pause or go on (F6)", [this] { trainOrPause(); }, "primary");
    m_train->setMinimumWidth(84);
    return rowLayout({{m_status, 1}, m_replay, m_showsSettings, m_reset, m_train},
                     {.margins = {16, 8, 10, 4}, .spacing = 4});
}

QTabWidget* TrainingPanel::makeResults() {
    m_results = new QTabWidget;
    m_results->setAccessibleName("What the model has learned");
    m_results->setUsesScrollButtons(false);
    const auto add = [&](QWidget* page, const QString& title, const QString& tip) {
        m_results->setTabToolTip(m_results->addTab(page, title), tip);
    };
    add(makeRunsList(m_run, m_document), "Runs", "Compare the runs, and go back to any");
    add(makeBoundaryView(m_run), "Boundary", "What the model predicts all over the plane");
    add(makeConfusionView(m_run), "Confusion", "Which classes it takes for which");
    add(makeMistakesView(m_run), "Mistakes", "The examples that it gets wrong");
    add(makePredictionsView(m_run), "Predictions", "Its numbers against the actual ones");
    add(makeReconstructionsView(m_run), "Reconstructions", "What it gives back of some pictures");
    add(makeGradientsView(m_run), "Gradients", "How much gradient reaches each layer");
    add(makeSketchPad(m_run), "Draw", "Try it on a picture of your own");
    add(makeRowTrial(m_run), "Try It", "Type a new row, and see the prediction");
    m_results->setSizePolicy(QSizePolicy::Expanding, QSizePolicy::Ignored);
    return m_results;
}

QWidget* TrainingPanel::makeAdvice() {
    m_finding = makeParagraph("Finding", "strong");
    m_remedy = makeParagraph("Remedy", "muted");
    m_advice = new QFrame;
    m_advice->setObjectName("advice");
    m_advice->setLayout(columnLayout({m_finding, m_remedy}, {.margins = {14, 8, 14, 8}, .spacing = 2}));
    return m_advice;
}

void TrainingPanel::trainOrPause() {
    if (m_run.state() == State::Running)
        return m_run.pause();
    if (trainingSetupOf(m_document.model()).data.name.empty())
        m_view.showPanel("Data");
    m_run.start();
}

// Where Dropout or BatchNormalization make the step differ from the drawn model, a copy in training mode replays it.
void TrainingPanel::replayFailingBatch() {
    const Result<Snapshot> trained = inTrainingMode(m_document.snapshot());
    if (!trained)
        return m_document.refuse(trained.error());
    const auto replay = [&failure = *m_run.progress().divergence,
                         loss = m_run.progress().task->loss](Document& document) {
        for (const auto& [input, value] : failure.batch)
            document.runner().setInput(input, value);
        Debugger& debugger = document.debugger();
        debugger.replay({failure.targets, loss}, failure.seed);
        debugger.change([](Debugger::Settings& next) { next.halts.atNonFinite = true; });
        showBackwardPass(document, true);
        debugger.stop();
        debugger.move(debug::Move::Continue);
        emit document.announced(
            "The failing batch is now the model's input, and the weights are the last good ones. If all "
            "stays finite, the batch is not at fault: the updates were too large.",
            false);
    };
    if (*trained == m_document.snapshot())
        replay(m_document);
    else
        m_document.openDerived(*trained, " in training mode", replay);
}

void TrainingPanel::showEvent(QShowEvent*) {
    refreshSetup();
}

void TrainingPanel::refreshSetup() {
    if (!isVisible())
        return;
    Sheet sheet(m_view);
    describeTrainingSetup(sheet, m_data.data() ? m_data.data()->heldOut : 0);
    m_settings->setFields({}, std::move(sheet.fields));
    m_run.review();
    refresh();
}

QString TrainingPanel::status() const {
    const TrainingProgress& progress = m_run.progress();
    const TrainingSetup setup = trainingSetupOf(m_document.model());
    if (!progress.task || (m_run.state() == State::Idle && !progress.evaluation))
        return m_run.isBusy()            ? "Preparing…"
               : setup.data.name.empty() ? "Choose a data set on the Data page, then press Train."
               : m_data.data()           ? qs(describe(*m_data.data()))
                                         : "Press Train.";
    constexpr const char* kStates[] = {"", "Training", "Paused", "Finished", "Diverged"};
    std::string words =
        m_run.state() == State::Idle
            ? text("Run {}", progress.record.number)
            : text("{}  ·  epoch {} of {}",
                   progress.hasRunOutOfPatience ? "Stopped early" : kStates[std::to_underlying(m_run.state())],
                   withSeparators(static_cast<int64_t>(std::ceil(progress.record.epochsDone))),
                   withSeparators(setup.epochs));
    if (progress.evaluation)
        words += text("  ·  {} on {}", summaryOf(progress.evaluation->score),
                      progress.task->heldOut.empty() ? "the training examples"
                                                     : counted(std::ssize(progress.task->heldOut), "held-out example"));
    return qs(words);
}

void TrainingPanel::refresh() {
    const TrainingProgress& progress = m_run.progress();
    const State state = m_run.state();
    setTextAndTip(m_status, status());
    m_train->setText(state == State::Running ? "Pause" : state == State::Paused ? "Resume" : "Train");
    m_reset->setEnabled(m_run.canReset());
    m_replay->setVisible(state == State::Diverged);
    m_settings->setVisible(m_showsSettings->isChecked());
    setTextOrHide(m_notes, qs(progress.task ? joined(progress.task->warnings, " ") : ""));
    const std::optional<Advice> advice = adviceOn(progress.record);
    m_advice->setVisible(advice.has_value());
    if (advice) {
        setRole(m_advice, advice->isWarning ? "warning" : "");
        m_finding->setText(qs(advice->finding));
        m_remedy->setText(qs(advice->remedy));
    }
    if (progress.task || !m_run.isBusy())
        refreshResults();
}

void TrainingPanel::refreshResults() {
    const Task* task = m_run.progress().task.get();
    const bool isOfText = task && task->predictsTokens;
    const bool hasClasses = task && !task->classNames.empty() && !isOfText;
    const bool hasPictures = task && isPicture(*task->inputType.shape());
    const bool hasNumbers = task && task->classNames.empty() && task->loss != TrainingSetup::Loss::Automatic;
    const bool hasBoundary = m_run.progress().boundary.has_value() ||
                             (task && task->inputType.shape() == Shape{2} && m_results->isTabVisible(Boundary));
    m_accuracy->setVisible(hasClasses || (!task && !m_run.progress().record.trainingAccuracy.empty()));
    m_samples->setVisible(isOfText);
    const bool isBoundaryNew = hasBoundary && !m_results->isTabVisible(Boundary);
    const bool givesPictures = hasPictures && task->reconstructs;
    for (const auto& [page, isShown] :
         {std::pair{Confusion, hasClasses},
          {Mistakes, hasClasses},
          {Sketch, hasClasses && hasPictures},
          {Boundary, hasBoundary},
          {Predictions, hasNumbers && !givesPictures},
          {Reconstructions, givesPictures},
          {RowPage, (hasClasses || hasNumbers) && !task->inputNames.empty() && !task->reconstructs}})
        if (m_results->isTabVisible(page) != isShown)
            m_results->setTabVisible(page, isShown);
    if (isBoundaryNew || !m_results->isTabVisible(m_results->currentIndex()))
        m_results->setCurrentIndex(hasBoundary ? Boundary : RunsPage);
}

} // namespace tensorloom::ui
