#pragma once

#include "ui/canvas/hit.h"
#include "ui/document/reports.h"

#include <QColor>
#include <QPainterPath>
#include <QPointF>

#include <set>

class QPainter;
class QRectF;

namespace tensorloom::ui {

// What a gesture shows before it commits.
struct Preview {
    std::set<int> movedBoxes;
    QPointF shift;
    int hiddenWire = -1;
    int markedWire = -1;
};

struct PaintState {
    const Parts& selection;
    const Preview& preview;
    Hit hovered;
    double scale = 1;
};

// Paints what touches `visible`, in scene coordinates. As the scale falls, text goes first, then curves and corners.
void paintScene(QPainter& painter, const Scene& scene, const QRectF& visible, const PaintState& state);

QPainterPath curveOf(const layout::Path& path);
// The colour of a box too small to show more.
QColor blockColourOf(const Scene& scene, const layout::Box& box);

} // namespace tensorloom::ui
