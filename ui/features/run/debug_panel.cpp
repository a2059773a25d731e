#include "ui/features/run/debug_panel.h"

#include "engine/graph/queries.h"
#include "ui/document/debugger.h"
#include "ui/document/document.h"
#include "ui/document/navigation.h"
#include "ui/features/run/error_plot.h"
#include "ui/features/run/input_files.h"
#include "ui/kit/controls.h"
#include "ui/kit/elided_label.h"
#include "ui/kit/layouts.h"
#include "ui/kit/tensor_view.h"

#include <QComboBox>
#include <QLineEdit>
#include <QScrollArea>
#include <QSlider>

namespace tensorloom::ui {
namespace {

using debug::Move;
using debug::numberText;
using debug::Probe;
using Settings = Debugger::Settings;

QLabel* makeSelectableParagraph(const QString& name, const char* role) {
    QLabel* label = makeParagraph(name, role);
    label->setMinimumWidth(1);
    label->setTextInteractionFlags(Qt::TextSelectableByMouse);
    label->setFocusPolicy(Qt::NoFocus);
    return label;
}

QWidget* makeButtonBar(std::initializer_list<BoxItem> items) {
    QBoxLayout* row = rowLayout(items, {.margins = kNoMargins, .spacing = 4});
    row->addStretch();
    return widgetWith(row);
}

std::string placeText(const Debugger& debugger) {
    const debug::DebugRun& run = *debugger.run();
    const int position = debugger.position();
    const int steps = run.forward.size();
    std::vector<std::string> parts;
    if (position > steps)
        parts.push_back(text("backward step {} of {}", position - steps, run.end() - steps));
    else
        parts.push_back(text("step {} of {}", withSeparators(position), withSeparators(steps)));
    const auto hasRunAgain = [&](const debug::Recording::Step& step) {
        return !step.wasReused && graphsInside(run.model(), step.op).empty();
    };
    if (const int64_t fresh = std::ranges::count_if(run.forward.steps, hasRunAgain);
        fresh > 0 && std::ranges::any_of(run.forward.steps, &debug::Recording::Step::wasReused))
        parts.push_back(counted(fresh, "op") + " ran again");
    return joined(parts, " · ");
}

std::string problemText(const Debugger& debugger) {
    const debug::DebugRun& run = *debugger.run();
    if (const std::optional<Probe> spoiled = debugger.spoiled())
        return debug::explainSpoiling(run, debugger.position(), *spoiled);
    if (debugger.position() < run.end())
        return {};
    return run.forward.problem   ? "The run goes no further. " + run.forward.problem->text()
           : run.backwardProblem ? "There is no backward pass. " + run.backwardProblem->text()
                                 : "";
}

} // namespace

DebugPanel::DebugPanel(Document& document)
    : m_document(document), m_debugger(document.debugger()), m_errors(makeErrorPlot(m_debugger)),
      m_chooser(makeChoice("Tensor", "A value or gradient of the selection, or a watched one")),
      m_view(new TensorView(m_chooser)) {
    m_chooser->setSizeAdjustPolicy(QComboBox::AdjustToMinimumContentsLengthWithIcon);
    m_chooser->setMinimumContentsLength(8);
    QLayout* body = columnLayout({{makeStory(), 1}, {m_view, 1}}, {.spacing = 12});
    setLayout(columnLayout({makeHeader(), m_errors, {body, 1}}, {.margins = {16, 2, 12, 4}, .spacing = 4}));

    connect(m_chooser, &QComboBox::activated, this, &DebugPanel::showTensor);
    connect(m_view, &TensorView::labelsWanted, this, [this](int64_t classes) {
        if (const std::optional<Probe> probe = shownProbe())
            askForLabels(this, m_document, probe->tensor, classes);
    });
    connect(&m_debugger, &Debugger::changed, this, &DebugPanel::refresh);
    connect(&m_debugger, &Debugger::attentionWanted, this,
            [this](TensorId tensor) { listTensors(tensor ? Probe{tensor} : probeOfStep()); });
    connect(&document, &Document::selectionChanged, this, [this] {
        const std::optional<Probe> shown = shownProbe();
        const TensorId tensor = selectedTensor(m_document);
        if (isVisible())
            listTensors(tensor && !(shown && shown->tensor == tensor) ? Probe{tensor} : shown);
    });
    connect(&document.analysis(), &Analysis::backwardChanged, this, &DebugPanel::refresh);
}

QLayout* DebugPanel::makeHeader() {
    const auto mover = [this](const QString& label, const QString& tip, Move move) {
        return makeQuietButton(label, tip, [this, move] { m_debugger.move(move); });
    };
    m_end = makeQuietButton("End", "Stop debugging (Shift+F5)", [this] { m_debugger.stop(); });
    m_slider = new QSlider(Qt::Horizontal);
    nameControl(m_slider, "Position", "Drag to any step of the run");
    m_slider->setFocusPolicy(Qt::TabFocus);
    m_slider->setMinimumWidth(40);
    connect(m_slider, &QSlider::valueChanged, &m_debugger, &Debugger::goTo);
    m_place = new ElidedLabel("Place in the run");
    m_place->setFont(textFont(11));
    m_stopsAtNonFinite = makeToggle("Stop at NaN", "Halt where a NaN or an infinity first appears", [this] {
        m_debugger.change([](Settings& next) { next.halts.atNonFinite = !next.halts.atNonFinite; });
    });
    m_showsBackward = makeToggle("Backward", "Go on through the backward pass, with gradients on the wires",
                                 [this] { showBackwardPass(m_document, m_showsBackward->isChecked()); });
    m_hidesAnswers = makeToggle("Guess", "Hide each step's answer until the next press", [this] {
        m_debugger.change([](Settings& next) { next.hidesAnswers = !next.hidesAnswers; });
    });
    QLayout* moves = rowLayout({mover("Back", "Take back one step (Shift+F10)", Move::Back),
                                mover("Step", "Run the next op; a call or a loop runs whole (F10)", Move::Over),
                                mover("Into", "Run the next op, inside a call or a loop too (F11)", Move::Into),
                                mover("Out", "Finish this call or loop (Shift+F11)", Move::Out),
                                mover("Continue", "Run to the next breakpoint, or to the end (F5)", Move::Continue),
                                m_end, BoxItem::spring(1), m_stopsAtNonFinite, m_showsBackward, m_hidesAnswers},
                               {.spacing = 2});
    return columnLayout({moves, m_slider, m_place}, {.spacing = 2});
}

QWidget* DebugPanel::makeStory() {
    m_title = makeSelectableParagraph("Current op", "strong");
    m_problem = makeSelectableParagraph("Why it stopped", "problem");
    m_formulas = makeSelectableParagraph("Formulas", "equations");
    m_notes = makeSelectableParagraph("Notes", "muted");
    m_remedies = makeButtonBar(
        {makeQuietButton("Excuse", "It is meant, as in a mask: do not halt for this tensor",
                         [this] {
                             const TensorId tensor = m_debugger.spoiled()->tensor;
                             m_debugger.change([&](Settings& next) { next.halts.excuse(*m_debugger.run(), tensor); });
                         }),
         makeQuietButton(
             "Magnitudes", "Colour each wire by its largest magnitude, or stop doing so",
             [this] { m_debugger.change([](Settings& next) { next.coloursByMagnitude = !next.coloursByMagnitude; }); }),
         makeQuietButton("Float32 Twin", "Plot each step's error against a float32 twin, or stop doing so",
                         [this] { m_debugger.toggleFloat32Twin(); })});
    m_experiments = makeExperiments();

    QWidget* page = widgetWith(columnLayout({m_title, m_problem, m_formulas, m_notes, BoxItem::spring()},
                                            {.margins = {0, 2, 4, 0}, .spacing = 5}));
    auto* scroller = new QScrollArea;
    scrollVertically(scroller, page);
    scroller->setFocusPolicy(Qt::TabFocus);
    return widgetWith(columnLayout({{scroller, 1}, m_remedies, m_experiments}, {.margins = kNoMargins, .spacing = 2}));
}

QWidget* DebugPanel::makeExperiments() {
    m_rate = makeLineEdit("rate", "The learning rate, which training uses too", {}, "code");
    m_rate->setFixedWidth(64);
    connect(m_rate, &QLineEdit::editingFinished, this, [this] {
        if (!m_rate->isModified())
            return;
        m_rate->setModified(false);
        m_document.apply({"set_training", oneField("rate", m_rate->text().toStdString())}, "Set Learning Rate");
        refresh();
    });
    m_reset = makeQuietButton("Reset", "Take back these updates", [this] { m_debugger.resetWeights(); });
    return makeButtonBar(
        {makeQuietButton("Nudge", "Move the element on show a little, and compare the loss's change with its gradient",
                         [this] { nudgeShownElement(); }),
         makeQuietButton("Update", "Move each parameter against its gradient, once, at this rate",
                         [this] {
                             emit m_rate->editingFinished();
                             m_debugger.updateWeights();
                         }),
         makeLabel("at rate", "muted"), m_rate, m_reset});
}

void DebugPanel::nudgeShownElement() {
    if (const std::optional<Probe> probe = shownProbe())
        m_debugger.nudge(probe->tensor, m_view->currentElement());
    else
        m_document.refuse({.message = "Select the weights, the input or the wire to nudge."});
}

void DebugPanel::showEvent(QShowEvent*) {
    refresh();
}

void DebugPanel::refresh() {
    if (!isVisible())
        return;
    const debug::DebugRun* run = m_debugger.run();
    const QSignalBlocker blocker(m_slider);
    m_slider->setEnabled(run != nullptr);
    m_slider->setRange(0, run ? run->end() : 1);
    m_slider->setValue(m_debugger.position());
    m_end->setEnabled(m_debugger.isStepping());
    m_stopsAtNonFinite->setChecked(m_debugger.settings().halts.atNonFinite);
    m_showsBackward->setChecked(m_document.perspective().backward != BackwardView::Hidden);
    m_hidesAnswers->setChecked(m_debugger.settings().hidesAnswers);
    m_errors->setVisible(run && m_debugger.settings().comparesWithFloat32);
    m_errors->update();
    m_remedies->setVisible(run && m_debugger.spoiled());
    m_experiments->setVisible(run && run->backward && !m_debugger.spoiled());
    m_reset->setEnabled(!m_debugger.lossesBeforeUpdates().empty());
    if (!m_rate->isModified())
        m_rate->setText(QString::number(trainingSetupOf(m_document.model()).rate));
    m_view->setVisible(run != nullptr);
    refreshStory();
    listTensors(shownProbe());
}

void DebugPanel::refreshStory() {
    const bool hasRun = m_debugger.run() != nullptr;
    debug::Explanation told{
        .title = "Not debugging",
        .notes = {"F10 runs one op at a time, and Shift+F10 steps back. F9 sets a breakpoint on the "
                  "selected op. Drop a .npy file or a picture on an input to run on that."}};
    if (hasRun) {
        told = m_debugger.explanation();
        if (!told.place.empty())
            told.notes.insert(told.notes.begin(), "In " + told.place + ".");
        told.notes.insert_range(told.notes.begin(), notes());
    }
    m_title->setText(qs(told.title));
    setTextAndTip(m_place, hasRun ? qs(placeText(m_debugger)) : QString());
    setTextOrHide(m_problem, hasRun ? qs(problemText(m_debugger)) : QString());
    setTextOrHide(m_formulas, qs(joined(told.formulas, "\n")));
    setTextOrHide(m_notes, qs(joined(told.notes, "\n")));
}

// On experiments and watches.
std::vector<std::string> DebugPanel::notes() const {
    constexpr size_t kMostLosses = 6;
    const debug::DebugRun& run = *m_debugger.run();
    std::vector<std::string> lines;
    if (const auto& nudged = m_debugger.lastNudge()) {
        const auto& [tensor, nudge] = *nudged;
        lines.push_back(text("Nudging '{}' from {:.6g} to {:.6g} takes the loss from {:.6g} to {:.6g}: a slope of {}. "
                             "The gradient is {}.",
                             run.model()[tensor].name, nudge.before, nudge.after, nudge.lossBefore, nudge.lossAfter,
                             numberText(nudge.slope()), numberText(nudge.gradient)));
    }
    const std::vector<double>& before = m_debugger.lossesBeforeUpdates();
    if (const debug::Sample* loss = run.backward ? run.backward->sampleOf(run.backward->step.loss) : nullptr;
        loss && !before.empty()) {
        std::vector<std::string> losses(before.size() > kMostLosses ? 1 : 0, "…");
        for (const double each : std::span(before).last(std::min(before.size(), kMostLosses)))
            losses.push_back(numberText(each));
        lines.push_back(text("The loss, update by update: {} → {}", joined(losses, " → "), debug::summaryText(*loss)));
    }
    for (const TensorId tensor : m_debugger.settings().watches) {
        if (!run.model().tensors.find(tensor))
            continue;
        const debug::Sample* sample = m_debugger.sampleOf({tensor});
        const bool hasType = sample && !sample->isDropped;
        lines.push_back(text("Watch: {} = {}{}", run.model()[tensor].name,
                             sample ? debug::summaryText(*sample) : "not computed",
                             hasType ? " (" + ValueType::of(sample->value).text() + ")" : ""));
    }
    return lines;
}

std::optional<Probe> DebugPanel::probeOfStep() const {
    const debug::DebugRun& run = *m_debugger.run();
    const int position = m_debugger.position();
    if (m_debugger.spoiled() || position == 0)
        return m_debugger.spoiled();
    if (position <= run.forward.size())
        return Probe{run.model()[run.opAt(position)].result(0)};
    const std::vector<debug::BackwardRun::Flow>& flows = run.stopAt(position).flows;
    return flows.empty() ? std::nullopt : std::optional(Probe{flows.front().tensor, true});
}

std::optional<Probe> DebugPanel::shownProbe() const {
    const int index = m_chooser->currentIndex();
    return index >= 0 && index < std::ssize(m_probes) ? std::optional(m_probes[index]) : std::nullopt;
}

void DebugPanel::listTensors(std::optional<Probe> preferred) {
    constexpr size_t kMostListed = 200;
    const debug::DebugRun* run = m_debugger.run();
    std::vector<TensorId> tensors;
    for (const Part& part : m_document.selection() | std::views::take(kMostListed)) {
        if (part.kind == Part::Kind::Op) {
            tensors.append_range(m_document.model()[part.op].results);
            tensors.append_range(m_document.model()[part.op].operands);
        } else {
            tensors.push_back(part.tensor);
        }
    }
    tensors.append_range(m_debugger.settings().watches);
    if (preferred)
        tensors.push_back(preferred->tensor);
    m_probes.clear();
    m_chooser->clear();
    for (const TensorId tensor : tensors) {
        if (!run || !tensor || !run->model().tensors.find(tensor) || m_probes.size() >= kMostListed ||
            std::ranges::contains(m_probes, Probe{tensor}))
            continue;
        m_probes.push_back({tensor});
        if (const debug::BackwardRun* pass = m_debugger.passFor(tensor);
            pass && pass->step.gradients.of.contains(tensor))
            m_probes.push_back({tensor, true});
    }
    for (const Probe& probe : m_probes) {
        m_chooser->addItem(qs(debug::nameOf(run->model(), probe)));
        if (probe == preferred)
            m_chooser->setCurrentIndex(m_chooser->count() - 1);
    }
    showTensor();
}

void DebugPanel::showTensor() {
    const std::optional<Probe> probe = shownProbe();
    const debug::Sample* sample = probe ? m_debugger.sampleOf(*probe) : nullptr;
    if (!sample)
        return m_view->showWords(!probe ? "Select an op or a wire to see its elements."
                                 : m_debugger.shownPosition() < m_debugger.run()->end()
                                     ? "It is not computed yet."
                                     : "It was not computed, since the run did not need it.");
    if (sample->isDropped) {
        m_view->showWords("It was released to save memory, and is being computed again.");
        if (isVisible())
            QMetaObject::invokeMethod(
                this, [this, dropped = *probe] { m_debugger.recover(dropped); }, Qt::QueuedConnection);
        return;
    }
    const Tensor& tensor = m_debugger.run()->model()[probe->tensor];
    const std::vector<std::string> labels =
        probe->isGradient || tensor.isInput ? std::vector<std::string>() : annotationsOf(tensor).labels;
    m_view->showValue(sample->value, labels,
                      sample->spread.isFinite() ? TensorView::bestModeFor(sample->value, labels)
                                                : TensorView::Mode::Table);
}

} // namespace tensorloom::ui
