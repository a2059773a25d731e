#include "ui/canvas/overlay_painter.h"

#include "ui/canvas/viewport.h"
#include "ui/document/captions.h"
#include "ui/kit/painting.h"

#include <QPainter>

#include <ranges>

namespace tensorloom::ui {
namespace {

constexpr double kPillHeight = 17;
constexpr double kPillPadding = 5;
constexpr double kWidestPill = 260;

// Words on a tinted ground, whose left or right edge has its middle at `anchor`.
QRectF paintPill(QPainter& painter, QPointF anchor, Qt::AlignmentFlag side, const QString& words, const QColor& tint,
                 std::optional<double> fixedWidth = {}) {
    if (words.isEmpty())
        return {anchor, QSizeF(0, 0)};
    const QFont font = codeFont(13);
    const QFontMetricsF metrics(font);
    const QString shown =
        metrics.elidedText(words, Qt::ElideRight, fixedWidth.value_or(kWidestPill) - 2 * kPillPadding);
    const double width = fixedWidth.value_or(metrics.horizontalAdvance(shown) + 2 * kPillPadding);
    const QRectF pill(anchor.x() - (side == Qt::AlignRight ? width : 0), anchor.y() - kPillHeight / 2, width,
                      kPillHeight);
    const QColor colour = tint.isValid() ? tint : theme().accent;
    paintRounded(painter, pill, 5, Qt::NoPen, theme().canvas);
    paintRounded(painter, pill, 5, QPen(faded(colour, 0.8), 1), faded(colour, 0.2));
    painter.setFont(font);
    painter.setPen(theme().text);
    painter.drawText(pill, Qt::AlignCenter | Qt::TextSingleLine, shown);
    return pill;
}

template <class Mark>
void mergeInto(Mark& below, const Mark& above) {
    if (!above.label.isEmpty())
        below.label = above.label;
    if (above.tint.isValid())
        below.tint = above.tint;
}

} // namespace

OverlayPainter::OverlayPainter(const Scene& scene, OverlayList overlays)
    : m_scene(scene), m_overlays(std::move(overlays)) {
    std::ranges::stable_partition(m_overlays, [](const auto& overlay) { return overlay->isBeneath; });
    for (const auto& overlay : m_overlays) {
        markBoxes(*overlay);
        for (const auto& [tensor, mark] : overlay->tensors) {
            mergeInto(m_tensors[tensor], mark);
            if (!mark.gradient.isEmpty())
                m_tensors[tensor].gradient = mark.gradient;
        }
    }
}

void OverlayPainter::markBoxes(const Overlay& overlay) {
    const layout::Diagram& diagram = *m_scene.diagram;
    std::map<int, Overlay::OpMark> marks;
    for (const auto& [op, mark] : overlay.ops) {
        const int box = diagram.boxOf(op);
        if (box < 0 || (diagram.boxes[box].group < 0 && diagram.boxes[box].op != op))
            continue;
        if (const auto [known, isNew] = marks.try_emplace(box, mark); !isNew && mark.weight > known->second.weight)
            known->second = mark;
    }
    for (const auto& [box, mark] : marks) {
        const int group = diagram.boxes[box].group;
        mergeInto(m_boxes[box], group >= 0 && overlay.markOfGroup
                                    ? overlay.markOfGroup(diagram.groups.opsOf(diagram.groups.all[group]))
                                    : mark);
    }
    for (const auto& [tensor, tint] : overlay.sources)
        if (const int box = diagram.boxOf(tensor); box >= 0)
            m_boxes[box].tint = tint;
    if (!overlay.dimsOtherOps)
        return;
    m_isDimmed.resize(diagram.boxes.size());
    for (int box = 0; box < std::ssize(diagram.boxes); ++box)
        if ((diagram.boxes[box].op || diagram.boxes[box].group >= 0) && !marks.contains(box))
            m_isDimmed[box] = true;
}

const Overlay::TensorMark* OverlayPainter::markOf(TensorId tensor) const {
    const auto found = m_tensors.find(tensor);
    return found == m_tensors.end() ? nullptr : &found->second;
}

QColor OverlayPainter::tintOf(int box) const {
    const auto found = m_boxes.find(box);
    return found != m_boxes.end() && found->second.tint.isValid() ? found->second.tint
           : isDimmed(box)                                        ? theme().border
                                                                  : QColor();
}

void OverlayPainter::paintOnBox(QPainter& painter, int box) const {
    const layout::Box& shown = m_scene.diagram->boxes[box];
    const QRectF rect = toQt(shown.rect);
    if (isDimmed(box))
        paintRounded(painter, rect.adjusted(-1, -1, 1, 1), 7, Qt::NoPen, faded(theme().canvas, 0.62));
    if (const auto found = m_boxes.find(box); found != m_boxes.end()) {
        const Overlay::OpMark& mark = found->second;
        if (mark.tint.isValid())
            paintRounded(painter, rect, 7, QPen(mark.tint, 2), faded(mark.tint, 0.16));
        paintPill(painter, rect.topRight() + QPointF(8, -3), Qt::AlignRight, mark.label, mark.tint);
    }
    const double firstRow = rect.top() + BoxMetrics::kHeader - 2 + BoxMetrics::kRow / 2;
    for (QPointF anchor(rect.right() - 5, firstRow); const layout::Row& row : shown.rows) {
        if (const Overlay::TensorMark* mark = markOf(row.tensor); mark && anchor.y() < rect.bottom()) {
            paintPill(painter, anchor, Qt::AlignRight, mark->label, mark->tint, rect.width() * 0.62);
            paintPill(painter, {rect.left() - 5, anchor.y()}, Qt::AlignRight, mark->gradient, gradientColour());
        }
        anchor.ry() += BoxMetrics::kRow;
    }
}

void OverlayPainter::paintWireLabels(QPainter& painter, const layout::Wire& wire) const {
    const Overlay::TensorMark* mark = markOf(wire.tensor);
    if (!mark || wire.label.isEmpty() || wire.path.empty())
        return;
    const double middle = wire.label.centre().y;
    const double x = wire.path.front().x;
    paintPill(painter, {x + 6, middle}, Qt::AlignLeft, mark->label, mark->tint);
    paintPill(painter, {x - 6, middle}, Qt::AlignRight, mark->gradient, gradientColour());
}

void OverlayPainter::paintFromAfar(QPainter& painter, const QRectF& visible, double scale) const {
    const QSizeF least(2 / scale, 2 / scale);
    for (const auto& [box, mark] : m_boxes)
        if (const QRectF rect = toQt(m_scene.diagram->boxes[box].rect); mark.tint.isValid() && rect.intersects(visible))
            painter.fillRect(QRectF(rect.topLeft(), rect.size().expandedTo(least)), mark.tint);
}

void OverlayPainter::paintLegend(QPainter& painter, QPointF corner, bool isOnTheRight) const {
    constexpr double kLine = 19;
    constexpr double kSwatch = 18;
    const QFont plain = textFont(12);
    const QFont bold = textFont(12, true);
    painter.setRenderHint(QPainter::Antialiasing);
    for (const auto& overlay : m_overlays | std::views::reverse) {
        const bool hasTitle = !overlay->title.isEmpty();
        if (!hasTitle && overlay->legend.empty())
            continue;
        double width = QFontMetricsF(bold).horizontalAdvance(overlay->title);
        for (const Overlay::Key& key : overlay->legend)
            width = std::max(width, kSwatch + QFontMetricsF(plain).horizontalAdvance(key.meaning));
        const double height = kLine * static_cast<double>(overlay->legend.size() + (hasTitle ? 1 : 0));
        const QRectF card(corner.x() - (isOnTheRight ? width + 20 : 0), corner.y() - height - 12, width + 20,
                          height + 12);
        paintRounded(painter, card, 7, theme().border, faded(theme().panel, 0.94));
        QRectF line(card.left() + 10, card.top() + 6, width + 2, kLine);
        painter.setFont(bold);
        painter.setPen(theme().text);
        painter.drawText(line, Qt::AlignVCenter, overlay->title);
        line.translate(0, hasTitle ? kLine : 0);
        painter.setFont(plain);
        for (const Overlay::Key& key : overlay->legend) {
            paintRounded(painter, QRectF(line.left(), line.center().y() - 5, 11, 11), 3, Qt::NoPen, key.colour);
            painter.setPen(theme().muted);
            painter.drawText(line.adjusted(kSwatch, 0, 0, 0), Qt::AlignVCenter, key.meaning);
            line.translate(0, kLine);
        }
        corner.setY(card.top() - 6);
    }
}

} // namespace tensorloom::ui
