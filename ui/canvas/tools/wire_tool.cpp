#include "ui/canvas/adding.h"
#include "ui/canvas/canvas.h"
#include "ui/canvas/in_place.h"
#include "ui/document/captions.h"
#include "ui/kit/controls.h"
#include "ui/kit/painting.h"

#include <QPainter>

#include <utility>

namespace tensorloom::ui {
namespace {

// What dropping a wire would lead to.
struct Forecast {
    QString remark;
    bool isTrouble = false;
    std::optional<Fix> fix;
};

Forecast forecastOf(const Result<Snapshot>& wired, OpId reader, const EditOptions& options) {
    if (!wired)
        return {qs(wired.error().message), true};
    const Model& model = **wired;
    const Shapes shapes = inferShapes(model, {.stop = options.stop, .earlier = options.known});
    if (options.stop.stop_requested())
        return {};
    const auto problem = std::ranges::find(shapes.problems, reader, &Diagnostic::op);
    if (problem == shapes.problems.end()) {
        const ValueType& result = shapes.type(model[reader].result(0));
        return {result.isKnown() ? qs(text("{} gives {}", model[reader].type, result.text())) : QString()};
    }
    Forecast forecast{qs(problem->message), true, fixFor(model, shapes, *problem)};
    if (forecast.fix)
        forecast.remark += "\nDrop with Alt: " + qs(forecast.fix->label);
    return forecast;
}

void paintRemark(QPainter& painter, QPointF beside, const Forecast& forecast) {
    if (forecast.remark.isEmpty())
        return;
    constexpr int kFlags = int{Qt::AlignLeft} | int{Qt::TextWordWrap};
    painter.setFont(forecast.isTrouble ? textFont(13) : codeFont(13));
    QRectF room = painter.boundingRect(QRectF(0, 0, 340, 20), kFlags, forecast.remark);
    room.moveBottomLeft(beside + QPointF(22, -12));
    paintRounded(painter, room.adjusted(-7, -4, 7, 4), 5, forecast.isTrouble ? theme().error : theme().border,
                 forecast.isTrouble ? theme().errorFill : theme().raised);
    painter.setPen(theme().text);
    painter.drawText(room, kFlags | Qt::TextDontClip, forecast.remark);
}

// Draws a wire from a result, picks one up by its end, or draws one backwards from an empty operand.
// Dropped on nothing, a new wire asks for an op and a picked-up one is removed.
class WireTool : public Tool {
public:
    WireTool(Canvas& canvas, const Pointer& press)
        : Tool(canvas, press), m_scene(*canvas.scene()), m_loose(press.point) {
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
        m_forecast = {tensor ? TypeLabel::onWire(m_scene, tensor).joinedText() : QString()};
        m_forecaster.cancel();
        if (!tensor || !socket || !socket->operand.op)
            return;
        m_forecaster.start([this, edit = editFor(pointer), model = m_canvas.document().snapshot(),
                            known = m_canvas.document().known(), reader = socket->operand.op](const Job& job) {
            const EditOptions options{known, job.stop()};
            job.deliver([this, forecast = forecastOf(applyEdit(model, edit, options), reader, options)] {
                m_forecast = forecast;
                m_canvas.setAccessibleDescription(forecast.remark);
                m_canvas.update();
            });
        });
    }

    void release(const Pointer& pointer) override {
        Document& document = m_canvas.document();
        const auto [tensor, socket] = endsAt(pointer.hit);
        if (!m_isDragging) {
            if (m_socket && !m_socket->output)
                typeInPlace(m_canvas, m_press.hit);
        } else if (tensor && socket) {
            std::vector edits{editFor(pointer)};
            if (m_forecast.fix && pointer.modifiers.testFlag(Qt::AltModifier))
                edits.emplace_back("fix", socket->operand.op, m_forecast.fix->label);
            if (!m_pickedUp || Socket::of(*m_pickedUp) != *socket)
                document.applyAll("Wire", edits);
        } else if (pointer.hit.box < 0 && m_pickedUp) {
            document.apply({"remove", Parts{*m_pickedUp}}, "Unwire");
        } else if (pointer.hit.box < 0) {
            Placement placement = placementAt(m_canvas, pointer.point);
            placement.after = m_tensor;
            placement.before = m_socket ? std::vector{*m_socket} : std::vector<Socket>{};
            askForEntry(m_canvas, pointer.pixel.toPoint(), placement, true);
        }
    }

    void paint(QPainter& painter) const override {
        const layout::Path path = m_socket ? layout::routeWire(fromQt(m_loose), fromQt(m_fixed))
                                           : layout::routeWire(fromQt(m_fixed), fromQt(m_loose));
        painter.strokePath(curveOf(path), QPen(m_forecast.isTrouble ? theme().error : theme().accent, 2));
        paintRemark(painter, m_loose, m_forecast);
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

    // Both ends must be there.
    Edit editFor(const Pointer& pointer) const {
        const auto [tensor, socket] = endsAt(pointer.hit);
        if (const layout::Box& box = m_scene.diagram->boxes[pointer.hit.box]; !m_socket && box.group >= 0)
            return {"wire_layer", tensor, partsOf(m_scene, box)};
        if (m_pickedUp)
            return {"move_wire", *m_pickedUp, socket};
        return {pointer.modifiers.testFlag(Qt::ShiftModifier) ? "add_into" : "wire", tensor, socket};
    }

    const Scene& m_scene;
    TensorId m_tensor;              // the fixed end, when drawing forwards
    std::optional<Socket> m_socket; // and when drawing backwards
    std::optional<Part> m_pickedUp;
    QPointF m_fixed;
    QPointF m_loose;
    Hit m_over;
    Forecast m_forecast;
    bool m_isDragging = false;
    Worker m_forecaster;
};

// Takes all the wires off a result, and has them start at another.
class BundleTool : public Tool {
public:
    BundleTool(Canvas& canvas, const Pointer& press)
        : Tool(canvas, press), m_tensor(tensorAt(*canvas.scene(), press.hit)), m_loose(press.point) {
        for (const layout::Wire& wire : canvas.scene()->diagram->wires)
            if (wire.from.box == press.hit.box && wire.from.pin == press.hit.index)
                m_ends.push_back(wire.path.back());
    }

    void move(const Pointer& pointer) override { m_loose = pointer.point; }

    void release(const Pointer& pointer) override {
        const Hit source =
            pointer.hit.kind == Hit::Kind::OutputPin ? pointer.hit : Hit{Hit::Kind::Box, pointer.hit.box};
        if (const TensorId tensor = tensorAt(*m_canvas.scene(), source); tensor && tensor != m_tensor)
            m_canvas.document().apply({"move_readers", m_tensor, tensor});
    }

    void paint(QPainter& painter) const override {
        for (const layout::Point end : m_ends)
            painter.strokePath(curveOf(layout::routeWire(fromQt(m_loose), end)), QPen(theme().accent, 2));
    }

private:
    TensorId m_tensor;
    QPointF m_loose;
    std::vector<layout::Point> m_ends;
};

} // namespace

std::unique_ptr<Tool> startWiring(Canvas& canvas, const Pointer& press) {
    if (press.button != Qt::LeftButton)
        return nullptr;
    if (press.hit.kind == Hit::Kind::OutputPin && press.modifiers.testFlag(Qt::ControlModifier))
        return std::make_unique<BundleTool>(canvas, press);
    const bool isOnPin =
        press.hit.kind == Hit::Kind::OutputPin ||
        (press.hit.kind == Hit::Kind::InputPin && canvas.scene()->diagram->boxes[press.hit.box].group < 0 &&
         socketAt(*canvas.scene(), press.hit));
    return isOnPin ? std::make_unique<WireTool>(canvas, press) : nullptr;
}

} // namespace tensorloom::ui
