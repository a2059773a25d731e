#include "ui/canvas/canvas.h"
#include "ui/document/captions.h"
#include "ui/document/debugger.h"
#include "ui/kit/theme.h"

#include <QPainter>

#include <memory>

namespace tensorloom::ui {
namespace {

class PanTool : public Tool {
public:
    PanTool(Canvas& canvas, const Pointer& press) : Tool(canvas, press) { canvas.setCursor(Qt::ClosedHandCursor); }

    void move(const Pointer& pointer) override {
        Viewport viewport = m_canvas.viewport();
        viewport.pin(m_press.point, pointer.pixel);
        m_canvas.moveView(viewport);
    }
};

class PreviewTool : public Tool {
public:
    using Tool::Tool;

    void release(const Pointer&) override {
        Hit hit = m_press.hit;
        if (hit.kind == Hit::Kind::Row) // anywhere on an op means its result
            hit.kind = Hit::Kind::Box;
        m_canvas.document().debugger().preview(tensorAt(*m_canvas.scene(), hit));
    }
};

// A click selects a wire or a frame's ops; a drag selects the boxes that its rectangle touches.
class SelectTool : public Tool {
public:
    SelectTool(Canvas& canvas, const Pointer& press) : Tool(canvas, press) {
        if (press.modifiers & (Qt::ShiftModifier | Qt::ControlModifier))
            m_kept = canvas.document().selection();
    }

    void move(const Pointer& pointer) override {
        if (!m_area.isNull() || pointer.isDraggedFrom(m_press))
            m_area = QRectF(m_press.point, pointer.point).normalized();
    }

    void release(const Pointer&) override {
        const Scene& scene = *m_canvas.scene();
        const layout::Diagram& diagram = *scene.diagram;
        if (m_area.isNull()) {
            m_kept.merge(partsAt(scene, m_press.hit));
        } else {
            for (const int box : diagram.boxIndex.itemsIn(fromQt(m_area)))
                if (diagram.boxes[box].kind != layout::BoxKind::Stub)
                    m_kept.merge(partsOf(scene, diagram.boxes[box]));
            for (const NoteBox& note : scene.notes)
                if (m_area.contains(toQt(note.rect)))
                    m_kept.insert(Part::note(note.id));
        }
        m_canvas.document().select(m_kept);
    }

    void paint(QPainter& painter) const override {
        painter.setPen(QPen(theme().accent, 0));
        painter.setBrush(faded(theme().accent, 0.1));
        if (!m_area.isNull())
            painter.drawRect(m_area);
    }

private:
    Parts m_kept;
    QRectF m_area;
};

} // namespace

std::unique_ptr<Tool> startPanning(Canvas& canvas, const Pointer& press) {
    const bool isPan =
        press.button == Qt::MiddleButton || (press.button == Qt::LeftButton && canvas.isHeld(Qt::Key_Space));
    return isPan ? std::make_unique<PanTool>(canvas, press) : nullptr;
}

std::unique_ptr<Tool> startPreviewing(Canvas& canvas, const Pointer& press) {
    const TensorId tensor = tensorAt(*canvas.scene(), press.hit);
    const bool isPreview =
        press.button == Qt::LeftButton && press.modifiers == (Qt::ControlModifier | Qt::ShiftModifier);
    return isPreview && tensor ? std::make_unique<PreviewTool>(canvas, press) : nullptr;
}

std::unique_ptr<Tool> startSelecting(Canvas& canvas, const Pointer& press) {
    return press.button == Qt::LeftButton ? std::make_unique<SelectTool>(canvas, press) : nullptr;
}

} // namespace tensorloom::ui
