#include "ui/canvas/scene_painter.h"

#include "ui/canvas/box_painter.h"
#include "ui/canvas/viewport.h"
#include "ui/widgets/controls.h"

#include <QFont>
#include <QFontMetricsF>
#include <QLineF>
#include <QList>
#include <QPainter>
#include <QPen>
#include <QRectF>
#include <QSizeF>
#include <QString>

namespace tensorloom::ui {
namespace {

constexpr double kTextFromScale = 0.33;
constexpr double kCurvesFromScale = 0.12;

class ScenePainter {
public:
    ScenePainter(QPainter& painter, const Scene& scene, const PaintState& state)
        : m_painter(painter), m_scene(scene), m_diagram(*scene.diagram), m_state(state) {}

    void paint(const layout::Rect& area) {
        m_painter.setRenderHint(QPainter::Antialiasing, m_state.scale >= kCurvesFromScale);
        for (const int frame : m_diagram.frameIndex.itemsIn(area))
            paintFrame(m_diagram.frames[frame]);
        const std::vector<int> wires = m_diagram.wireIndex.itemsIn(area);
        if (m_state.scale < kCurvesFromScale)
            paintStraightWires(wires);
        else
            paintWires(wires);
        for (const int box : m_diagram.boxIndex.itemsIn(area.grown(8)))
            if (!isMoved(box))
                paintBoxAt(box);
        m_painter.translate(m_state.preview.shift);
        for (const int box : m_state.preview.movedBoxes)
            paintBoxAt(box);
        m_painter.translate(-m_state.preview.shift);
    }

private:
    bool isMoved(int box) const { return m_state.preview.movedBoxes.contains(box); }

    bool isSelected(const layout::Box& box) const {
        if (m_state.selection.empty())
            return false;
        if (const layout::Group* group = groupOf(m_scene, box))
            return m_state.selection.contains(Part::of(m_diagram.groups.opsOf(*group).front()));
        const std::optional<Part> part = partOf(m_scene.model(), box);
        return part && m_state.selection.contains(*part);
    }

    void paintFrame(const layout::Frame& frame) {
        const layout::Group& group = m_diagram.groups.all[frame.group];
        const bool isRepeat = group.kind != layout::GroupKind::Module;
        const QColor colour = isRepeat ? theme().repeat : theme().faint;
        const QRectF rect = toQt(frame.rect);
        if (std::min(rect.width(), rect.height()) * m_state.scale < 6)
            return;
        // Dashing costs by the length, also outside the view.
        const bool isDashed = group.kind == layout::GroupKind::Instance && rect.height() * m_state.scale < 4000;
        m_painter.setPen(
            QPen(faded(colour, isDashed ? 0.8 : 0.4), 1 / m_state.scale, isDashed ? Qt::DashLine : Qt::SolidLine));
        m_painter.setBrush(faded(colour, group.kind == layout::GroupKind::Instance ? 0.06 : 0.02));
        m_painter.drawRoundedRect(rect, 10, 10);
        if (m_state.scale < kTextFromScale)
            return;
        const QString count = qs(group.kind == layout::GroupKind::Stack ? text(" × {}", group.count)
                                 : isRepeat ? text(" · {} of {}", group.instance + 1, group.count)
                                            : "");
        const QRectF title(rect.left() + 12, rect.top() + 2, rect.width() - 24, 24);
        m_painter.setFont(m_frameFont);
        m_painter.setPen(isRepeat ? colour : theme().muted);
        const QFontMetricsF metrics(m_frameFont);
        m_painter.drawText(
            title, Qt::AlignRight | Qt::AlignVCenter,
            metrics.elidedText(qs(group.name), Qt::ElideRight, title.width() - metrics.horizontalAdvance(count)) +
                count);
    }

    void paintStraightWires(const std::vector<int>& wires) {
        QList<QLineF> lines;
        for (const int index : wires)
            if (const layout::Path& path = m_diagram.wires[index].path;
                !path.empty() && std::abs(path.back().y - path.front().y) * m_state.scale >= 1)
                for (size_t i = 3; i < path.size(); i += 3)
                    lines.emplace_back(toQt(path[i - 3]), toQt(path[i]));
        m_painter.setPen(QPen(theme().wire, 0));
        m_painter.drawLines(lines);
    }

    void paintWires(const std::vector<int>& wires) {
        std::vector<int> marked;
        for (const int index : wires) {
            const layout::Wire& wire = m_diagram.wires[index];
            const bool isMarked =
                index == m_state.preview.markedWire || (m_state.hovered.isOnWire() && m_state.hovered.index == index) ||
                m_state.selection.contains(partOf(wire)) || isSelected(m_diagram.boxes[wire.from.box]) ||
                isSelected(m_diagram.boxes[wire.to.box]);
            if (isMarked)
                marked.push_back(index);
            else
                paintWire(index, theme().wire, 1.6);
        }
        for (const int index : marked)
            paintWire(index, theme().accent,
                      index == m_state.preview.markedWire || m_state.selection.contains(partOf(m_diagram.wires[index]))
                          ? 3.2
                          : 1.8);
    }

    void paintWire(int index, const QColor& colour, double width) {
        const layout::Wire& wire = m_diagram.wires[index];
        if (index == m_state.preview.hiddenWire || wire.path.empty())
            return;
        const QPointF fromShift = isMoved(wire.from.box) ? m_state.preview.shift : QPointF();
        const QPointF toShift = isMoved(wire.to.box) ? m_state.preview.shift : QPointF();
        const QPainterPath curve =
            fromShift == toShift
                ? curveOf(wire.path).translated(fromShift)
                : curveOf(layout::routeWire(wire.path.front() + fromQt(fromShift), wire.path.back() + fromQt(toShift)));
        m_painter.strokePath(curve, QPen(colour, width * m_state.scale < 1 ? 0 : width));
        if (wire.label.isEmpty() || m_state.scale < kTextFromScale)
            return;
        const QString label = TypeLabel::onWire(*m_scene.report, wire.tensor).joinedText();
        m_painter.setFont(m_metrics.code);
        m_painter.setPen(theme().muted);
        m_painter.drawText(toQt(wire.label).translated(fromShift), Qt::AlignVCenter | Qt::TextDontClip,
                           m_metrics.codeMetrics.elidedText(label, Qt::ElideRight, wire.label.width));
    }

    void paintBoxAt(int index) {
        const layout::Box& box = m_diagram.boxes[index];
        if (m_state.scale >= kTextFromScale) {
            paintBox(
                m_painter, m_metrics, box, captionOf(*m_scene.report, box, groupOf(m_scene, box)),
                {.isSelected = isSelected(box), .hovered = m_state.hovered.box == index ? m_state.hovered : Hit{}});
            return;
        }
        QRectF rect = toQt(box.rect);
        rect.setSize(rect.size().expandedTo(QSizeF(1, 1) / m_state.scale));
        m_painter.fillRect(rect, isSelected(box) ? theme().text : blockColourOf(m_scene, box));
    }

    QPainter& m_painter;
    const Scene& m_scene;
    const layout::Diagram& m_diagram;
    const PaintState& m_state;
    const BoxMetrics m_metrics;
    const QFont m_frameFont = textFont(12, true);
};

} // namespace

void paintScene(QPainter& painter, const Scene& scene, const QRectF& visible, const PaintState& state) {
    ScenePainter(painter, scene, state).paint(fromQt(visible));
}

QPainterPath curveOf(const layout::Path& path) {
    QPainterPath curve(toQt(path.front()));
    for (size_t i = 3; i < path.size(); i += 3)
        curve.cubicTo(toQt(path[i - 2]), toQt(path[i - 1]), toQt(path[i]));
    return curve;
}

QColor blockColourOf(const Scene& scene, const layout::Box& box) {
    if (box.kind != layout::BoxKind::Op)
        return box.kind == layout::BoxKind::Group ? theme().repeat : theme().faint;
    return scene.report->problemOf(Part::of(box.op)) ? theme().error : colourOf(familyOf(scene.model()[box.op]));
}

} // namespace tensorloom::ui
