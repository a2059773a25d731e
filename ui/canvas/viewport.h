#pragma once

#include "engine/layout/geometry.h"

#include <QPointF>
#include <QRectF>

namespace tensorloom::ui {

inline QPointF toQt(layout::Point point) {
    return {point.x, point.y};
}
inline QRectF toQt(const layout::Rect& rect) {
    return {rect.x, rect.y, rect.width, rect.height};
}
inline layout::Point fromQt(QPointF point) {
    return {point.x(), point.y()};
}
inline layout::Rect fromQt(const QRectF& rect) {
    return {rect.x(), rect.y(), rect.width(), rect.height()};
}

// Which part of the scene the canvas shows: pixel = point * scale + offset.
struct Viewport {
    QPointF offset;
    double scale = 1;

    QPointF toPixel(QPointF point) const { return point * scale + offset; }
    QPointF toScene(QPointF pixel) const { return (pixel - offset) / scale; }
    QRectF toScene(const QRectF& pixels) const { return {toScene(pixels.topLeft()), pixels.size() / scale}; }
    void pin(QPointF point, QPointF pixel) { offset = pixel - point * scale; }
};

} // namespace tensorloom::ui
