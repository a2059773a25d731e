#pragma once

#include <QPainter>

namespace tensorloom::ui {

// Leaves the painter with that pen and brush.
inline void paintRounded(QPainter& painter, const QRectF& rect, double radius, const QPen& pen, const QBrush& brush) {
    painter.setPen(pen);
    painter.setBrush(brush);
    painter.drawRoundedRect(rect, radius, radius);
}

} // namespace tensorloom::ui
