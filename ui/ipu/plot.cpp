#include "ui/ipu/plot.h"

#include "ui/theme/theme.h"
#include "ui/widgets/controls.h"

#include <QHelpEvent>
#include <QMouseEvent>
#include <QPainter>
#include <QToolTip>

namespace tensorloom::ui {
namespace {

QPoint directionOf(int key) {
    return {int{key == Qt::Key_Right} - int{key == Qt::Key_Left}, int{key == Qt::Key_Down} - int{key == Qt::Key_Up}};
}

} // namespace

Plot::Plot(Estimator& estimator, const QString& name, const QString& tip) : m_estimator(estimator) {
    nameControl(this, name, tip);
    setFocusPolicy(Qt::StrongFocus);
    setMinimumSize(120, 50);
    for (const auto changed : {&Estimator::reportChanged, &Estimator::choiceChanged})
        connect(&estimator, changed, this, qOverload<>(&QWidget::update));
}

bool Plot::event(QEvent* event) {
    return handle(event) || QWidget::event(event);
}

bool Plot::handle(QEvent* event) {
    constexpr std::array kHandled{QEvent::Paint, QEvent::ToolTip, QEvent::MouseButtonPress, QEvent::MouseMove,
                                  QEvent::KeyPress};
    if (!std::ranges::contains(kHandled, event->type()) || !m_estimator.report())
        return false;
    if (event->type() == QEvent::Paint) {
        QPainter painter(this);
        painter.setFont(textFont(11));
        paint(painter);
        return true;
    }
    if (event->type() == QEvent::ToolTip) {
        const auto* hover = static_cast<QHelpEvent*>(event);
        const std::string tip = tipAt(hover->pos());
        if (!tip.empty())
            QToolTip::showText(hover->globalPos(), plainTip(qs(tip)), this);
        return !tip.empty();
    }
    if (event->type() == QEvent::KeyPress) {
        const QPoint direction = directionOf(static_cast<QKeyEvent*>(event)->key());
        if (!direction.isNull())
            moveChoice(direction);
        return !direction.isNull();
    }
    if (const auto* mouse = static_cast<QMouseEvent*>(event); mouse->buttons().testFlag(Qt::LeftButton))
        chooseAt(mouse->position());
    return true;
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
    put("estimated", theme().muted, 12);
    for (const Key& key : keys) {
        if (line.width() < kSwatch + painter.fontMetrics().horizontalAdvance(qs(key.meaning)))
            break;
        painter.fillRect(QRectF(line.left(), line.center().y() - 4, 9, 9), key.colour);
        line.setLeft(line.left() + kSwatch);
        put(key.meaning, theme().muted, 9);
    }
}

void Plot::write(QPainter& painter, const QRectF& area, Qt::Alignment alignment, const std::string& words,
                 const QColor& colour) {
    painter.setPen(colour);
    painter.drawText(area, static_cast<int>(alignment | Qt::AlignVCenter) | int{Qt::TextSingleLine},
                     painter.fontMetrics().elidedText(qs(words), Qt::ElideRight, qCeil(area.width())));
}

} // namespace tensorloom::ui
