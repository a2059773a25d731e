#include "ui/profile/time_strip.h"

#include "engine/runtime/profiling.h"
#include "ui/theme/theme.h"
#include "ui/widgets/controls.h"

#include <QApplication>
#include <QKeyEvent>
#include <QPainter>
#include <QToolTip>

#include <cmath>

namespace tensorloom::ui {
namespace {

constexpr int kBarHeight = 24;
constexpr int kScaleHeight = 16;
constexpr double kNarrowestWindow = 1e-5;
constexpr double kNarrowestLabel = 30;
constexpr double kZoomStep = 1.5;
constexpr std::array kOwnKeys{Qt::Key_Left, Qt::Key_Right, Qt::Key_Plus, Qt::Key_Equal, Qt::Key_Minus, Qt::Key_Home};

// The least of 1, 2 and 5 times a power of ten that is at least `seconds`.
double roundInterval(double seconds) {
    const double power = std::pow(10, std::floor(std::log10(seconds)));
    for (const double factor : {1, 2, 5})
        if (factor * power >= seconds)
            return factor * power;
    return 10 * power;
}

} // namespace

TimeStrip::TimeStrip() {
    nameControl(this, "Measured timeline", "Each step is as wide as its time. The wheel zooms, and dragging pans");
    setFixedHeight(kBarHeight + kScaleHeight);
    setFocusPolicy(Qt::StrongFocus);
}

void TimeStrip::setReport(std::shared_ptr<const ProfileReport> report) {
    m_report = std::move(report);
    m_window = {};
    setCurrentStep(-1);
}

void TimeStrip::setCurrentStep(int step) {
    m_current = step;
    if (step >= 0 && !rectOf(step).intersects(rect()))
        m_window = m_window.shifted(rectOf(step).center().x() / width() - 0.5);
    update();
}

double TimeStrip::xOf(double seconds) const {
    return (seconds / m_report->profile.seconds() - m_window.start) / m_window.extent * width();
}

double TimeStrip::secondsAt(double x) const {
    return (m_window.start + x / width() * m_window.extent) * m_report->profile.seconds();
}

int TimeStrip::stepAt(double x) const {
    const std::vector<ProfileStep>& steps = m_report->profile.steps;
    return std::max(
        0,
        static_cast<int>(std::ranges::upper_bound(steps, secondsAt(x), {}, &ProfileStep::start) - steps.begin()) - 1);
}

QRectF TimeStrip::rectOf(int step) const {
    const ProfileStep& timed = m_report->profile.steps[step];
    const double left = xOf(timed.start);
    return {left, 0, std::max(1.0, xOf(timed.start + timed.seconds) - left), kBarHeight};
}

void TimeStrip::zoom(double factor, double x) {
    m_window = m_window.zoomed(factor, std::clamp(x / width(), 0.0, 1.0), kNarrowestWindow);
    update();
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
    painter.drawText(bar, Qt::AlignCenter | Qt::TextSingleLine,
                     painter.fontMetrics().elidedText(qs(opTypesOf(*m_report->measured, timed)), Qt::ElideRight,
                                                      static_cast<int>(bar.width()) - 4));
}

void TimeStrip::paintScale(QPainter& painter) const {
    constexpr int kLabelRoom = 64;
    const double interval = roundInterval(secondsAt(1.5 * kLabelRoom) - secondsAt(0));
    painter.setPen(theme().muted);
    for (int64_t tick = std::llround(std::ceil(secondsAt(0) / interval));; ++tick) {
        const double seconds = static_cast<double>(tick) * interval;
        const double x = xOf(seconds);
        if (x > width() - kLabelRoom)
            return;
        const bool isBrief = m_report->profile.seconds() < 1e-3;
        painter.drawLine(QLineF(x, kBarHeight, x, kBarHeight + 5));
        painter.drawText(QRectF(x + 3, kBarHeight, kLabelRoom, kScaleHeight), Qt::AlignVCenter,
                         qs(text("{:.8g} {}", seconds * (isBrief ? 1e6 : 1e3), isBrief ? "µs" : "ms")));
    }
}

// Of the steps within one pixel, only the first is drawn.
void TimeStrip::paintEvent(QPaintEvent*) {
    if (stepCount() == 0 || m_report->profile.seconds() == 0)
        return;
    QPainter painter(this);
    painter.setFont(textFont(11));
    for (int step = stepAt(0); step < stepCount() && rectOf(step).left() < width();) {
        paintStep(painter, step);
        step = std::max(step + 1, stepAt(rectOf(step).left() + 1));
    }
    paintScale(painter);
    painter.setPen(QPen(theme().text, 2));
    if (m_current >= 0)
        painter.drawRect(rectOf(m_current).intersected(rect()).adjusted(0, 1, -1, -1));
}

bool TimeStrip::event(QEvent* event) {
    if (event->type() == QEvent::ToolTip && stepCount() > 0) {
        const auto* help = static_cast<QHelpEvent*>(event);
        QToolTip::showText(help->globalPos(),
                           plainTip(m_report->explanation(m_report->profile.steps[stepAt(help->pos().x())])), this,
                           QRect(help->pos() - QPoint(3, 3), QSize(7, 7)));
        return true;
    }
    if (event->type() == QEvent::ShortcutOverride) {
        const auto* press = static_cast<QKeyEvent*>(event);
        event->setAccepted(!press->modifiers().testAnyFlags(Qt::ControlModifier | Qt::AltModifier) &&
                           std::ranges::contains(kOwnKeys, press->key()));
        return true;
    }
    return QWidget::event(event);
}

void TimeStrip::mousePressEvent(QMouseEvent* event) {
    m_pointerX = event->position().x();
    m_hasDragged = false;
}

void TimeStrip::mouseMoveEvent(QMouseEvent* event) {
    const double x = event->position().x();
    m_hasDragged = m_hasDragged || std::abs(x - m_pointerX) >= QApplication::startDragDistance();
    if (!m_hasDragged)
        return;
    m_window = m_window.shifted((std::exchange(m_pointerX, x) - x) / width());
    update();
}

void TimeStrip::mouseReleaseEvent(QMouseEvent* event) {
    if (!m_hasDragged && stepCount() > 0 && event->button() == Qt::LeftButton)
        emit stepChosen(stepAt(event->position().x()));
}

void TimeStrip::wheelEvent(QWheelEvent* event) {
    m_window = m_window.shifted(-static_cast<double>(event->angleDelta().x()) / width());
    zoom(std::pow(1.002, event->angleDelta().y()), event->position().x());
}

void TimeStrip::keyPressEvent(QKeyEvent* event) {
    if (stepCount() == 0)
        return QWidget::keyPressEvent(event);
    const double anchor = m_current >= 0 ? rectOf(m_current).center().x() : width() / 2.0;
    switch (event->key()) {
    case Qt::Key_Left: return emit stepChosen(std::max(m_current - 1, 0));
    case Qt::Key_Right: return emit stepChosen(std::min(m_current + 1, stepCount() - 1));
    case Qt::Key_Plus:
    case Qt::Key_Equal: return zoom(kZoomStep, anchor);
    case Qt::Key_Minus: return zoom(1 / kZoomStep, anchor);
    case Qt::Key_Home: return zoom(m_window.extent, anchor);
    default: QWidget::keyPressEvent(event);
    }
}

} // namespace tensorloom::ui
