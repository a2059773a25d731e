#include "ui/features/schedule/order_overlay.h"

#include "engine/schedule/rules.h"
#include "ui/canvas/canvas.h"
#include "ui/features/schedule/timeline.h"
#include "ui/kit/painting.h"

#include <QPainter>
#include <QPainterPath>

#include <cmath>

namespace tensorloom::ui {
namespace {

constexpr double kLegibleScale = 0.4;

// Rules leave and reach boxes at their sides, since wires have the tops and bottoms.
void paintRule(QPainter& painter, const QRectF& from, const QRectF& to, bool isTied, double scale) {
    constexpr double kReach = 46;
    const bool isAcross = to.left() > from.right() + 8 || to.right() < from.left() - 8;
    const double leaving = isAcross && to.left() < from.left() ? -1 : 1;
    const double arriving = isAcross ? -leaving : 1;
    const auto sideOf = [](const QRectF& box, double side, double drop) {
        return QPointF(side > 0 ? box.right() : box.left(), box.top() + std::min(drop, box.height()));
    };
    const QPointF start = sideOf(from, leaving, 20);
    const QPointF tip = sideOf(to, arriving, 10);
    const QPointF end = tip + QPointF(arriving * 8, 0);
    const double reach = isAcross ? std::clamp(std::abs(end.x() - start.x()) / 2, 16.0, 2 * kReach) : kReach;
    QPainterPath path(start);
    path.cubicTo(start + QPointF(leaving * reach, 0), end + QPointF(arriving * reach, 0), end);
    // Dashing costs by the length, also outside the view.
    const bool isDashed = !isTied && (end - start).manhattanLength() * scale < 4000;
    painter.strokePath(
        path, QPen(theme().warning, std::max(isTied ? 2.4 : 1.6, 1 / scale), isDashed ? Qt::DashLine : Qt::SolidLine));
    painter.setPen(Qt::NoPen);
    painter.setBrush(theme().warning);
    painter.drawPolygon(QPolygonF{tip, end + QPointF(0, 4.5), end - QPointF(0, 4.5)});
}

void paintRules(QPainter& painter, const Scene& scene, const QRectF& visible, double scale) {
    constexpr int kMostRules = 300;
    const layout::Diagram& diagram = *scene.diagram;
    if (annotationsOf(scene.model()).orderRules.empty())
        return;
    // Rules are not routed, so they pass behind the boxes in their way.
    QPainterPath outsideBoxes;
    outsideBoxes.addRect(visible);
    for (const int box : diagram.boxIndex.itemsIn(fromQt(visible)))
        outsideBoxes.addRect(toQt(diagram.boxes[box].rect));
    painter.setClipPath(outsideBoxes);
    int painted = 0;
    for (const auto& [earlier, later, isTied] : annotationsOf(scene.model()).orderRules) {
        const int from = diagram.boxOf(earlier);
        const int to = diagram.boxOf(later);
        if (from < 0 || to < 0 || from == to)
            continue;
        const layout::Rect& a = diagram.boxes[from].rect;
        const layout::Rect& b = diagram.boxes[to].rect;
        if (a.united(b).grown(50).touches(fromQt(visible)) && painted++ < kMostRules)
            paintRule(painter, toQt(a), toQt(b), isTied, scale);
    }
    painter.setClipping(false);
}

void paintPins(QPainter& painter, const Scene& scene, const QRectF& visible) {
    painter.setFont(textFont(11, true));
    painter.setPen(theme().warning);
    for (const int index : scene.diagram->boxIndex.itemsIn(fromQt(visible)))
        if (const layout::Box& box = scene.diagram->boxes[index];
            box.op && annotationsOf(scene.model()[box.op]).isPinned.value_or(false))
            painter.drawText(QRectF(box.rect.x, box.rect.y - 16, box.rect.width - 2, 15), Qt::AlignRight, "pinned");
}

// A wire is lit while its tensor is made and its reader has yet to finish.
void paintLiveWires(QPainter& painter, const Scene& scene, const QRectF& visible, const ScheduleReport& schedule,
                    int step) {
    const QPen pen(theme().warning, 2.4);
    for (const int index : scene.diagram->wireIndex.itemsIn(fromQt(visible))) {
        const layout::Wire& wire = scene.diagram->wires[index];
        const Lifetime* life = schedule.lifetimeOf(wire.tensor);
        const int read = schedule.lastStepOf(wire.reader.op);
        if (life && !wire.path.empty() && life->first <= step &&
            step <= (read >= 0 ? std::min(read, life->last) : life->last))
            painter.strokePath(curveOf(wire.path), pen);
    }
}

const layout::Box* currentBox(const Canvas& canvas, const Chart& chart) {
    if (!canvas.scene() || !chart.schedule || !chart.cursor)
        return nullptr;
    for (const OpId op : chart.plan().pathTo(*chart.schedule->model, *chart.cursor) | std::views::reverse)
        if (const int box = canvas.scene()->diagram->boxOf(op); box >= 0)
            return &canvas.scene()->diagram->boxes[box];
    return nullptr;
}

void paintOverlay(QPainter& painter, const Canvas& canvas, const Chart& chart) {
    const Scene& scene = *canvas.scene();
    const double scale = canvas.viewport().scale;
    const QRectF visible = canvas.visibleArea();
    painter.setRenderHint(QPainter::Antialiasing, true);
    if (!needsOverview(scene, visible, scale)) {
        if (chart.schedule && chart.cursor)
            paintLiveWires(painter, scene, visible, *chart.schedule, *chart.cursor);
        paintRules(painter, scene, visible, scale);
    }
    if (scale >= kLegibleScale)
        paintPins(painter, scene, visible);
    if (const layout::Box* box = currentBox(canvas, chart))
        paintRounded(painter, toQt(box->rect.grown(std::max(3.0, 3 / scale))), 9,
                     QPen(theme().warning, std::max(2.4, 2 / scale)), faded(theme().warning, 0.14));
}

class OrderingTool : public Tool {
public:
    OrderingTool(Canvas& canvas, const Pointer& press)
        : Tool(canvas, press), m_from(*opBoxAt(canvas, press)), m_at(press) {}

    static const layout::Box* opBoxAt(const Canvas& canvas, const Pointer& pointer) {
        const layout::Box* box = pointer.hit.box < 0 ? nullptr : &canvas.scene()->diagram->boxes[pointer.hit.box];
        return box && box->kind == layout::BoxKind::Op ? box : nullptr;
    }

    void move(const Pointer& pointer) override { m_at = pointer; }

    void release(const Pointer& pointer) override {
        if (const layout::Box* to = opBoxAt(m_canvas, pointer); to && to != &m_from)
            askForRule(m_canvas.document(), {m_from.op, to->op, pointer.modifiers.testFlag(Qt::ShiftModifier)});
    }

    void paint(QPainter& painter) const override {
        if (const layout::Box* to = opBoxAt(m_canvas, m_at); to != &m_from)
            paintRule(painter, toQt(m_from.rect), to ? toQt(to->rect) : QRectF(m_at.point, QSizeF(0, 0)),
                      m_at.modifiers.testFlag(Qt::ShiftModifier), m_canvas.viewport().scale);
    }

private:
    const layout::Box& m_from;
    Pointer m_at;
};

// With D held, a drag from one op to another adds a rule; with Shift too, a tie.
std::unique_ptr<Tool> startOrdering(Canvas& canvas, const Pointer& press) {
    const bool isOrdering = press.button == Qt::LeftButton && canvas.isHeld(Qt::Key_D);
    return isOrdering && OrderingTool::opBoxAt(canvas, press) ? std::make_unique<OrderingTool>(canvas, press) : nullptr;
}

} // namespace

void showOrderOnCanvas(Canvas& canvas, const Timeline& timeline) {
    canvas.addGesture(startOrdering);
    QObject::connect(&canvas, &Canvas::painted, &timeline,
                     [&](QPainter* painter) { paintOverlay(*painter, canvas, timeline.chart()); });
    const auto showCurrentBox = [&] {
        const layout::Box* box = currentBox(canvas, timeline.chart());
        if (Viewport view = canvas.viewport(); box && !canvas.visibleArea().contains(toQt(box->rect))) {
            view.pin(toQt(box->rect.centre()), canvas.rect().center());
            canvas.setViewport(view);
        }
    };
    QObject::connect(&timeline, &Timeline::changed, &canvas,
                     [&, showCurrentBox, followed = std::optional<int>()] mutable {
                         canvas.update();
                         if (std::exchange(followed, timeline.chart().cursor) != timeline.chart().cursor)
                             showCurrentBox();
                     });
    // A command that opens the workspace sets the step before the layout for the narrower canvas is there.
    QObject::connect(
        &canvas, &Canvas::sceneAdopted, &timeline,
        [&timeline, showCurrentBox] {
            if (timeline.hasFocus())
                showCurrentBox();
        },
        Qt::QueuedConnection);
}

void askForRule(Document& document, const OrderRule& rule) {
    if (document.apply({"add_rule", rule.earlier, rule.later, rule.isTied}))
        return;
    if (const std::vector<OpId> cycle = cycleClosedBy(document.snapshot(), rule); !cycle.empty())
        document.reveal(partsOf(cycle));
}

} // namespace tensorloom::ui
