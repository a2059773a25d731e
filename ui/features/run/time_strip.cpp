#include "ui/features/run/time_strip.h"

#include "engine/runtime/profiling.h"
#include "ui/kit/controls.h"
#include "ui/kit/painting.h"
#include "ui/kit/theme.h"

#include <QPainter>

#include <cmath>

namespace tensorloom::ui {
namespace {

constexpr int kBarHeight = 24;
constexpr int kScaleHeight = 16;
constexpr double kNarrowestWindow = 1e-5;
constexpr double kNarrowestLabel = 30;

} // namespace

TimeStrip::TimeStrip()
    : Plot("Measured timeline", "Each step is as wide as its time. The wheel zooms, and dragging pans") {
    setFixedHeight(kBarHeight + kScaleHeight);
    setFocusPolicy(Qt::StrongFocus);
}

void TimeStrip::setReport(std::shared_ptr<const ProfileReport> report) {
    m_report = std::move(report);
    showAll();
    setCurrentStep(-1);
}

void TimeStrip::setCurrentStep(int step) {
    m_current = step;
    if (step >= 0 && !rectOf(step).intersects(rect()))
        bringIntoView(shareAt(rectOf(step).center().x()));
    update();
}

int TimeStrip::stepAt(double x) const {
    const std::vector<ProfileStep>& steps = m_report->profile.steps;
    return std::max(
        0,
        static_cast<int>(std::ranges::upper_bound(steps, secondsAt(x), {}, &ProfileStep::start) - steps.begin()) - 1);
}

QRectF TimeStrip::rectOf(int step) const {
    const ProfileStep& timed = m_report->profile.steps[step];
    const double left = xAt(timed.start);
    return {left, 0, std::max(1.0, xAt(timed.start + timed.seconds) - left), kBarHeight};
}

double TimeStrip::narrowestWindow() const {
    return kNarrowestWindow;
}

void TimeStrip::paintStep(QPainter& painter, int step) const {
    const ProfileStep& timed = m_report->profile.steps[step];
    const Op& op = (*m_report->measured)[timed.mainOp];
    QRectF bar = rectOf(step).intersected(rect());
    bar.setRight(bar.right() - (bar.width() > 3 ? 1 : 0));
    painter.fillRect(bar, faded(colourOf(familyOf(op)), step % 2 == 0 ? 0.5 : 0.36));
    if (bar.width() < kNarrowestLabel)
        return;
    painter.setPen(theme().text);
    const std::string words =
        m_report->layerTitles.empty() ? opTypesOf(*m_report->measured, timed) : m_report->layerTitles[step];
    painter.drawText(bar, Qt::AlignCenter | Qt::TextSingleLine,
                     elided(QFontMetricsF(painter.font()), qs(words), bar.width() - 4, Qt::ElideRight));
}

void TimeStrip::paintScale(QPainter& painter) const {
    constexpr int kLabelRoom = 64;
    const double interval = roundedUp(secondsAt(1.5 * kLabelRoom) - secondsAt(0));
    painter.setPen(theme().muted);
    for (int64_t tick = std::llround(std::ceil(secondsAt(0) / interval));; ++tick) {
        const double seconds = static_cast<double>(tick) * interval;
        const double x = xAt(seconds);
        if (x > width() - kLabelRoom)
            return;
        const bool isBrief = m_report->profile.seconds() < 1e-3;
        painter.drawLine(QLineF(x, kBarHeight, x, kBarHeight + 5));
        painter.drawText(QRectF(x + 3, kBarHeight, kLabelRoom, kScaleHeight), Qt::AlignVCenter,
                         qs(text("{:.8g} {}", seconds * (isBrief ? 1e6 : 1e3), isBrief ? "µs" : "ms")));
    }
}

// Of the steps within one pixel, only the first is drawn.
void TimeStrip::paint(QPainter& painter) {
    for (int step = stepAt(0); step < stepCount() && rectOf(step).left() < width();) {
        paintStep(painter, step);
        step = std::max(step + 1, stepAt(rectOf(step).left() + 1));
    }
    paintScale(painter);
    painter.setPen(QPen(theme().text, 2));
    if (m_current >= 0)
        painter.drawRect(rectOf(m_current).intersected(rect()).adjusted(0, 1, -1, -1));
}

std::string TimeStrip::tipAt(QPointF pixel) const {
    return m_report->explanation(m_report->profile.steps[stepAt(pixel.x())]).toStdString();
}

} // namespace tensorloom::ui
