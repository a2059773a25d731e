#include "ui/panels/timeline.h"

#include "engine/graph/queries.h"
#include "ui/theme/theme.h"
#include "ui/widgets/controls.h"

#include <QEvent>
#include <QHelpEvent>
#include <QLineF>
#include <QMouseEvent>
#include <QPaintEvent>
#include <QPainter>
#include <QPen>
#include <QPolygonF>
#include <QRectF>
#include <QToolTip>
#include <QWheelEvent>

#include <cmath>
#include <ranges>

namespace tensorloom::ui {
namespace {

constexpr double kGutter = 76;
constexpr double kCurveTop = 12;
constexpr double kOpHeight = 22;

} // namespace

Timeline::Timeline(Document& document) : m_document(document) {
    setAccessibleName("Timeline");
    setMinimumHeight(110);
    const auto repaint = [this] { update(); };
    connect(&document.analysis(), &Analysis::scheduleChanged, this, [this] { scrollTo(m_first, m_span); });
    connect(&document.analysis(), &Analysis::sceneChanged, this, repaint);
    connect(&document, &Document::selectionChanged, this, [this] {
        const std::optional<Part> part = m_document.onlySelected();
        const int step = plan() && part ? m_document.analysis().schedule()->stepOf(part->op) : -1;
        const bool isOutOfView = step >= 0 && (step + 1 < m_first || step > m_first + axis().span);
        scrollTo(isOutOfView ? step - m_span / 2 : m_first, m_span);
    });
}

const Plan* Timeline::plan() const {
    const ScheduleReport* schedule = m_document.analysis().schedule().get();
    return schedule && schedule->plan && !schedule->plan->order.empty() ? &*schedule->plan : nullptr;
}

Timeline::Axis Timeline::axis() const {
    return {kGutter, std::max(1.0, width() - kGutter - 16), m_first, m_span > 0 ? m_span : std::max(1, stepCount())};
}

void Timeline::scrollTo(double first, double span) {
    m_span = span >= stepCount() ? 0 : span;
    m_first = m_span > 0 ? std::clamp(first, 0.0, stepCount() - m_span) : 0;
    update();
}

double Timeline::curveBottom() const {
    return std::round(kCurveTop + (height() - kCurveTop - kOpHeight - 26) * 0.6);
}

double Timeline::lanesTop() const {
    return curveBottom() + kOpHeight + 22;
}

double Timeline::lanePitch() const {
    return std::clamp((height() - lanesTop() - 6) / std::max<size_t>(1, m_document.analysis().schedule()->lanes.size()),
                      2.0, 12.0);
}

void Timeline::paintEvent(QPaintEvent*) {
    QPainter painter(this);
    painter.setPen(theme().muted);
    if (!plan()) {
        const ScheduleReport* schedule = m_document.analysis().schedule().get();
        const QString reason = !schedule        ? "Planning…"
                               : schedule->plan ? "Add ops to see their order and the memory that they take."
                                                : qs(schedule->plan.error().text());
        painter.drawText(rect().adjusted(20, 0, -20, 0), Qt::AlignCenter | Qt::TextWordWrap, reason);
        return;
    }
    painter.setFont(textFont(12));
    const auto label = [&](double y, const QString& words) {
        painter.drawText(QRectF(0, y - 9, kGutter - 9, 18), Qt::AlignRight | Qt::AlignVCenter, words);
    };
    label(curveBottom() - 4, "0");
    label(curveBottom() + 6 + kOpHeight / 2, "ops");
    label(lanesTop() + 6, "tensors");
    painter.setPen(theme().warning);
    label(kCurveTop, qs(bytesText(plan()->peakBytes)));
    painter.setClipRect(QRectF(kGutter - 1, 0, axis().width + 2, height()));
    painter.setRenderHint(QPainter::Antialiasing, axis().pitch() >= 3);
    paintCurve(painter);
    paintOps(painter);
    paintRepeats(painter);
    paintLifetimes(painter);
}

void Timeline::paintCurve(QPainter& painter) const {
    const Axis steps = axis();
    const std::vector<int64_t>& live = plan()->liveBytes;
    const int stride = std::max(1, static_cast<int>(1 / steps.pitch()));
    const int end = std::min<int>(stepCount(), std::ceil(steps.first + steps.span));
    const double perByte = (curveBottom() - kCurveTop) / std::max<int64_t>(1, plan()->peakBytes);
    QPolygonF outline;
    for (int step = static_cast<int>(steps.first); step < end; step += stride) {
        const int next = std::min(step + stride, end);
        const double y = curveBottom() - perByte * *std::max_element(live.begin() + step, live.begin() + next);
        outline << QPointF(steps.xOf(step), y) << QPointF(steps.xOf(next), y);
        painter.fillRect(
            QRectF(QPointF(std::round(steps.xOf(step)), y), QPointF(std::round(steps.xOf(next)), curveBottom())),
            faded(theme().accent, 0.2));
    }
    painter.setPen(QPen(faded(theme().warning, 0.7), 1, Qt::DashLine));
    painter.drawLine(QLineF(steps.left, kCurveTop, steps.left + steps.width, kCurveTop));
    painter.setPen(QPen(theme().accent, steps.pitch() >= 3 ? 1.5 : 0));
    painter.drawPolyline(outline);
}

void Timeline::paintOps(QPainter& painter) const {
    const Axis steps = axis();
    const ScheduleReport& schedule = *m_document.analysis().schedule();
    const auto rectOf = [&](int step, int count) {
        return QRectF(steps.xOf(step), curveBottom() + 6, count * steps.pitch() - (steps.pitch() >= 4 ? 1.5 : 0),
                      kOpHeight);
    };
    const int stride = std::max(1, static_cast<int>(1 / steps.pitch()));
    const bool hasNames = steps.pitch() >= 34;
    for (int step = static_cast<int>(steps.first); step < std::min<double>(stepCount(), steps.first + steps.span);
         step += stride) {
        const Op& op = (*schedule.model)[plan()->order[step]];
        const QRectF rect = rectOf(step, stride);
        painter.setPen(Qt::NoPen);
        painter.setBrush(faded(colourOf(familyOf(op)), hasNames ? 0.2 : 0.6));
        painter.drawRoundedRect(rect, hasNames ? 4 : 0, hasNames ? 4 : 0);
        painter.setPen(theme().text);
        if (hasNames)
            painter.drawText(
                rect, Qt::AlignCenter,
                painter.fontMetrics().elidedText(qs(op.type), Qt::ElideRight, static_cast<int>(rect.width()) - 4));
    }
    painter.setPen(QPen(hasNames ? theme().accent : theme().text, 1.5));
    painter.setBrush(Qt::NoBrush);
    std::set<int> markedPixels;
    for (const Part& part : m_document.selection())
        if (const int step = part.kind == Part::Kind::Op ? schedule.stepOf(part.op) : -1;
            step >= 0 && markedPixels.insert(static_cast<int>(steps.xOf(step))).second)
            painter.drawRoundedRect(rectOf(step, 1), 4, 4);
}

// The outermost repeats, each from its first step to its last.
void Timeline::paintRepeats(QPainter& painter) const {
    const Scene* scene = m_document.analysis().scene().get();
    const ScheduleReport& schedule = *m_document.analysis().schedule();
    if (!scene || scene->report->model != schedule.model)
        return;
    const Axis steps = axis();
    int coveredUpTo = 0;
    for (const layout::Group& group : scene->diagram->groups.all) {
        if (group.kind != layout::GroupKind::Instance || group.begin < coveredUpTo)
            continue;
        coveredUpTo = group.end;
        const auto [first, last] = std::ranges::minmax(
            scene->diagram->groups.opsOf(group) | std::views::transform([&](OpId op) { return schedule.stepOf(op); }));
        if (first >= 0)
            painter.fillRect(QRectF(steps.xOf(first) + 1, lanesTop() - 11,
                                    std::max(1.0, (last + 1 - first) * steps.pitch() - 4), 2.5),
                             theme().repeat);
    }
}

void Timeline::paintLifetimes(QPainter& painter) const {
    const Axis steps = axis();
    const ScheduleReport& schedule = *m_document.analysis().schedule();
    const double pitch = lanePitch();
    const auto lastStepOf = [&](int index) { return plan()->lifetimes[index].last; };
    painter.setPen(Qt::NoPen);
    for (int row = 0; row < schedule.lanes.size() && lanesTop() + row * pitch < height(); ++row) {
        const std::vector<int>& lane = schedule.lanes[row];
        auto next = std::ranges::lower_bound(lane, static_cast<int>(steps.first), {}, lastStepOf);
        while (next != lane.end() && plan()->lifetimes[*next].first < steps.first + steps.span) {
            const Lifetime& life = plan()->lifetimes[*next];
            const QRectF bar(steps.xOf(life.first), lanesTop() + row * pitch,
                             std::max(1.0, (life.last + 1 - life.first) * steps.pitch() - 3), pitch * 0.65);
            const bool isSelected = m_document.selection().contains(originOf(*schedule.model, life.tensor));
            painter.setBrush(faded(theme().accent, isSelected ? 1 : 0.45));
            painter.drawRoundedRect(bar, pitch / 4, pitch / 4);
            next = std::ranges::lower_bound(next + 1, lane.end(), static_cast<int>(steps.stepAt(bar.right() + 1)), {},
                                            lastStepOf);
        }
    }
}

std::optional<int> Timeline::stepAt(QPointF pixel) const {
    const double step = axis().stepAt(pixel.x());
    return pixel.x() >= kGutter && step < stepCount() ? std::optional(static_cast<int>(step)) : std::nullopt;
}

const Lifetime* Timeline::lifetimeAt(QPointF pixel) const {
    const std::optional<int> step = stepAt(pixel);
    if (!step || pixel.y() < lanesTop())
        return nullptr;
    const std::vector<std::vector<int>>& lanes = m_document.analysis().schedule()->lanes;
    if (const auto row = static_cast<size_t>((pixel.y() - lanesTop()) / lanePitch()); row < lanes.size())
        for (const int index : lanes[row])
            if (const Lifetime& life = plan()->lifetimes[index]; life.first <= *step && *step <= life.last)
                return &life;
    return nullptr;
}

QString Timeline::explanationAt(QPointF pixel) const {
    const std::optional<int> step = stepAt(pixel);
    if (!step)
        return {};
    const Model& model = *m_document.analysis().schedule()->model;
    if (const Lifetime* life = lifetimeAt(pixel))
        return qs(text("{}\n{}, live from step {} to {}{}", model[life->tensor].name, bytesText(life->bytes),
                       life->first + 1, life->last + 1,
                       life->sharesWith ? "\nin the memory of " + model[life->sharesWith].name : ""));
    return qs(text("Step {}: {}\n{} live", *step + 1, describe(model, plan()->order[*step]),
                   bytesText(plan()->liveBytes[*step])));
}

bool Timeline::event(QEvent* event) {
    if (event->type() != QEvent::ToolTip)
        return QWidget::event(event);
    const auto* help = static_cast<QHelpEvent*>(event);
    QToolTip::showText(help->globalPos(), plainTip(explanationAt(help->pos())), this);
    return true;
}

void Timeline::mousePressEvent(QMouseEvent* event) {
    m_pressed = event->position();
    m_grabbedStep = axis().stepAt(m_pressed.x());
}

void Timeline::mouseMoveEvent(QMouseEvent* event) {
    scrollTo(m_first + m_grabbedStep - axis().stepAt(event->position().x()), m_span);
}

void Timeline::mouseReleaseEvent(QMouseEvent* event) {
    const std::optional<int> step = stepAt(m_pressed);
    if (!step || (event->position() - m_pressed).manhattanLength() > 4)
        return;
    const Lifetime* life = lifetimeAt(m_pressed);
    m_document.reveal({Part::of(plan()->order[life ? life->first : *step])});
}

void Timeline::wheelEvent(QWheelEvent* event) {
    const Axis steps = axis();
    const double span = std::max(4.0, steps.span * std::pow(0.998, event->angleDelta().y()));
    const double fixed = steps.stepAt(event->position().x());
    scrollTo(fixed - (fixed - steps.first) * span / steps.span - event->angleDelta().x() / steps.pitch(), span);
}

} // namespace tensorloom::ui
