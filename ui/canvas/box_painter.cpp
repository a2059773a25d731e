#include "ui/canvas/box_painter.h"

#include "ui/canvas/viewport.h"
#include "ui/kit/controls.h"
#include "ui/kit/painting.h"

#include <QPainter>

namespace tensorloom::ui {
namespace {

constexpr double kPadding = BoxMetrics::kPadding;
constexpr double kCorner = 7;

void paintText(QPainter& painter, const QRectF& room, Qt::Alignment side, const QString& words, const QFont& font,
               const QColor& colour) {
    painter.setFont(font);
    painter.setPen(colour);
    painter.drawText(room, side | Qt::AlignVCenter | Qt::TextSingleLine,
                     elided(QFontMetricsF(font), words, room.width() + 1));
}

QColor colourOf(const Diagnostic& problem) {
    return problem.severity == Severity::Error ? theme().error : theme().warning;
}

void paintBody(QPainter& painter, const QRectF& rect, double corner, const QColor& fill, QColor edge,
               const Caption& caption, const BoxState& state) {
    if (state.isSelected)
        paintRounded(painter, rect.adjusted(-4, -4, 4, 4), corner + 4, Qt::NoPen, faded(theme().accent, 0.25));
    if (caption.problem)
        edge = colourOf(*caption.problem);
    else if (state.isSelected)
        edge = theme().accent;
    else if (state.hovered.box >= 0)
        edge = theme().muted;
    paintRounded(painter, rect, corner, QPen(edge, state.isSelected || caption.problem ? 1.6 : 1), fill);
}

// `isNoteWhole` where the box was measured with it, so that the title gives way.
void paintHeader(QPainter& painter, const BoxMetrics& metrics, const QRectF& rect, const Caption& caption,
                 bool isNoteWhole) {
    paintRounded(painter, QRectF(rect.left() + kPadding, rect.top() + 11, 10, 10), 3, Qt::NoPen,
                 caption.isMany ? theme().repeat : ui::colourOf(caption.family));
    const QRectF line(rect.left() + kPadding + 18, rect.top(), rect.width() - 2 * kPadding - 18, BoxMetrics::kHeader);
    const double noteWidth = isNoteWhole
                                 ? metrics.titleMetrics.horizontalAdvance(caption.note)
                                 : line.width() - metrics.titleMetrics.horizontalAdvance(caption.title) - kPadding;
    paintText(painter, line.adjusted(0, 0, isNoteWhole ? -noteWidth - 6 : 0, 0), Qt::AlignLeft, caption.title,
              metrics.title, theme().text);
    if (isNoteWhole || noteWidth >= std::min(56.0, QFontMetricsF(metrics.plain).horizontalAdvance(caption.note)))
        paintText(painter, line.adjusted(line.width() - noteWidth, 0, 0, 0), Qt::AlignRight, caption.note,
                  caption.isMany ? metrics.title : metrics.plain, caption.isMany ? theme().repeat : theme().muted);
    if (!caption.summary.isEmpty())
        paintText(painter, QRectF(line.left(), line.bottom() - 7, line.width(), BoxMetrics::kRow), Qt::AlignLeft,
                  caption.summary, metrics.plain, theme().muted);
}

void paintProblem(QPainter& painter, const BoxMetrics& metrics, const QRectF& area, const Caption& caption,
                  bool isOnButton) {
    paintRounded(painter, area.adjusted(3, 0, -3, -3), kCorner - 2, Qt::NoPen, faded(colourOf(*caption.problem), 0.13));
    painter.setFont(metrics.plain);
    painter.setPen(theme().text);
    painter.drawText(area.adjusted(kPadding, 6, -kPadding, 0), BoxMetrics::kProblemFlags, qs(caption.problem->message));
    if (!caption.fix)
        return;
    const QRectF button = BoxMetrics::fixButtonIn(area);
    paintRounded(painter, button, 6, Qt::NoPen, theme().action.lighter(isOnButton ? 115 : 100));
    paintText(painter, button, Qt::AlignHCenter, qs(caption.fix->label), metrics.plain, Qt::white);
}

void paintCard(QPainter& painter, const BoxMetrics& metrics, const layout::Box& box, const Caption& caption,
               const BoxState& state) {
    const QRectF rect = toQt(box.rect);
    if (caption.isMany)
        for (const double depth : {5.0, 2.5})
            paintBody(painter, rect.translated(depth, depth), kCorner, theme().panel, faded(theme().repeat, 0.45), {},
                      {});
    paintBody(painter, rect, kCorner, theme().raised, caption.isMany ? theme().repeat : theme().border, caption, state);
    paintHeader(painter, metrics, rect, caption, box.kind == layout::BoxKind::Group || box.layer);
    QRectF line(rect.left() + kPadding,
                rect.top() + BoxMetrics::kHeader - 2 + (caption.summary.isEmpty() ? 0 : BoxMetrics::kRow - 1),
                rect.width() - 2 * kPadding, BoxMetrics::kRow);
    for (const auto& [label, value] : caption.rows) {
        paintText(painter, line, Qt::AlignLeft, label, metrics.plain, theme().muted);
        paintText(painter, line.adjusted(metrics.plainMetrics.horizontalAdvance(label) + 6, 0, 0, 0), Qt::AlignRight,
                  value, metrics.code, theme().text);
        line.translate(0, BoxMetrics::kRow);
    }
    if (caption.problem)
        paintProblem(painter, metrics,
                     {QPointF(rect.left(), line.top() + (caption.rows.empty() ? 2 : 6)), rect.bottomRight()}, caption,
                     state.hovered.kind == Hit::Kind::FixButton);
}

void paintPins(QPainter& painter, const std::vector<layout::Pin>& pins, int hovered) {
    for (int index = 0; index < pins.size(); ++index) {
        const QColor colour = index == hovered ? theme().accent : theme().muted;
        const double radius = index == hovered ? 5.5 : pins[index].tensor || pins[index].isSpare ? 3 : 4;
        painter.setPen(QPen(colour, 1.4));
        painter.setBrush(pins[index].tensor ? colour : theme().canvas);
        painter.drawEllipse(toQt(pins[index].at), radius, radius);
    }
}

} // namespace

void paintBox(QPainter& painter, const BoxMetrics& metrics, const layout::Box& box, const Caption& caption,
              const BoxState& state) {
    using enum layout::BoxKind;
    if (box.kind == Op || box.kind == Group || box.kind == Weights) {
        painter.setOpacity(caption.isBypassed ? 0.45 : 1);
        paintCard(painter, metrics, box, caption, state);
        painter.setOpacity(1);
    } else {
        const QRectF rect = toQt(box.rect);
        const bool isTerminal = box.kind == Input || box.kind == Output;
        for (int depth = caption.isMany ? 6 : 0; depth > 0; depth -= 3)
            paintBody(painter, rect.translated(depth, depth), rect.height() / 2, theme().panel,
                      faded(theme().accent, 0.35), {}, {});
        paintBody(painter, rect, rect.height() / 2, isTerminal ? theme().terminal : theme().panel,
                  isTerminal ? faded(theme().accent, 0.5) : theme().border, caption, state);
        const bool hasType = !caption.note.isEmpty();
        paintText(painter, rect.adjusted(8, 0, -8, hasType ? -16 : 0), Qt::AlignHCenter, caption.title, metrics.plain,
                  box.kind == Stub ? theme().muted : theme().text);
        if (hasType)
            paintText(painter, rect.adjusted(8, 16, -8, 0), Qt::AlignHCenter, caption.note, metrics.code,
                      theme().muted);
    }
    if (!state.hasPins)
        return;
    paintPins(painter, box.inputs, state.hovered.kind == Hit::Kind::InputPin ? state.hovered.index : -1);
    paintPins(painter, box.outputs, state.hovered.kind == Hit::Kind::OutputPin ? state.hovered.index : -1);
}

} // namespace tensorloom::ui
