#pragma once

#include "ui/canvas/hit.h"
#include "ui/document/scene.h"
#include "ui/kit/theme.h"

#include <QColor>
#include <QPainterPath>
#include <QPointF>

#include <set>

class QPainter;
class QRectF;

namespace tensorloom::ui {

class OverlayPainter;

// What a gesture shows before it commits.
struct Preview {
    std::set<int> movedBoxes;
    QPointF shift;
    int hiddenWire = -1;
    int markedWire = -1;
    int movedNote = -1;
};

// A word and a colour on a box, as a comparison gives them.
struct Mark {
    QString word;
    QColor Theme::* colour = nullptr;
};

struct PaintState {
    const Parts& selection;
    const Preview& preview;
    Hit hovered;
    double scale = 1;
    const std::map<int, Mark>* marks = nullptr; // by box
    const OverlayPainter* overlays = nullptr;
    bool isFigure = false; // it has nothing that is only there to be clicked
};

// Paints what touches `visible`, in scene coordinates. Text goes as the scale falls.
void paintScene(QPainter& painter, const Scene& scene, const QRectF& visible, const PaintState& state);
// Whether so much is in view that only the overview can be painted in time.
bool needsOverview(const Scene& scene, const QRectF& visible, double scale);

QPainterPath curveOf(const layout::Path& path);

} // namespace tensorloom::ui
