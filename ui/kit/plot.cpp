#include "ui/kit/plot.h"

#include "ui/kit/controls.h"
#include "ui/kit/theme.h"

#include <QApplication>
#include <QKeyEvent>
#include <QPainter>
#include <QToolTip>

#include <algorithm>
#include <cmath>

namespace tensorloom::ui {

Window Window::zoomed(double factor, double anchor, double leastExtent) const {
    const double next = std::clamp(extent / factor, std::min(leastExtent, 1.0), 1.0);
    return Window{start + anchor * (extent - next), next}.shifted(0);
}

Window Window::shifted(double windows) const {
    return {std::clamp(start + windows * extent, 0.0, 1 - extent), extent};
}

double roundedUp(double least) {
    const double power = std::pow(10, std::floor(std::log10(least)));
    for (const double digit : {1, 2, 5})
        if (digit * power >= least)
            return digit * power;
    return 10 * power;
}

Plot::Plot(const QString& name, const QString& tip, QMarginsF margins) : m_margins(margins) {
    nameControl(this, name, tip);
}

double Plot::xOf(double share) const {
    return area().left() + (share - m_window->start) / m_window->extent * area().width();
}

double Plot::shareAt(double x) const {
    return m_window->start + m_window->extent * (x - area().left()) / area().width();
}

int Plot::columnAt(double x, int64_t count) const {
    const auto columns = static_cast<double>(count);
    return static_cast<int>(std::clamp(std::floor(shareAt(x) * columns), 0.0, columns - 1));
}

void Plot::bringIntoView(double share) {
    if (const double place = (share - m_window->start) / m_window->extent; place < 0 || place > 1)
        *m_window = m_window->shifted(place - 0.5);
    update();
}

void Plot::showAll() {
    *m_window = {};
    update();
}

void Plot::zoom(double factor, double x) {
    *m_window = m_window->zoomed(factor, std::clamp((x - area().left()) / area().width(), 0.0, 1.0), narrowestWindow());
    update();
}

void Plot::paintHead(QPainter& painter, const std::string& title, const std::vector<Key>& keys) const {
    constexpr double kSwatch = 13;
    QRectF line(12, 2, width() - 16, kHeadHeight - 4);
    const auto put = [&](const std::string& words, const QColor& colour, double gap) {
        write(painter, line, Qt::AlignLeft, words, colour);
        line.setLeft(line.left() + painter.fontMetrics().horizontalAdvance(qs(words)) + gap);
    };
    painter.setFont(textFont(12, true));
    put(title, hasFocus() ? theme().accent : theme().text, 5);
    painter.setFont(textFont(11));
    put(m_titleNote, theme().muted, m_titleNote.empty() ? 4 : 12);
    for (const Key& key : keys) {
        if (line.width() < kSwatch + painter.fontMetrics().horizontalAdvance(qs(key.meaning)))
            break;
        painter.fillRect(QRectF(line.left(), line.center().y() - 4, 9, 9), key.colour);
        line.setLeft(line.left() + kSwatch);
        put(key.meaning, theme().muted, 9);
    }
}

void Plot::paintFoot(QPainter& painter, const std::string& left, const std::string& right) const {
    const QRectF foot(area().left(), area().bottom() + 2, area().width(), kFootHeight - 2);
    write(painter, foot, Qt::AlignLeft, left, theme().muted);
    write(painter, foot, Qt::AlignRight, right, theme().muted);
}

void Plot::paintLabel(QPainter& painter, double y, const std::string& words, const QColor& colour) const {
    write(painter, {0, y - 8, area().left() - 6, 16}, Qt::AlignRight, words, colour);
}

void Plot::paintBars(QPainter& painter, std::span<const Bar> bars) const {
    constexpr double kLeastHeight = 2; // or the one item that matters would vanish
    const QRectF plot = area();
    const double pitch = plot.width() / static_cast<double>(bars.size());
    for (double x = plot.left(); const Bar& bar : bars) {
        const double tall = std::max(kLeastHeight, plot.height() * bar.height);
        painter.fillRect(QRectF(x, plot.bottom() - tall, pitch - (pitch > 4 ? 1.5 : 0), tall), bar.colour);
        x += pitch;
    }
}

void Plot::write(QPainter& painter, const QRectF& where, Qt::Alignment alignment, const std::string& words,
                 const QColor& colour) {
    painter.setPen(colour);
    painter.drawText(where, static_cast<int>(alignment | Qt::AlignVCenter) | int{Qt::TextSingleLine},
                     painter.fontMetrics().elidedText(qs(words), Qt::ElideRight, qCeil(where.width())));
}

void Plot::forEachColumn(int64_t count, const std::function<void(int64_t, int64_t)>& visit) const {
    const int64_t columns = std::min<int64_t>(count, std::max(1, qFloor(area().width())));
    for (int64_t column = 0; column < columns; ++column)
        visit(column * count / columns, (column + 1) * count / columns);
}

bool Plot::event(QEvent* event) {
    // A plot that zooms takes these from the window's actions.
    constexpr std::array kOwnKeys{Qt::Key_Left, Qt::Key_Right, Qt::Key_Up,    Qt::Key_Down,
                                  Qt::Key_Plus, Qt::Key_Equal, Qt::Key_Minus, Qt::Key_Home};
    if (event->type() == QEvent::ToolTip && hasData()) {
        const auto* hover = static_cast<QHelpEvent*>(event);
        if (const std::string tip = tipAt(hover->pos()); !tip.empty()) {
            QToolTip::showText(hover->globalPos(), plainTip(qs(tip)), this,
                               QRect(hover->pos() - QPoint(3, 3), QSize(7, 7)));
            return true;
        }
    } else if (event->type() == QEvent::ShortcutOverride) {
        const auto* press = static_cast<QKeyEvent*>(event);
        event->setAccepted(zooms() && !press->modifiers().testAnyFlags(Qt::ControlModifier | Qt::AltModifier) &&
                           std::ranges::contains(kOwnKeys, press->key()));
        return true;
    }
    return QWidget::event(event);
}

void Plot::paintEvent(QPaintEvent*) {
    QPainter painter(this);
    painter.setFont(textFont(11));
    if (hasData())
        paint(painter);
}

void Plot::mousePressEvent(QMouseEvent* event) {
    m_pointerX = event->position().x();
    m_isPanning = false;
    if (m_window->extent == 1)
        mouseMoveEvent(event);
}

void Plot::mouseMoveEvent(QMouseEvent* event) {
    const double x = event->position().x();
    if (!hasData() || !event->buttons().testFlag(Qt::LeftButton))
        return;
    if (m_window->extent == 1)
        return chooseAt(event->position());
    m_isPanning = m_isPanning || std::abs(x - m_pointerX) >= QApplication::startDragDistance();
    if (m_isPanning)
        *m_window = m_window->shifted((std::exchange(m_pointerX, x) - x) / area().width());
    update();
}

void Plot::mouseReleaseEvent(QMouseEvent* event) {
    if (hasData() && m_window->extent < 1 && !m_isPanning && event->button() == Qt::LeftButton)
        chooseAt(event->position());
}

void Plot::wheelEvent(QWheelEvent* event) {
    if (!zooms())
        return event->ignore();
    QPoint angle = event->angleDelta();
    if (event->modifiers().testFlag(Qt::ShiftModifier) && angle.x() == 0)
        angle = angle.transposed();
    *m_window = m_window->shifted(-angle.x() / area().width());
    zoom(std::pow(1.002, angle.y()), event->position().x());
}

void Plot::keyPressEvent(QKeyEvent* event) {
    constexpr double kZoomStep = 1.5;
    const int key = event->key();
    const QPoint arrow(int{key == Qt::Key_Right} - int{key == Qt::Key_Left},
                       int{key == Qt::Key_Down} - int{key == Qt::Key_Up});
    const int closer = int{key == Qt::Key_Plus || key == Qt::Key_Equal} - int{key == Qt::Key_Minus} - arrow.y();
    if (zooms() && closer != 0)
        zoom(std::pow(kZoomStep, closer), xOfChoice());
    else if (zooms() && key == Qt::Key_Home)
        showAll();
    else if (hasData() && !arrow.isNull())
        moveChoice(arrow);
    else
        QWidget::keyPressEvent(event);
}

} // namespace tensorloom::ui
