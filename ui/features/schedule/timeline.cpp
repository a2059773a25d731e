#include "ui/features/schedule/timeline.h"

#include "engine/analysis/backward_report.h"
#include "engine/graph/queries.h"
#include "engine/outline/inlining.h"
#include "ui/kit/controls.h"
#include "ui/kit/theme.h"

#include <QMouseEvent>
#include <QPainter>
#include <QWheelEvent>

#include <cmath>
#include <ranges>
#include <unordered_set>

namespace tensorloom::ui {
namespace {

constexpr double kFewestStepsInView = 4;

// Keys that the timeline takes from the window's commands while it has the focus.
constexpr Qt::Key kOwnKeys[] = {Qt::Key_Left, Qt::Key_Right, Qt::Key_Up,   Qt::Key_Down,  Qt::Key_Home,
                                Qt::Key_End,  Qt::Key_Space, Qt::Key_Plus, Qt::Key_Equal, Qt::Key_Minus};

constexpr size_t kInnermost = SIZE_MAX;

// The op that is so deep on the way to the step. One of the backward pass selects the drawn op that it belongs to.
Parts partsAt(const Document& document, const Chart& chart, int step, size_t depth) {
    const BackwardReport* backward = document.analysis().backward().get();
    const bool isOfStep = backward && backward->step && backward->step->model() == chart.schedule->model;
    const std::vector<OpId> path = chart.plan().pathTo(*chart.schedule->model, step);
    const OpId op = isOfStep ? backward->step->gradients.origins[path.front()] : path[std::min(depth, path.size() - 1)];
    return op ? Parts{Part::of(op)} : Parts{};
}

// With their copies in every call.
std::vector<OpId> markedOps(const Document& document, const Chart& chart) {
    std::vector<OpId> ops = opsAmong(document.selection());
    if (!chart.schedule || !chart.plan().unfolded)
        return ops;
    const std::unordered_set<OpId> selected(ops.begin(), ops.end());
    for (const auto& [copy, origin] : chart.plan().unfolded->origins)
        if (selected.contains(origin.op))
            ops.push_back(copy);
    return ops;
}

// "the gradient of Conv 'stem'"
std::string roleText(const Model& model, OpId op) {
    const OpAnnotations& marks = annotationsOf(model[op]);
    if (!model.ops.find(marks.forwardOp))
        return describe(model, op);
    return marks.role == OpRole::Recomputed
               ? describe(model, marks.forwardOp) + ", again"
               : text("{}, for the gradient of {}", model[op].type, describe(model, marks.forwardOp));
}

} // namespace

Timeline::Timeline(Document& document) : Plot("Timeline", {}), m_document(document) {
    setToolTip({});
    keepWindowIn(m_chart.steps);
    setAccessibleDescription(
        "Left and Right step, Space plays, plus and minus zoom, and Enter selects the step's op and opens its call.");
    setMinimumSize(240, 120);
    setFocusPolicy(Qt::StrongFocus);
    setMouseTracking(true);
    setAttribute(Qt::WA_OpaquePaintEvent);
    connect(&document.analysis(), &Analysis::scheduleChanged, this, &Timeline::adoptSchedule);
    connect(&document.analysis(), &Analysis::sceneChanged, this, &Timeline::findRepeats);
    connect(&document.runner(), &Runner::finished, this, &Timeline::findMeasurements);
    connect(&document, &Document::selectionChanged, this, &Timeline::adoptSelection);
    connect(&document, &Document::modelChanged, this, [this] {
        // A move that is undone at once brings no new schedule to replace its preview.
        if (m_chart.beforeMove && m_chart.beforeMove->model == m_document.snapshot())
            adoptSchedule();
    });
    connect(&m_player, &QTimer::timeout, this, &Timeline::advancePlayer);
    connect(this, &Timeline::changed, this, qOverload<>(&QWidget::update));
}

void Timeline::adoptSchedule() {
    if (m_gesture == Gesture::HoldingOp)
        return;
    const std::shared_ptr<const ScheduleReport>& newest = m_document.analysis().schedule();
    const int formerCount = m_chart.schedule ? m_chart.schedule->stepCount() : 0;
    m_chart.schedule = newest && newest->stepCount() > 0 ? newest : nullptr;
    m_chart.selection = markedOps(m_document, m_chart);
    m_chart.beforeMove = nullptr;
    m_chart.isMoveRefused = false;
    if (!m_chart.schedule) {
        m_chart.cursor.reset();
        m_player.stop();
    } else {
        const bool isAnotherRun =
            std::max(formerCount, newest->stepCount()) >= 2 * std::min(formerCount, newest->stepCount());
        m_chart.steps = isAnotherRun ? Window{} : m_chart.steps.zoomed(1, 0, narrowestWindow());
        if (m_chart.cursor)
            m_chart.cursor = std::min(*m_chart.cursor, newest->stepCount() - 1);
    }
    findRepeats();
    findMeasurements();
    emit changed();
}

void Timeline::adoptSelection() {
    m_chart.selection = markedOps(m_document, m_chart);
    if (m_chart.schedule && m_chart.selection.size() == 1 && m_gesture == Gesture::None)
        showStep(m_chart.schedule->stepOf(m_chart.selection.front()));
    update();
}

// The calls, the layers, and the outermost repeats, each from its first step to its last.
void Timeline::findRepeats() {
    m_chart.repeats.clear();
    m_chart.groups.reset();
    update();
    if (!m_chart.schedule)
        return;
    const Scene* scene = m_document.analysis().scene().get();
    const bool isDrawn = scene && scene->report->model == m_chart.schedule->model;
    if (isDrawn && scene->diagram->graph == scene->model().mainGraph)
        m_layers = {scene->report->model, scene->diagram->groups.layers};
    m_chart.groups = std::make_shared<const StepGroups>(
        groupSteps(*m_chart.schedule, m_layers.first == m_chart.schedule->model ? m_layers.second : nullptr));
    if (!isDrawn)
        return;
    const auto stepOf = [&](OpId op) { return m_chart.schedule->stepOf(op); };
    for (int coveredUpTo = 0; const layout::Group& group : scene->diagram->groups.all) {
        if (group.kind != layout::GroupKind::Instance || group.begin < coveredUpTo)
            continue;
        coveredUpTo = group.end;
        const auto [first, last] = std::ranges::minmax(scene->diagram->groups.opsOf(group), {}, stepOf);
        if (stepOf(first) >= 0)
            m_chart.repeats.emplace_back(stepOf(first), m_chart.schedule->lastStepOf(last));
    }
}

// A run says something about the chart only if it ran this snapshot in this order.
void Timeline::findMeasurements() {
    m_chart.measuredBytes.clear();
    m_chart.predictedForRun.reset();
    update();
    const RunOutcome* run = m_document.runner().outcome().get();
    if (!run || run->measuredBytes.empty() || !m_chart.schedule || run->model != m_chart.schedule->model)
        return;
    const auto stepOf = [&](OpId op) { return m_chart.schedule->stepOf(op); };
    if (!std::ranges::is_sorted(run->plan->steps, {}, stepOf) || stepOf(run->plan->steps.front()) < 0 ||
        run->plan->sharesBuffers != m_chart.plan().sharesBuffers)
        return;
    m_chart.measuredBytes.assign(m_chart.schedule->stepCount(), -1);
    for (size_t step = 0; step < run->measuredBytes.size(); ++step)
        m_chart.measuredBytes[stepOf(run->plan->steps[step])] = run->measuredBytes[step];
    if (run->plan->peakBytes != m_chart.plan().peakBytes)
        m_chart.predictedForRun = run->plan->peakBytes;
}

void Timeline::setCurrentStep(std::optional<int> step) {
    if (!m_chart.schedule)
        return;
    m_chart.cursor =
        step.transform([&](int wanted) { return std::clamp(wanted, 0, m_chart.schedule->stepCount() - 1); });
    showStep(m_chart.cursor.value_or(-1));
    emit changed();
}

void Timeline::showStep(int step) {
    if (step >= 0)
        bringIntoView((step + 0.5) / m_chart.schedule->stepCount());
}

void Timeline::openCall(const StepRun& call) {
    const double count = m_chart.schedule->stepCount();
    m_chart.steps =
        Window{call.first / count, (call.last + 1 - call.first) / count}.zoomed(0.9, 0.5, narrowestWindow());
    update();
}

bool Timeline::isOnOps(QPointF pixel) const {
    return m_chart.opArea().contains(pixel) ||
           (m_chart.callArea().contains(pixel) && m_chart.callAt(m_chart.stepAt(pixel.x())));
}

size_t Timeline::depthAt(QPointF pixel) const {
    return m_chart.callArea().contains(pixel) ? 0 : kInnermost;
}

// What is in view takes about ten seconds, within what the eye can follow.
void Timeline::setPlaying(bool isPlaying) {
    m_player.stop();
    if (isPlaying && m_chart.schedule) {
        const int count = m_chart.schedule->stepCount();
        m_player.start(static_cast<int>(std::clamp(10'000 / (m_chart.steps.extent * count), 30.0, 400.0)));
        setCurrentStep(m_chart.cursor && *m_chart.cursor + 1 < count ? *m_chart.cursor : 0);
    }
    emit changed();
}

void Timeline::advancePlayer() {
    constexpr double kMostFramesInView = 600;
    const int count = m_chart.schedule->stepCount();
    setCurrentStep(m_chart.cursor.value_or(0) + 1 + static_cast<int>(m_chart.steps.extent * count / kMostFramesInView));
    if (m_chart.cursor == count - 1)
        setPlaying(false);
}

void Timeline::setShowsArena(bool shows) {
    m_chart.showsArena = shows;
    m_chart.rows = {};
    emit changed();
}

void Timeline::setShowsRivals(bool shows) {
    m_chart.showsRivals = shows;
    emit changed();
}

double Timeline::narrowestWindow() const {
    return kFewestStepsInView / m_chart.schedule->stepCount();
}

// A schedule that lags behind the document is not moved in, since its order would undo the newer edit.
bool Timeline::beginMove(int step, size_t depth) {
    const ScheduleReport& schedule = *m_chart.schedule;
    if (m_document.isReadOnly() || schedule.model != m_document.snapshot())
        return false;
    Result<OpMove> move = OpMove::begin(*schedule.model, *schedule.shapes, *schedule.plan, step, depth);
    if (!move) {
        m_document.refuse(move.error());
        return false;
    }
    m_move = std::move(*move);
    m_heldPlace = m_previewedPlace = m_move->placeNear(step);
    m_chart.beforeMove = m_chart.schedule;
    m_chart.legalSteps = {m_move->earliest(), m_move->latest()};
    m_chart.repeats.clear();
    m_chart.groups = std::make_shared<const StepGroups>(groupSteps(schedule, nullptr));
    return true;
}

void Timeline::previewMove(int step) {
    m_chart.isMoveRefused = step < m_move->earliest() || step > m_move->latest();
    if (std::exchange(m_previewedPlace, m_move->placeNear(step)) != m_move->placeNear(step)) {
        m_chart.schedule = std::make_shared<const ScheduleReport>(m_chart.beforeMove->with(m_move->planAt(step)));
        m_chart.groups = std::make_shared<const StepGroups>(groupSteps(*m_chart.schedule, nullptr));
    }
    update();
}

// The preview stays on show until the edit's own schedule arrives.
void Timeline::finishMove(int step) {
    previewMove(step);
    const std::optional<Diagnostic> obstacle = m_move->obstacleAt(step);
    m_move.reset();
    m_gesture = Gesture::None;
    if (obstacle)
        m_document.refuse(*obstacle);
    if (obstacle || m_previewedPlace == m_heldPlace ||
        !m_document.applyAll("Move in Schedule", {{"set_policy", Policy::File},
                                                  {"set_order", m_chart.plan().wholeOrder(*m_chart.schedule->model)}}))
        adoptSchedule();
}

void Timeline::nudgeSelection(int steps) {
    const std::vector<OpId> selected = opsAmong(m_document.selection());
    if (!m_chart.schedule || selected.size() != 1 || m_gesture != Gesture::None)
        return;
    const int step = m_chart.schedule->stepOf(selected.front());
    if (step < 0)
        return;
    const std::vector<OpId> path = m_chart.plan().pathTo(*m_chart.schedule->model, step);
    if (beginMove(step, std::ranges::find(path, selected.front()) - path.begin()))
        finishMove(m_move->stepAfter(steps));
}

void Timeline::endGesture() {
    m_move.reset();
    if (std::exchange(m_gesture, Gesture::None) == Gesture::HoldingOp)
        adoptSchedule();
}

std::string Timeline::tipAt(QPointF pixel) const {
    if (pixel.x() < m_chart.curveArea().left() || m_gesture != Gesture::None)
        return {};
    const Model& model = m_chart.schedule->modelOfSteps();
    const Plan& plan = m_chart.plan();
    if (const Lifetime* life = m_chart.schedule->lifetimeOf(m_chart.tensorAt(pixel))) {
        const int last = m_chart.showsArena ? plan.buffers[life->buffer].last : life->last;
        return text("{}\n{}, live from step {} to {}\nlast read by {}\n{}", model[life->tensor].name,
                    bytesText(life->bytes), life->first + 1, last + 1, roleText(model, plan.steps[last]),
                    life->sharesWith    ? "in the memory of " + model[life->sharesWith].name
                    : life->buffer >= 0 ? "at offset " + withSeparators(life->offset)
                                        : "kept with the weights");
    }
    const int step = m_chart.stepAt(pixel.x());
    const StepRun* call = m_chart.callAt(step);
    if (call && m_chart.callArea().contains(pixel))
        return text(
            "{}\nSteps {} to {}, with up to {} live\nDouble-click to open it, or drag it to another place.",
            call->fullTitle, call->first + 1, call->last + 1,
            bytesText(std::ranges::max(std::span(plan.liveBytes).subspan(call->first, call->last + 1 - call->first))));
    std::string words =
        text("Step {}: {}\n{} live", step + 1, roleText(model, plan.steps[step]), bytesText(plan.liveBytes[step]));
    for (const StepRun* around : {m_chart.layerAt(step), call})
        if (around)
            words.insert(0, around->fullTitle + "\n");
    if (!m_chart.measuredBytes.empty() && m_chart.measuredBytes[step] >= 0)
        words += text("\n{} measured", bytesText(m_chart.measuredBytes[step]));
    return words + (m_chart.opArea().contains(pixel) && !m_chart.showsLayers() ? "\nDrag it to another step." : "");
}

bool Timeline::event(QEvent* event) {
    if (event->type() == QEvent::FocusIn || event->type() == QEvent::FocusOut)
        m_document.runner().setMemoryWatched(hasFocus());
    if (event->type() == QEvent::ShortcutOverride) { // no command may edit under a gesture
        const auto* press = static_cast<QKeyEvent*>(event);
        const bool isPlain = !press->modifiers().testAnyFlags(Qt::ControlModifier | Qt::AltModifier);
        event->setAccepted(m_gesture != Gesture::None || (isPlain && std::ranges::contains(kOwnKeys, press->key())));
        return true;
    }
    return Plot::event(event);
}

void Timeline::paint(QPainter& painter) {
    constexpr int kMostStepsAtOnce = 2000;
    if (std::exchange(m_pictured, m_chart) != m_chart)
        m_picture.outdate();
    painter.drawImage(0, 0,
                      m_picture.get(m_chart.schedule->stepCount() > kMostStepsAtOnce, [chart = m_chart](QImage& image) {
                          image.reinterpretAsFormat(QImage::Format_RGB32);
                          QPainter onImage(&image);
                          paintChart(onImage, chart);
                      }));
}

void Timeline::paintEvent(QPaintEvent* event) {
    if (hasData())
        return Plot::paintEvent(event);
    QPainter painter(this);
    const ScheduleReport* schedule = m_document.analysis().schedule().get();
    const QString reason = !schedule        ? "Planning…"
                           : schedule->plan ? "Add ops to see their order and the memory that they take."
                                            : qs(schedule->plan.error().message);
    painter.fillRect(rect(), theme().panel);
    painter.setPen(theme().muted);
    painter.drawText(rect().adjusted(20, 0, -20, 0), Qt::AlignCenter | Qt::TextWordWrap, reason);
}

void Timeline::resizeEvent(QResizeEvent*) {
    m_chart.size = size();
}

void Timeline::mousePressEvent(QMouseEvent* event) {
    if (!m_chart.schedule || m_gesture != Gesture::None)
        return;
    if (event->button() == Qt::RightButton) {
        if (isOnOps(event->position())) {
            m_document.select(partsAt(m_document, m_chart, m_chart.stepAt(event->position().x()), 0));
            emit menuRequested(event->globalPosition().toPoint());
        }
        return;
    }
    m_pressed = m_lastPointer = event->position();
    m_hasDragged = false;
    const int step = m_chart.stepAt(m_pressed.x());
    if (event->button() != Qt::LeftButton || m_pressed.x() < m_chart.curveArea().left() ||
        m_chart.barArea().contains(m_pressed)) {
        m_gesture = Gesture::Panning;
    } else if (m_chart.opArea().contains(m_pressed) && m_chart.showsLayers() && m_chart.layerAt(step)) {
        m_document.reveal(partsOf(m_chart.layerAt(step)->ops));
    } else if (isOnOps(m_pressed)) {
        m_gesture = Gesture::HoldingOp;
        m_document.select(partsAt(m_document, m_chart, step, 0));
    } else {
        m_gesture = Gesture::Scrubbing;
        m_player.stop();
        setCurrentStep(step);
    }
}

void Timeline::mouseMoveEvent(QMouseEvent* event) {
    const QPointF pointer = event->position();
    const QPointF shift = std::exchange(m_lastPointer, pointer) - pointer;
    const bool isStarting = !m_hasDragged && (pointer - m_pressed).manhattanLength() > 4;
    m_hasDragged = m_hasDragged || isStarting;
    if (!m_chart.schedule)
        return;
    switch (m_gesture) {
    case Gesture::None: setCursor(isOnOps(pointer) ? Qt::OpenHandCursor : Qt::ArrowCursor); break;
    case Gesture::Scrubbing:
        setCurrentStep(
            m_chart.stepAt(std::clamp(pointer.x(), m_chart.curveArea().left(), m_chart.curveArea().right() - 1)));
        break;
    case Gesture::Panning:
        m_chart.steps = m_chart.steps.shifted(shift.x() / m_chart.barArea().width());
        m_chart.rows = m_chart.rows.shifted(shift.y() / m_chart.barArea().height());
        update();
        break;
    case Gesture::HoldingOp:
        if (isStarting)
            beginMove(m_chart.stepAt(m_pressed.x()), depthAt(m_pressed));
        if (m_move) {
            previewMove(m_chart.stepAt(pointer.x()));
            setCursor(m_chart.isMoveRefused ? Qt::ForbiddenCursor : Qt::ClosedHandCursor);
        }
    }
}

void Timeline::mouseReleaseEvent(QMouseEvent* event) {
    if (event->buttons() != Qt::NoButton || m_gesture == Gesture::None)
        return;
    unsetCursor();
    if (m_move)
        return finishMove(m_chart.stepAt(event->position().x()));
    if (m_chart.schedule && !m_hasDragged && event->button() == Qt::LeftButton) {
        const Lifetime* life = m_chart.schedule->lifetimeOf(m_chart.tensorAt(m_pressed));
        const int step = life ? life->first : m_chart.stepAt(m_pressed.x());
        if (m_gesture == Gesture::HoldingOp && m_chart.callAt(step)) // which of a function's calls is meant
            setCurrentStep(step);
        if (life || m_gesture == Gesture::HoldingOp)
            m_document.reveal(partsAt(m_document, m_chart, step, depthAt(m_pressed)));
    }
    endGesture();
}

void Timeline::mouseDoubleClickEvent(QMouseEvent* event) {
    if (m_chart.schedule && m_chart.opArea().contains(event->position()))
        return mousePressEvent(event);
    if (m_chart.schedule && isOnOps(event->position()))
        return openCall(*m_chart.callAt(m_chart.stepAt(event->position().x())));
    m_chart.steps = m_chart.rows = {};
    update();
}

void Timeline::wheelEvent(QWheelEvent* event) {
    constexpr double kThinnestRows = 1e-4;
    if (!hasData() || !event->modifiers().testFlag(Qt::ControlModifier))
        return Plot::wheelEvent(event);
    const QRectF bars = m_chart.barArea();
    m_chart.rows =
        m_chart.rows.zoomed(std::pow(1.002, event->angleDelta().y()),
                            std::clamp((event->position().y() - bars.top()) / bars.height(), 0.0, 1.0), kThinnestRows);
    update();
}

void Timeline::keyPressEvent(QKeyEvent* event) {
    if (!m_chart.schedule || (m_gesture != Gesture::None && event->key() != Qt::Key_Escape))
        return event->ignore();
    const int leap = event->modifiers().testFlag(Qt::ShiftModifier) ? 10 : 1;
    switch (event->key()) {
    case Qt::Key_Left: return setCurrentStep(m_chart.cursor.value_or(0) - leap);
    case Qt::Key_Right: return setCurrentStep(m_chart.cursor ? *m_chart.cursor + leap : 0);
    case Qt::Key_Home: return setCurrentStep(0);
    case Qt::Key_End: return setCurrentStep(m_chart.schedule->stepCount() - 1);
    case Qt::Key_Space: return setPlaying(!isPlaying());
    case Qt::Key_Up:
    case Qt::Key_Down: m_chart.rows = m_chart.rows.shifted(event->key() == Qt::Key_Up ? -0.25 : 0.25); return update();
    case Qt::Key_Return:
    case Qt::Key_Enter:
        if (!m_chart.cursor)
            return;
        m_document.reveal(partsAt(m_document, m_chart, *m_chart.cursor, 0));
        if (const StepRun* call = m_chart.callAt(*m_chart.cursor))
            openCall(*call);
        return;
    case Qt::Key_Escape:
        if (m_gesture != Gesture::None)
            return endGesture();
        m_player.stop();
        return setCurrentStep({});
    default: Plot::keyPressEvent(event);
    }
}

} // namespace tensorloom::ui
