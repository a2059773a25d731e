#include "engine/edits/removal.h"
#include "ui/canvas/canvas.h"
#include "ui/document/captions.h"
#include "ui/widgets/controls.h"

#include <QPainter>
#include <QPen>
#include <QPointF>
#include <QRectF>
#include <QSizeF>
#include <QString>

#include <memory>
#include <optional>
#include <utility>
#include <vector>

namespace tensorloom::ui {
namespace {

// Draws a wire from a result, picks one up by its end, or draws one backwards from an empty operand.
// Dropped on nothing, a new wire asks for an op and a picked-up one is removed.
class WireTool : public Tool {
public:
    WireTool(Canvas& canvas, const Pointer& press)
        : m_canvas(canvas), m_scene(*canvas.scene()), m_press(press), m_loose(press.point) {
        const layout::Diagram& diagram = *m_scene.diagram;
        const layout::Box& box = diagram.boxes[press.hit.box];
        const layout::Pin& pin = (press.hit.kind == Hit::Kind::OutputPin ? box.outputs : box.inputs)[press.hit.index];
        m_fixed = toQt(pin.at);
        if (press.hit.kind == Hit::Kind::OutputPin) {
            m_tensor = pin.tensor;
            return;
        }
        m_socket = socketAt(m_scene, press.hit);
        for (const int index : diagram.wireIndex.itemsIn(layout::Rect{pin.at.x, pin.at.y}.grown(1)))
            if (const layout::Wire& wire = diagram.wires[index];
                wire.to.box == press.hit.box && wire.to.pin == press.hit.index) {
                m_pickedUp = partOf(wire);
                m_tensor = wire.tensor;
                m_socket.reset();
                m_fixed = toQt(wire.path.front());
                canvas.preview().hiddenWire = index;
            }
    }

    void move(const Pointer& pointer) override {
        m_isDragging = m_isDragging || pointer.isDraggedFrom(m_press);
        m_loose = pointer.point;
        if (std::exchange(m_over, pointer.hit) == pointer.hit)
            return;
        const auto [tensor, socket] = endsAt(pointer.hit);
        const Result<void> verdict = tensor && socket ? checkWire(m_scene.model(), tensor, *socket) : Result<void>();
        m_isRefused = !verdict;
        m_remark = !verdict ? qs(verdict.error().message)
                   : tensor ? TypeLabel::onWire(*m_scene.report, tensor).joinedText()
                            : QString();
    }

    void release(const Pointer& pointer) override {
        if (!m_isDragging)
            return;
        Document& document = m_canvas.document();
        const auto [tensor, socket] = endsAt(pointer.hit);
        if (tensor && socket) {
            if (m_pickedUp && Socket::of(*m_pickedUp) == *socket)
                return;
            document.apply("Wire", [&](const Snapshot& model) {
                return m_pickedUp                                      ? moveWire(model, *m_pickedUp, *socket)
                       : pointer.modifiers.testFlag(Qt::ShiftModifier) ? addInto(model, tensor, *socket)
                                                                       : wireUp(model, tensor, *socket);
            });
        } else if (pointer.hit.box >= 0) {
            return;
        } else if (m_pickedUp) {
            document.apply("Unwire", [&](const Snapshot& model) { return removeParts(model, {*m_pickedUp}); });
        } else {
            Placement placement = placementAt(m_canvas, pointer.point);
            placement.after = m_tensor;
            placement.before = m_socket ? std::vector{*m_socket} : std::vector<Socket>{};
            askForRecipe(m_canvas, pointer.pixel.toPoint(), placement);
        }
    }

    void paint(QPainter& painter) const override {
        const layout::Path path = m_socket ? layout::routeWire(fromQt(m_loose), fromQt(m_fixed))
                                           : layout::routeWire(fromQt(m_fixed), fromQt(m_loose));
        painter.strokePath(curveOf(path), QPen(m_isRefused ? theme().error : theme().accent, 2));
        if (m_remark.isEmpty())
            return;
        painter.setFont(m_isRefused ? textFont(13) : codeFont(13));
        const QRectF room =
            painter.boundingRect(QRectF(m_loose + QPointF(20, -26), QSizeF(600, 20)), Qt::AlignLeft, m_remark);
        painter.setPen(Qt::NoPen);
        painter.setBrush(m_isRefused ? theme().errorFill : theme().raised);
        painter.drawRoundedRect(room.adjusted(-6, -3, 6, 3), 5, 5);
        painter.setPen(theme().text);
        painter.drawText(room, Qt::AlignLeft | Qt::TextDontClip, m_remark);
    }

private:
    std::pair<TensorId, std::optional<Socket>> endsAt(const Hit& hit) const {
        if (!m_socket)
            return {m_tensor, socketAt(m_scene, hit)};
        if (hit.box < 0 || m_scene.diagram->boxes[hit.box].outputs.empty())
            return {{}, m_socket};
        return {m_scene.diagram->boxes[hit.box].outputs[hit.kind == Hit::Kind::OutputPin ? hit.index : 0].tensor,
                m_socket};
    }

    Canvas& m_canvas;
    const Scene& m_scene;
    Pointer m_press;
    TensorId m_tensor;              // the fixed end, when drawing forwards
    std::optional<Socket> m_socket; // and when drawing backwards
    std::optional<Part> m_pickedUp;
    QPointF m_fixed;
    QPointF m_loose;
    Hit m_over;
    QString m_remark;
    bool m_isRefused = false;
    bool m_isDragging = false;
};

} // namespace

std::unique_ptr<Tool> startWiring(Canvas& canvas, const Pointer& press) {
    const bool isOnPin = press.hit.kind == Hit::Kind::OutputPin ||
                         (press.hit.kind == Hit::Kind::InputPin && socketAt(*canvas.scene(), press.hit));
    return press.button == Qt::LeftButton && isOnPin ? std::make_unique<WireTool>(canvas, press) : nullptr;
}

} // namespace tensorloom::ui
