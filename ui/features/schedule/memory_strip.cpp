#include "ui/features/schedule/memory_strip.h"

#include "ui/kit/controls.h"
#include "ui/kit/theme.h"
#include "ui/workbench/document_view.h"

#include <QAbstractButton>
#include <QPainter>

namespace tensorloom::ui {
namespace {

class MemoryStrip : public QAbstractButton {
public:
    explicit MemoryStrip(Document& document) : m_document(document) {
        setFixedHeight(40);
        setCursor(Qt::PointingHandCursor);
        setFocusPolicy(Qt::TabFocus);
        setAttribute(Qt::WA_OpaquePaintEvent);
        nameControl(this, "Memory", "The live memory at each step. Click for the timeline");
        connect(&document.analysis(), &Analysis::scheduleChanged, this, qOverload<>(&QWidget::update));
        connect(&document, &Document::selectionChanged, this, qOverload<>(&QWidget::update));
    }

protected:
    void paintEvent(QPaintEvent*) override {
        QPainter painter(this);
        painter.fillRect(rect(), hasFocus() ? theme().hover : theme().panel);
        painter.fillRect(0, 0, width(), 1, theme().border);
        painter.setFont(textFont(12));
        painter.setPen(theme().muted);
        painter.drawText(14, 17, "Memory");
        const ScheduleReport* schedule = m_document.analysis().schedule().get();
        if (!schedule || schedule->stepCount() == 0)
            return;
        const Plan& plan = *schedule->plan;
        painter.setPen(theme().warning);
        painter.drawText(
            14, 33,
            qs(tensorloom::text("peak {}{}", plan.unknownSizes.empty() ? "" : "≥ ", bytesText(plan.peakBytes))));

        const QRect area = rect().adjusted(122, 6, -14, -5);
        const int64_t steps = schedule->stepCount();
        std::vector<bool> isSelected(steps);
        for (const Part& part : m_document.selection())
            if (const int step = part.kind == Part::Kind::Op ? schedule->stepOf(part.op) : -1; step >= 0)
                std::fill(isSelected.begin() + step, isSelected.begin() + schedule->lastStepOf(part.op) + 1, true);
        const auto xOf = [&](int64_t step) { return static_cast<int>(step * area.width() / steps); };
        for (int64_t first = 0, end = 0; first < steps; first = end) {
            int64_t highest = 0;
            bool isMarked = false;
            for (; end < steps && xOf(end) == xOf(first); ++end) {
                highest = std::max(highest, plan.liveBytes[end]);
                isMarked = isMarked || isSelected[end];
            }
            const auto tall = static_cast<int>(1 + (area.height() - 1.0) * static_cast<double>(highest) /
                                                       static_cast<double>(std::max<int64_t>(plan.peakBytes, 1)));
            const QRect bar(area.left() + xOf(first), area.bottom() + 1 - tall, xOf(end) - xOf(first), tall);
            const QColor& colour = isMarked ? theme().warning : theme().accent;
            painter.fillRect(bar, faded(colour, isMarked ? 0.6 : 0.25));
            painter.fillRect(bar.left(), bar.top(), bar.width(), 1, colour);
        }
    }

private:
    Document& m_document;
};

} // namespace

QWidget* makeMemoryStrip(DocumentView& view) {
    auto* strip = new MemoryStrip(view.document());
    QObject::connect(strip, &QAbstractButton::clicked, &view, [&view] { view.showPanel("Schedule"); });
    return strip;
}

} // namespace tensorloom::ui
