#include "ui/canvas/scene_painter.h"

#include "ui/canvas/box_painter.h"
#include "ui/canvas/overlay_painter.h"
#include "ui/canvas/overview_painter.h"
#include "ui/canvas/viewport.h"
#include "ui/kit/controls.h"
#include "ui/kit/painting.h"

#include <QPainter>

namespace tensorloom::ui {
namespace {

constexpr double kTextFromScale = 0.4;
constexpr double kCurvesFromScale = 0.12;

class ScenePainter {
public:
    ScenePainter(QPainter& painter, const Scene& scene, const PaintState& state)
        : m_painter(painter), m_scene(scene), m_diagram(*scene.diagram), m_state(state) {}

    void paint(const layout::Rect& area) {
        m_area = area;
        m_painter.setRenderHint(QPainter::Antialiasing, true);
        const std::vector<int> frames = m_diagram.frameIndex.itemsIn(area);
        for (const int frame : frames)
            paintFrame(m_diagram.frames[frame]);
        paintNotes(area, true);
        const std::vector<int> wires = m_diagram.wireIndex.itemsIn(area);
        paintWires(wires);
        for (const int frame : m_state.scale < kTextFromScale ? std::vector<int>() : frames)
            paintTitle(m_diagram.frames[frame]);
        for (const int box : m_diagram.boxIndex.itemsIn(area.grown(8)))
            if (!isMoved(box))
                paintBoxAt(box);
        m_painter.translate(m_state.preview.shift);
        for (const int box : m_state.preview.movedBoxes)
            if (m_diagram.boxes[box].rect.touches(fromQt(toQt(area.grown(8)).translated(-m_state.preview.shift))))
                paintBoxAt(box);
        m_painter.translate(-m_state.preview.shift);
        if (m_state.overlays && m_state.scale >= kTextFromScale)
            for (const int wire : wires)
                if (!isMoved(m_diagram.wires[wire].from.box))
                    m_state.overlays->paintWireLabels(m_painter, m_diagram.wires[wire]);
        paintNotes(area, false);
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

    bool isWithinAnInstance(const layout::Group& group) const {
        for (int outer = group.parent; outer >= 0; outer = m_diagram.groups.all[outer].parent)
            if (m_diagram.groups.all[outer].kind == layout::GroupKind::Instance)
                return true;
        return false;
    }

    void paintFrame(const layout::Frame& frame) {
        const layout::Group& group = m_diagram.groups.all[frame.group];
        const QRectF rect = toQt(frame.rect);
        if (group.kind == layout::GroupKind::Stack) {
            for (const double depth : {10.0, 5.0, 0.0})
                paintRounded(m_painter, rect.translated(depth, depth), 10,
                             QPen(faded(theme().repeat, 0.85 - depth / 16), 1 / m_state.scale), theme().canvas);
            return paintRounded(m_painter, rect, 10, Qt::NoPen, faded(theme().repeat, 0.07));
        }
        const bool isRepeat = group.kind == layout::GroupKind::Instance;
        const QColor colour = isRepeat ? theme().repeat : theme().faint;
        if (std::min(rect.width(), rect.height()) * m_state.scale < 6)
            return;
        // Dashing costs by the length, also outside the view.
        const bool isDashed = isRepeat && rect.height() * m_state.scale < 4000;
        m_painter.setPen(
            QPen(faded(colour, isDashed ? 0.8 : 0.4), 1 / m_state.scale, isDashed ? Qt::DashLine : Qt::SolidLine));
        // Tints would add up, so only the outermost instance has one.
        m_painter.setBrush(isRepeat && !isWithinAnInstance(group) ? QBrush(faded(colour, 0.06)) : Qt::NoBrush);
        m_painter.drawRoundedRect(rect, 10, 10);
    }

    // On a ground of their own, so that wires pass behind them.
    void paintTag(QRectF room, const QString& words, const QColor& colour, const QString& ending = {}) {
        const QFontMetricsF metrics(m_frameFont);
        const QString shown = elided(metrics, words, room.width() - 12 - metrics.horizontalAdvance(ending)) + ending;
        room.setWidth(metrics.horizontalAdvance(shown) + 12);
        paintRounded(m_painter, room.adjusted(0, 3, 0, -3), 5, Qt::NoPen, theme().canvas);
        m_painter.setFont(m_frameFont);
        m_painter.setPen(colour);
        m_painter.drawText(room, Qt::AlignCenter, shown);
    }

    void paintTitle(const layout::Frame& frame) {
        const layout::Group& group = m_diagram.groups.all[frame.group];
        const bool isStack = group.kind == layout::GroupKind::Stack;
        const bool isRepeat = group.kind == layout::GroupKind::Instance;
        const Pager pager(m_diagram, frame);
        if (!isStack || m_state.isFigure)
            return paintTag(pager.title | pager.on, qs(group.name),
                            isStack || isRepeat ? theme().repeat : theme().muted,
                            qs(isStack    ? text(" × {}", group.count)
                               : isRepeat ? text(" · {} of {}", group.instance + 1, group.count)
                                          : ""));
        paintTag(pager.title, qs(group.name), theme().repeat);
        paintRounded(m_painter, (pager.back | pager.on).adjusted(1, 2, -1, -2), 4, Qt::NoPen, theme().canvas);
        m_painter.setPen(theme().repeat);
        m_painter.drawText(pager.words, Qt::AlignCenter, qs(text("{} of {}", pager.page + 1, group.count)));
        m_painter.setFont(m_metrics.title);
        for (const auto& [button, arrow, isEnabled] :
             {std::tuple{pager.back, "‹", pager.page > 0}, {pager.on, "›", pager.page + 1 < group.count}}) {
            paintRounded(m_painter, button.adjusted(1, 2, -1, -2), 4, Qt::NoPen,
                         faded(theme().repeat, isEnabled ? 0.2 : 0.06));
            m_painter.setPen(faded(theme().repeat, isEnabled ? 1 : 0.35));
            m_painter.drawText(button.translated(0, -1), Qt::AlignCenter, arrow);
        }
    }

    void paintNotes(const layout::Rect& area, bool areFrames) {
        for (int index = 0; index < std::ssize(m_scene.notes); ++index) {
            const NoteBox& note = m_scene.notes[index];
            const QPointF shift = index == m_state.preview.movedNote ? m_state.preview.shift : QPointF();
            const QRectF rect = toQt(note.rect).translated(shift);
            if (note.isFrame() != areFrames || !fromQt(rect).touches(area))
                continue;
            const bool isSelected = m_state.selection.contains(Part::note(note.id));
            paintRounded(m_painter, rect, 7,
                         QPen(isSelected ? theme().accent : faded(theme().warning, 0.55), isSelected ? 1.6 : 1),
                         areFrames ? faded(theme().warning, 0.05) : theme().noteFill);
            if (m_state.scale < kTextFromScale)
                continue;
            const QRectF words =
                toQt(note.handle()).translated(shift).adjusted(NoteBox::kPadding, 0, -NoteBox::kPadding, 0);
            m_painter.setFont(areFrames ? m_frameFont : m_metrics.plain);
            m_painter.setPen(areFrames ? theme().warning : theme().text);
            if (areFrames)
                m_painter.drawText(words, Qt::AlignVCenter | Qt::TextSingleLine,
                                   QFontMetricsF(m_frameFont).elidedText(note.text, Qt::ElideRight, words.width()));
            else
                m_painter.drawText(words.translated(0, NoteBox::kPadding), BoxMetrics::kProblemFlags, note.text);
        }
    }

    const Overlay::TensorMark* markOf(const layout::Wire& wire) const {
        return m_state.overlays ? m_state.overlays->markOf(wire.tensor) : nullptr;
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
            else if (const Overlay::TensorMark* mark = markOf(wire); mark && mark->tint.isValid())
                paintWire(index, mark->tint, 2.4);
            else
                paintWire(index, theme().wire, 1.6);
        }
        for (const int index : marked) {
            const Overlay::TensorMark* mark = markOf(m_diagram.wires[index]);
            if (index == m_state.preview.markedWire || m_state.selection.contains(partOf(m_diagram.wires[index])))
                paintWire(index, theme().accent, 3.2);
            else if (mark && mark->tint.isValid())
                paintWire(index, mark->tint, 3.2);
            else
                paintWire(index, theme().accent, 1.8);
        }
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
        width = wire.bundled > 0 ? width + 2.2 : width;
        m_painter.strokePath(
            curve, QPen(colour, width * m_state.scale < 1 ? 0 : width, wire.isQuiet ? Qt::DotLine : Qt::SolidLine));
        if (wire.label.isEmpty() || m_state.scale < kTextFromScale || (markOf(wire) && !markOf(wire)->label.isEmpty()))
            return;
        const QString label = TypeLabel::onWire(m_scene, wire.tensor).joinedText();
        m_painter.setFont(m_metrics.code);
        m_painter.setPen(theme().muted);
        m_painter.drawText(toQt(wire.label).translated(fromShift), Qt::AlignVCenter | Qt::TextDontClip,
                           elided(m_metrics.codeMetrics, label, wire.label.width));
    }

    void paintBoxAt(int index) {
        const layout::Box& box = m_diagram.boxes[index];
        const Mark* mark = m_state.marks && m_state.marks->contains(index) ? &m_state.marks->at(index) : nullptr;
        if (m_state.scale < kTextFromScale && m_scene.insetsOf(box).empty()) {
            const QColor tint = m_state.overlays ? m_state.overlays->tintOf(index) : QColor();
            m_painter.fillRect(toQt(box.rect), isSelected(box)  ? theme().text
                                               : tint.isValid() ? tint
                                               : mark           ? theme().*mark->colour
                                                                : colourOfTone(m_scene.overview.boxes[index].tone));
            return;
        }
        const Caption caption = captionOf(m_scene, box, groupOf(m_scene, box));
        paintBox(m_painter, m_metrics, box, caption,
                 {.isSelected = isSelected(box),
                  .hovered = m_state.hovered.box == index ? m_state.hovered : Hit{},
                  .hasPins = !m_state.isFigure});
        for (const Inset& inset : m_scene.insetsOf(box))
            paintInset(box, inset);
        if (m_state.overlays)
            m_state.overlays->paintOnBox(m_painter, index);
        if (mark)
            paintMark(toQt(box.rect), *mark);
        else if (const uint8_t tone = m_scene.overview.boxes[index].tone;
                 box.group >= 0 && tone >= Overview::Warning && !caption.problem)
            paintMark(toQt(box.rect), tone == Overview::Error ? Mark{"error inside", &Theme::error}
                                                              : Mark{"warning inside", &Theme::warning});
    }

    void paintInset(const layout::Box& box, const Inset& inset) {
        const QRectF rect = toQt(inset.rect).translated(box.rect.x, box.rect.y);
        paintRounded(m_painter, rect.adjusted(-8, inset.title.isEmpty() ? -6 : -Inset::kHeader, 4, 4), 6, Qt::NoPen,
                     theme().canvas);
        m_painter.setFont(m_frameFont);
        m_painter.setPen(theme().muted);
        m_painter.drawText(QRectF(rect.left(), rect.top() - Inset::kHeader, rect.width(), Inset::kHeader),
                           Qt::AlignVCenter, inset.title);
        const QPointF shift = toQt(inset.shiftIn(box));
        m_painter.translate(shift);
        paintScene(
            m_painter, *inset.scene, toQt(m_area).translated(-shift),
            {.selection = m_state.selection, .preview = {}, .scale = m_state.scale, .isFigure = m_state.isFigure});
        m_painter.translate(-shift);
    }

    void paintMark(const QRectF& box, const Mark& mark) {
        paintRounded(m_painter, box, 7, QPen(theme().*mark.colour, 2), faded(theme().*mark.colour, 0.14));
        paintTag(QRectF(box.left(), box.top() - 23, box.width(), 24), mark.word, theme().*mark.colour);
    }

    QPainter& m_painter;
    const Scene& m_scene;
    const layout::Diagram& m_diagram;
    const PaintState& m_state;
    const BoxMetrics m_metrics;
    const QFont m_frameFont = textFont(13, true);
    layout::Rect m_area;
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

bool needsOverview(const Scene& scene, const QRectF& visible, double scale) {
    constexpr size_t kMostSmoothWires = 400;
    return scale < kCurvesFromScale ||
           (scale < kTextFromScale && scene.diagram->wireIndex.itemsIn(fromQt(visible)).size() > kMostSmoothWires);
}

} // namespace tensorloom::ui
