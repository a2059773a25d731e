#include "ui/features/train/training_panel.h"

#include "ui/document/debugger.h"
#include "ui/document/navigation.h"
#include "ui/features/train/result_views.h"
#include "ui/features/train/training_fields.h"
#include "ui/kit/dialogs.h"
#include "ui/kit/elided_label.h"
#include "ui/kit/layouts.h"
#include "ui/workbench/sheet.h"

#include <QComboBox>
#include <QFileInfo>
#include <QTabWidget>

namespace tensorloom::ui {
namespace {

using State = TrainingRun::State;

enum ResultPage { Boundary, Confusion, Mistakes, Sketch };

std::string summaryOf(const Score& score) {
    return score.accuracy ? text("{:.1f}% right", 100 * *score.accuracy) : text("loss {:.4g}", score.loss);
}

} // namespace

TrainingPanel::TrainingPanel(DocumentView& view)
    : m_view(view), m_document(view.document()), m_run(m_document), m_settings(new Form),
      m_advice(makeParagraph("Training advice", "hint")) {
    m_settings->setAccessibleName("Training settings");
    m_settings->setFixedWidth(268);
    m_advice->setIndent(12);
    m_accuracy = makeCurves(m_run, false);
    QLayout* curves = rowLayout({{makeCurves(m_run, true), 1}, {m_accuracy, 1}}, {.spacing = 0});
    QLayout* body = rowLayout({m_settings, {columnLayout({{curves, 1}, {makeResults(), 1}}), 1}}, {.spacing = 0});
    setLayout(columnLayout({makeHeader(), m_advice, {body, 1}}, {.margins = kNoMargins, .spacing = 0}));
    connect(&m_run, &TrainingRun::changed, this, &TrainingPanel::refresh);
    connect(&m_document, &Document::modelChanged, this, &TrainingPanel::refreshSetup);
    refresh();
}

QLayout* TrainingPanel::makeHeader() {
    m_data = makeChoice("Data set", "The examples to train on");
    m_data->setPlaceholderText("Choose data…");
    m_data->setSizeAdjustPolicy(QComboBox::AdjustToMinimumContentsLengthWithIcon);
    m_data->setMinimumContentsLength(13);
    connect(m_data, &QComboBox::activated, this, &TrainingPanel::chooseDataAt);
    m_status = new ElidedLabel("Training status");
    m_replay = makeQuietButton("Load Failing Batch",
                               "Make that batch the model's input, to step through it from the last good weights",
                               [this] { replayFailingBatch(); });
    m_showsSettings = makeToggle("Settings", "Show the rate, the optimiser and the rest", [this] { refresh(); });
    m_showsSettings->setChecked(true);
    m_reset = makeQuietButton("Reset", "Take back all that has been trained here", [this] { m_run.reset(); });
    m_train = makeButton("Train or pause", "Train, pause or go on (F6)", [this] { trainOrPause(); }, "primary");
    m_train->setMinimumWidth(84);
    return rowLayout({m_data, BoxItem::gap(8), {m_status, 1}, m_replay, m_showsSettings, m_reset, m_train},
                     {.margins = {16, 8, 10, 4}, .spacing = 4});
}

QTabWidget* TrainingPanel::makeResults() {
    m_results = new QTabWidget;
    m_results->setAccessibleName("What the model has learned");
    m_results->setUsesScrollButtons(false);
    const auto add = [&](QWidget* page, const QString& title, const QString& tip) {
        m_results->setTabToolTip(m_results->addTab(page, title), tip);
    };
    add(makeBoundaryView(m_run), "Boundary", "What the model predicts all over the plane");
    add(makeConfusionView(m_run), "Confusion", "Which classes it takes for which");
    add(makeMistakesView(m_run), "Mistakes", "The examples that it gets wrong");
    add(makeSketchPad(m_run), "Draw", "Try it on a picture of your own");
    return m_results;
}

void TrainingPanel::trainOrPause() {
    if (m_run.state() == State::Running)
        return m_run.pause();
    if (trainingSetupOf(m_document.model()).data.name.empty())
        m_data->setFocus();
    m_run.start();
}

void TrainingPanel::askForFile() {
    askForFileToOpen(this, "Choose Data File", "Data (*.csv *.tsv *.txt *.npy *.npz *-ubyte *.gz)",
                     [this](const QString& path) { m_run.chooseData({path.toStdString()}); });
}

void TrainingPanel::askForFolder() {
    ui::askForFolder(this, "Choose Picture Folder",
                     [this](const QString& path) { m_run.chooseData({path.toStdString()}); });
}

void TrainingPanel::chooseDataAt(int index) {
    const QString name = m_data->itemData(index).toString();
    const bool isLast = index == m_data->count() - 1;
    refreshSetup();
    if (!name.isEmpty())
        m_run.chooseData({name.toStdString()});
    else if (isLast)
        askForFolder();
    else
        askForFile();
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
    describeTrainingSetup(sheet, m_run.data() ? m_run.data()->heldOut : 0);
    m_settings->setFields({}, std::move(sheet.fields));

    const QString chosen = qs(trainingSetupOf(m_document.model()).data.name);
    m_data->clear();
    const auto add = [&](const QString& title, const QString& name, const QString& tip) {
        m_data->addItem(title, name);
        m_data->setItemData(m_data->count() - 1, plainTip(tip), Qt::ToolTipRole);
    };
    for (const BuiltInData& data : builtInData())
        add(qs(data.name), qs(data.name), qs(data.summary));
    if (!chosen.isEmpty() && m_data->findData(chosen) < 0)
        add(QFileInfo(chosen).fileName(), chosen, chosen);
    add("File…", {}, "A CSV, .npy, .npz or IDX file");
    add("Picture folder…", {}, "A folder that has a folder of pictures for each class");
    m_data->setCurrentIndex(chosen.isEmpty() ? -1 : m_data->findData(chosen));
    refresh();
}

QString TrainingPanel::status() const {
    const TrainingProgress& progress = m_run.progress();
    const TrainingSetup setup = trainingSetupOf(m_document.model());
    if (!progress.task || m_run.state() == State::Idle)
        return m_run.isBusy()            ? "Preparing…"
               : setup.data.name.empty() ? "Choose a data set, then press Train."
               : m_run.hasDataOf(setup)  ? qs(describe(*m_run.data()))
                                         : "Press Train.";
    constexpr const char* kStates[] = {"", "Training", "Paused", "Finished", "Diverged"};
    std::string words =
        text("{}  ·  epoch {} of {}", kStates[std::to_underlying(m_run.state())],
             withSeparators(static_cast<int64_t>(std::ceil(progress.epochsDone))), withSeparators(setup.epochs));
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
    setTextOrHide(m_advice, qs(progress.task  ? joined(progress.task->warnings, " ")
                               : m_run.data() ? m_run.data()->reading
                                              : ""));

    const bool hasClasses = progress.task && !progress.task->classNames.empty();
    const bool hasPictures = hasClasses && isPicture(*progress.task->inputType.shape());
    const bool hasBoundary = progress.boundary.has_value();
    m_accuracy->setVisible(hasClasses);
    const bool isBoundaryNew = hasBoundary && !m_results->isTabVisible(Boundary);
    for (const auto& [page, isShown] :
         {std::pair{Confusion, hasClasses}, {Mistakes, hasClasses}, {Sketch, hasPictures}, {Boundary, hasBoundary}})
        if (m_results->isTabVisible(page) != isShown)
            m_results->setTabVisible(page, isShown);
    if (isBoundaryNew || !m_results->isTabVisible(m_results->currentIndex()))
        m_results->setCurrentIndex(hasBoundary ? Boundary : Confusion);
    m_results->setVisible(hasClasses || hasBoundary);
}

} // namespace tensorloom::ui
