#pragma once

#include "ui/canvas/hit.h"

#include <QPointF>

#include <memory>

class QPainter;

namespace tensorloom::ui {

class Canvas;

struct Pointer {
    QPointF pixel;
    QPointF point; // in the scene
    Hit hit;
    Qt::MouseButton button = Qt::NoButton;
    Qt::KeyboardModifiers modifiers;

    bool isDraggedFrom(const Pointer& press) const { return (pixel - press.pixel).manhattanLength() > 5; }
};

// One gesture, from press to release. It previews while it lasts and edits on release; Escape just destroys it.
// The canvas keeps its scene meanwhile, so a tool may hold indices into it.
class Tool {
public:
    Tool(Canvas& canvas, const Pointer& press) : m_canvas(canvas), m_press(press) {}
    virtual ~Tool() = default;
    virtual void move(const Pointer&) {}
    virtual void release(const Pointer&) {}
    // Over the scene, in its coordinates.
    virtual void paint(QPainter&) const {}

protected:
    Canvas& m_canvas;
    const Pointer m_press;
};

// Each gives null for a press that does not start its gesture.
using StartGesture = std::unique_ptr<Tool> (*)(Canvas& canvas, const Pointer& press);
std::unique_ptr<Tool> startPanning(Canvas& canvas, const Pointer& press);
std::unique_ptr<Tool> startPreviewing(Canvas& canvas, const Pointer& press);
std::unique_ptr<Tool> startCutting(Canvas& canvas, const Pointer& press);
std::unique_ptr<Tool> startWiring(Canvas& canvas, const Pointer& press);
std::unique_ptr<Tool> startMovingNote(Canvas& canvas, const Pointer& press);
std::unique_ptr<Tool> startMoving(Canvas& canvas, const Pointer& press);
std::unique_ptr<Tool> startSelecting(Canvas& canvas, const Pointer& press);

} // namespace tensorloom::ui
