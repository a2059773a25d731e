#include "ui/debug/error_plot.h"

#include "ui/debug/debugger.h"
#include "ui/document/overlays.h"
#include "ui/theme/theme.h"
#include "ui/widgets/controls.h"

#include <QMouseEvent>
#include <QPainter>

#include <cmath>

namespace tensorloom::ui {
namespace {

constexpr double kDecades = 6;

} // namespace

ErrorPlot::ErrorPlot(Debugger& debugger) : m_debugger(debugger) {
    setFixedHeight(40);
    nameControl(
        this, "Error against float32",
        "For each step, the largest difference from a float32 twin, as a share of the twin's largest magnitude. "
        "Click to go to a step.");
}

QRectF ErrorPlot::plotArea() const {
    return QRectF(rect()).adjusted(150, 2, 0, -2);
}

void ErrorPlot::paintEvent(QPaintEvent*) {
    const std::vector<double>& errors = m_debugger.errors();
    const QRectF area = plotArea();
    const int current = m_debugger.position() - 1;
    QPainter painter(this);
    painter.fillRect(area, theme().canvas);
    painter.setFont(textFont(12));
    painter.setPen(theme().muted);
    const bool isKnown = current >= 0 && current < std::ssize(errors) && !std::isnan(errors[current]);
    painter.drawText(rect(), Qt::AlignVCenter,
                     "Error against float32" +
                         (isKnown ? "\n" + QString::number(errors[current], 'g', 2) + " here" : ""));
    const QRectF scale(0, 0, area.left() - 4, height());
    painter.setFont(textFont(10));
    painter.drawText(scale, Qt::AlignRight | Qt::AlignTop, "1");
    painter.drawText(scale, Qt::AlignRight | Qt::AlignBottom, "1e-6");

    // Where there are more steps than pixels, a bar shows the worst of its steps.
    const int64_t bars = std::min<int64_t>(std::ssize(errors), static_cast<int64_t>(area.width()));
    for (int64_t bar = 0; bar < bars; ++bar) {
        const int64_t first = bar * std::ssize(errors) / bars;
        const int64_t end = (bar + 1) * std::ssize(errors) / bars;
        double worst = 0;
        for (int64_t step = first; step < end; ++step)
            worst = std::fmax(worst, errors[step]);
        const double share = std::clamp(1 + std::log10(worst) / kDecades, 0.03, 1.0);
        const double pitch = area.width() / bars;
        const QRectF column(area.left() + bar * pitch, area.top(), pitch > 4 ? pitch - 2 : pitch, area.height());
        if (first <= current && current < end)
            painter.fillRect(column, faded(theme().text, 0.25));
        painter.fillRect(column.adjusted(0, area.height() * (1 - share), 0, 0), heatColour(share));
        if (first <= current && current < end)
            painter.fillRect(QRectF(column.left(), area.bottom(), std::max(column.width(), 3.0), 2), theme().text);
    }
}

void ErrorPlot::mousePressEvent(QMouseEvent* event) {
    const double share = (event->position().x() - plotArea().left()) / plotArea().width();
    if (share >= 0)
        m_debugger.goTo(1 + static_cast<int>(share * std::ssize(m_debugger.errors())));
}

} // namespace tensorloom::ui
