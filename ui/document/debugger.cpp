#include "ui/document/debugger.h"

#include "engine/analysis/backward_report.h"
#include "engine/graph/queries.h"
#include "engine/training/setup_edits.h"
#include "ui/document/document.h"
#include "ui/document/navigation.h"
#include "ui/kit/controls.h"

namespace tensorloom::ui {
namespace {

using debug::Move;

// Whether a step is so small that it can run unasked, after every edit.
bool isCheap(const ShapeReport& step) {
    constexpr size_t kMostOps = 3000;
    constexpr int64_t kMostMultiplyAdds = 200'000'000;
    constexpr int64_t kMostBytes = 32 << 20;
    const Cost& cost = step.cost.known;
    return step.model->main().ops.size() <= kMostOps && cost.weightBytes <= kMostBytes &&
           cost.multiplyAdds.evaluate(step.sizes.values).value_or(INT64_MAX) <= kMostMultiplyAdds &&
           cost.resultBytes.evaluate(step.sizes.values).value_or(INT64_MAX) <= kMostBytes;
}

std::vector<Perspective::Level> levelsAt(const debug::DebugRun& run, int position) {
    std::vector<Perspective::Level> levels;
    const std::vector<debug::Recording::Frame>& frames = run.forward.frames;
    for (int frame = run.frameAt(position); frame > 0; frame = frames[frame].parent)
        levels.insert(levels.begin(), {frames[frame].through, frames[frame].graph});
    return levels;
}

} // namespace

Debugger::Debugger(Document& document) : m_document(document), m_backward(document.perspective().backward) {
    m_settings.halts.breakpoints = document.view().breakpoints;
    m_settings.watches = document.view().watches;
    document.track(m_worker, "Debugging");
    connect(&m_worker, &Worker::busyChanged, this, [this] {
        if (m_isRecording && !m_worker.isBusy()) // it was cancelled
            discard();
    });
    connect(&document, &Document::statusChanged, this, &Debugger::followPerspective);
    connect(&document, &Document::modelChanged, this, [this] {
        const auto isGone = [this](TensorId tensor) { return !m_document.model().tensors.find(tensor); };
        std::erase_if(m_settings.halts.breakpoints, [this](OpId op) { return !m_document.model().ops.find(op); });
        std::erase_if(m_settings.watches, isGone);
        std::erase_if(m_settings.scope.given, [&](const auto& entry) { return isGone(entry.first.tensor); });
        std::erase_if(m_settings.scope.wanted, [&](debug::Probe probe) { return isGone(probe.tensor); });
        if (isStepping())
            record();
    });
    connect(&document.runner(), &Runner::inputsChanged, this, [this] {
        m_targets.reset();
        m_seed = 0;
        if (m_mode != Mode::Off)
            record();
    });
    connect(&document.analysis(), &Analysis::backwardChanged, this, &Debugger::showGradientsIfCheap);
}

void Debugger::runOrContinue() {
    if (isStepping() || !m_settings.halts.breakpoints.empty() || m_settings.halts.atNonFinite ||
        !m_settings.scope.isWhole() || m_backward != BackwardView::Hidden)
        move(Move::Continue);
    else
        m_document.runner().run(m_document.snapshot());
}

void Debugger::preview(TensorId tensor) {
    const Tensor* record = m_document.model().tensors.find(tensor);
    if (record && !record->data && (isStepping() || record->graph != m_document.model().mainGraph))
        inspect(tensor);
    else
        m_document.runner().preview(m_document.snapshot(), tensor);
}

void Debugger::toggleFloat32Twin() {
    change([](Settings& next) { next.comparesWithFloat32 = !next.comparesWithFloat32; });
    if (m_settings.comparesWithFloat32)
        goTo(isStepping() ? position() : INT32_MAX);
}

const debug::BackwardRun* Debugger::shownPass() const {
    const debug::BackwardRun* inner =
        m_run && !m_levels.empty()
            ? m_run->innerPass(m_levels.back().graph, m_levels.back().through, m_run->stopsDoneAt(m_position))
            : nullptr;
    return inner || !m_run ? inner : m_run->backward.get();
}

const debug::BackwardRun* Debugger::passFor(TensorId tensor) const {
    const debug::BackwardRun* shown = shownPass();
    return !shown || shown->step.gradients.of.contains(tensor) ? shown : m_run->backward.get();
}

const debug::Sample* Debugger::sampleOf(debug::Probe probe) const {
    if (probe.isGradient)
        return passFor(probe.tensor)
                   ? passFor(probe.tensor)->gradientOf(probe.tensor, m_run->stopsDoneAt(shownPosition()))
                   : nullptr;
    const auto found = m_samples.find(probe.tensor);
    return found == m_samples.end() ? nullptr : found->second;
}

std::optional<double> Debugger::numberOf(debug::Probe probe) const {
    const debug::Sample* sample = sampleOf(probe);
    if (!sample || sample->value.array().size() != 1 || !debug::holdsNumbers(sample->value.array()))
        return std::nullopt;
    return debug::numberAt(sample->value.array(), 0);
}

std::optional<debug::Probe> Debugger::spoiled() const {
    return m_isHiding || !isStepping() ? std::nullopt : m_run->spoiledAt(m_position, m_settings.halts.excused);
}

void Debugger::change(const std::function<void(Settings&)>& change) {
    const Settings before = m_settings;
    change(m_settings);
    m_document.changeView([&](SavedView& view) {
        view.breakpoints = m_settings.halts.breakpoints;
        view.watches = m_settings.watches;
    });
    m_isHiding = m_isHiding && m_settings.hidesAnswers;
    const bool changesRun = before.scope.given != m_settings.scope.given ||
                            before.scope.wanted != m_settings.scope.wanted ||
                            before.comparesWithFloat32 != m_settings.comparesWithFloat32;
    if (changesRun && m_mode != Mode::Off)
        record();
    refresh();
}

void Debugger::replay(const debug::Targets& targets, uint64_t seed) {
    m_targets = targets;
    m_seed = seed;
    if (m_mode != Mode::Off)
        record();
}

void Debugger::move(Move move) {
    const bool begins = !isStepping();
    whenRecorded([this, move, begins] {
        const bool isForward = move != Move::Back && move != Move::BackInto;
        if (m_isHiding && isForward && move != Move::Continue)
            return arriveAt(m_position);
        const bool isFromStart = begins || (move == Move::Continue && m_position == m_run->end() && !m_isHiding);
        if (isFromStart && isForward && m_settings.halts.hold(*m_run, 0))
            return arriveAt(0);
        const int from = !isFromStart ? m_position : isForward ? 0 : m_run->end();
        const int next = debug::moved(*m_run, from, move, m_settings.halts);
        arriveAt(next, m_settings.hidesAnswers && next > from && (move == Move::Into || move == Move::Over));
    });
}

void Debugger::goTo(int position) {
    whenRecorded([this, position] { arriveAt(std::clamp(position, 0, m_run->end())); });
}

void Debugger::restart() {
    m_mode = Mode::Stepping;
    record();
    goTo(0);
}

void Debugger::inspect(TensorId tensor) {
    whenRecorded([this, tensor] {
        const Tensor* record = m_run->model().tensors.find(tensor);
        const auto& steps = m_run->forward.steps;
        const auto maker = std::ranges::find_if(steps, [&](const debug::Recording::Step& step) {
            return record && (record->producer.op ? step.op == record->producer.op
                                                  : m_run->model()[step.op].graph == record->graph);
        });
        if (!sampleOf({tensor}) && maker != steps.end())
            arriveAt(static_cast<int>(maker - steps.begin()) + 1);
        emit attentionWanted(tensor);
    });
}

void Debugger::whenRecorded(const std::function<void()>& use) {
    if (!isStepping()) {
        m_mode = Mode::Stepping;
        record();
    }
    if (m_isRecording)
        m_waiting.push_back(use);
    else
        use();
}

void Debugger::withGradients(const std::function<void()>& use) {
    if (m_backward == BackwardView::Hidden)
        showBackwardPass(m_document, true);
    whenRecorded([this, use] {
        arriveAt(m_run->end());
        use();
    });
}

void Debugger::stop() {
    if (!isStepping())
        return;
    discard();
    showGradientsIfCheap();
}

void Debugger::recover(debug::Probe probe) {
    const debug::Sample* sample = sampleOf(probe);
    int& focus = probe.isGradient ? m_backwardFocus : m_focus;
    if (sample && sample->isDropped && std::exchange(focus, sample->step) != sample->step)
        record();
}

void Debugger::nudge(TensorId tensor, int64_t element) {
    withGradients([this, tensor, element] {
        m_worker.start([this, tensor, element, run = m_run](const Job& job) {
            job.deliver([this, tensor, tried = debug::nudge(*run, tensor, element, job.stop())] {
                if (!tried)
                    return m_document.refuse(tried.error());
                m_nudge = {tensor, *tried};
                emit changed();
            });
        });
    });
}

void Debugger::updateWeights() {
    withGradients([this] {
        const Result<Snapshot> next = debug::descend(*m_run, trainingSetupOf(m_document.model()).rate);
        if (!next)
            return m_document.refuse(next.error());
        if (!m_beforeUpdates)
            m_beforeUpdates = m_document.snapshot();
        if (const debug::Sample* loss = m_run->backward->sampleOf(m_run->backward->step.loss))
            m_losses.push_back(debug::numberAt(loss->value.array(), 0));
        m_document.apply({"take_weights", weightsToRestore(m_document.model(), **next)}, "Update Weights");
    });
}

void Debugger::resetWeights() {
    m_losses.clear();
    if (const Snapshot former = std::exchange(m_beforeUpdates, nullptr))
        m_document.apply({"take_weights", weightsToRestore(m_document.model(), *former)});
    refresh();
}

void Debugger::showGradientsIfCheap() {
    const BackwardReport* report = m_document.analysis().backward().get();
    if (isStepping())
        return;
    if (m_backward == BackwardView::Hidden || !report || !report->shapes || !isCheap(*report->shapes))
        return discard();
    m_mode = Mode::ShowingGradients;
    if (!m_run || m_run->forward.model != m_document.snapshot())
        record();
}

void Debugger::followPerspective() {
    const Perspective& perspective = m_document.perspective();
    if (std::exchange(m_levels, perspective.levels) != perspective.levels && m_run)
        refresh();
    if (std::exchange(m_backward, perspective.backward) != perspective.backward && isStepping())
        record();
}

void Debugger::record() {
    debug::DebugRequest request{.inputs = m_document.runner().loadedInputs(),
                                .scope = m_settings.scope,
                                .hasBackward = m_document.perspective().backward != BackwardView::Hidden,
                                .targets = m_targets,
                                .focus = m_focus,
                                .backwardFocus = m_backwardFocus,
                                .seed = m_seed};
    if (const ScheduleReport* schedule = m_document.analysis().schedule().get(); schedule && schedule->plan)
        request.order = schedule->plan->order;
    m_isRecording = false;
    m_worker.cancel();
    m_worker.start([this, request, model = m_document.snapshot(), earlier = m_run,
                    compares = m_settings.comparesWithFloat32](const Job& job) {
        Result<debug::DebugRun> made = debug::runForDebugging(model, request, earlier.get(), job.stop());
        if (!made)
            return job.deliver([this, problem = made.error()] {
                if (isStepping())
                    m_document.refuse(problem);
                discard();
            });
        const auto run = shareLarge(std::move(*made));
        job.deliver([this, run] { adopt(run); });
        if (compares)
            job.deliver([this, run, errors = debug::errorsAgainstFloat32(*run, job.stop()),
                         clamped = debug::clampedWeights(run->model())] {
                if (!errors)
                    return m_document.refuse(errors.error());
                m_errors = *errors;
                std::vector<std::string> names;
                for (const TensorId weights : clamped)
                    names.push_back("'" + run->model()[weights].name + "'");
                if (!names.empty())
                    m_document.refuse(
                        {.message = text("The weights {} reach float16's limit of 65,504, so they were most "
                                         "likely clamped. The twin takes those elements to be twice as large.",
                                         listed(names))});
                emit changed();
            });
    });
    m_isRecording = true;
}

void Debugger::adopt(const std::shared_ptr<const debug::DebugRun>& run) {
    const std::shared_ptr<const debug::DebugRun> earlier = std::exchange(m_run, run);
    if (!isStepping())
        m_position = run->end();
    else if (!earlier || m_position == 0)
        m_position = 0;
    else if (m_position < earlier->end())
        m_position = debug::samePosition(*earlier, m_position, *run);
    else // Where the backward pass has just been turned on, it is yet to be walked.
        m_position = run->backward && !earlier->request.hasBackward ? run->forward.size() + 1 : run->end();
    m_isHiding = m_isHiding && m_position > 0;
    m_isRecording = false;
    m_errors.clear();
    m_nudge.reset();
    refresh();
    while (!m_waiting.empty() && !m_isRecording) {
        const std::function<void()> use = std::move(m_waiting.front());
        m_waiting.pop_front();
        use();
    }
}

void Debugger::discard() {
    m_mode = Mode::Off;
    m_isRecording = m_isHiding = false;
    m_position = m_focus = m_backwardFocus = 0;
    m_waiting.clear();
    m_errors.clear();
    m_nudge.reset();
    m_samples.clear();
    m_run.reset();
    m_worker.cancel();
    refresh();
}

void Debugger::arriveAt(int position, bool hides) {
    m_position = position;
    m_isHiding = hides;
    refresh();
    showOnCanvas();
    emit attentionWanted({});
}

void Debugger::showOnCanvas() {
    if (const std::vector<Perspective::Level> levels = levelsAt(*m_run, m_position); levels != m_levels)
        m_document.changePerspective([&](Perspective& next) { next.levels = levels; });
    if (const OpId op = m_run->opAt(m_position))
        m_document.reveal({Part::of(op)});
    else if (const std::optional<debug::Probe> source = spoiled())
        m_document.reveal({originOf(m_run->model(), source->tensor)});
    else
        m_document.select({});
}

void Debugger::refresh() {
    m_samples.clear();
    if (m_run) {
        const int frame = m_levels.empty() ? 0
                          : shownPass() && shownPass()->frame > 0
                              ? shownPass()->frame
                              : m_run->forward.frameOf(m_levels.back().graph, m_levels.back().through,
                                                       m_run->stepsDoneAt(m_position));
        m_samples = m_run->forward.samplesIn(std::max(frame, 0), m_run->stepsDoneAt(shownPosition()));
    }
    emit changed();
    emit m_document.statusChanged();
}

} // namespace tensorloom::ui
