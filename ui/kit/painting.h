#pragma once

#include <QFontMetricsF>
#include <QPainter>
#include <QRegularExpression>

namespace tensorloom::ui {

// With an ellipsis where it is too long. A number is never cut, since it would read as another.
inline QString elided(const QFontMetricsF& metrics, const QString& words, double width,
                      Qt::TextElideMode where = Qt::ElideMiddle) {
    static const QRegularExpression kTornNumber(R"([\d.,]*…[\d.,]*)");
    QString shown = metrics.elidedText(words, where, width);
    return shown == words ? shown : shown.replace(kTornNumber, "…");
}

// Leaves the painter with that pen and brush.
inline void paintRounded(QPainter& painter, const QRectF& rect, double radius, const QPen& pen, const QBrush& brush) {
    painter.setPen(pen);
    painter.setBrush(brush);
    painter.drawRoundedRect(rect, radius, radius);
}

} // namespace tensorloom::ui
