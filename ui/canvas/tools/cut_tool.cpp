#include "ui/canvas/canvas.h"
#include "ui/document/captions.h"

#include <QPainter>

#include <memory>
#include <vector>

namespace tensorloom::ui {
namespace {

// Removes the wires that a stroke crosses, or those of the pin that it starts on.
class CutTool : public Tool {
public:
    CutTool(Canvas& canvas, const Pointer& press) : Tool(canvas, press), m_stroke{press.point} {
        const Hit& hit = press.hit;
        if (!hit.isOnPin())
            return;
        for (const layout::Wire& wire : canvas.scene()->diagram->wires)
            if (const layout::WireEnd end = hit.kind == Hit::Kind::InputPin ? wire.to : wire.from;
                end.box == hit.box && end.pin == hit.index)
                cut(wire);
    }

    void move(const Pointer& pointer) override {
        const layout::Diagram& diagram = *m_canvas.scene()->diagram;
        const QLineF step(m_stroke.last(), pointer.point);
        m_stroke << pointer.point;
        for (const int index : diagram.wireIndex.itemsIn(layout::Rect::between(fromQt(step.p1()), fromQt(step.p2())))) {
            const std::vector<layout::Point> points = layout::flatten(diagram.wires[index].path);
            for (size_t i = 1; i < points.size(); ++i)
                if (step.intersects({toQt(points[i - 1]), toQt(points[i])}) == QLineF::BoundedIntersection)
                    cut(diagram.wires[index]);
        }
    }

    void release(const Pointer&) override {
        if (!m_wires.empty())
            m_canvas.document().apply({"remove", m_wires}, "Cut Wires");
    }

    void paint(QPainter& painter) const override {
        painter.setPen(QPen(theme().error, 1.5 / m_canvas.viewport().scale, Qt::DashLine));
        painter.drawPolyline(m_stroke);
    }

private:
    void cut(const layout::Wire& wire) {
        if (wire.reader.op || m_canvas.scene()->diagram->boxes[wire.to.box].kind == layout::BoxKind::Output)
            m_wires.insert(partOf(wire));
    }

    QPolygonF m_stroke;
    Parts m_wires;
};

} // namespace

std::unique_ptr<Tool> startCutting(Canvas& canvas, const Pointer& press) {
    const bool isCut =
        press.button == Qt::RightButton
            ? press.modifiers.testFlag(Qt::ControlModifier)
            : canvas.isHeld(Qt::Key_Y) || (press.hit.isOnPin() && press.modifiers.testFlag(Qt::AltModifier));
    return isCut ? std::make_unique<CutTool>(canvas, press) : nullptr;
}

} // namespace tensorloom::ui
