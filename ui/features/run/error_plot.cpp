#include "ui/features/run/error_plot.h"

#include "ui/document/debugger.h"
#include "ui/kit/controls.h"
#include "ui/kit/theme.h"

#include <QPainter>

#include <cmath>

namespace tensorloom::ui {
namespace {

class ErrorPlot : public Plot {
public:
    explicit ErrorPlot(Debugger& debugger)
        : Plot("Error against float32",
               "For each step, the largest difference from a float32 twin, as a share of the twin's largest magnitude. "
               "Click to go to a step.",
               {156, 2, 0, 4}),
          m_debugger(debugger) {
        setFixedHeight(40);
    }

private:
    void paint(QPainter& painter) override {
        constexpr double kDecades = 6;
        const std::vector<double>& errors = m_debugger.errors();
        const int current = m_debugger.position() - 1;
        const bool isKnown = current >= 0 && current < std::ssize(errors) && !std::isnan(errors[current]);
        painter.fillRect(area(), theme().canvas);
        paintLabel(painter, area().top() + 5, "1", theme().muted);
        paintLabel(painter, area().bottom() - 3, "1e-6", theme().muted);
        painter.drawText(rect(), Qt::AlignVCenter,
                         accessibleName() + (isKnown ? qs(text("\n{:.2g} here", errors[current])) : QString()));
        if (current >= 0 && current < std::ssize(errors)) {
            const double share = 1.0 / static_cast<double>(errors.size());
            painter.fillRect(QRectF(xOf(current * share), 0, std::max(3.0, area().width() * share), height()),
                             faded(theme().text, 0.3));
        }
        std::vector<Bar> bars;
        forEachColumn(std::ssize(errors), [&](int64_t first, int64_t end) {
            const double worst = std::ranges::fold_left(std::span(errors).subspan(first, end - first), 0.0,
                                                        [](double a, double b) { return std::fmax(a, b); });
            const double share = std::clamp(1 + std::log10(worst) / kDecades, 0.0, 1.0);
            bars.push_back({share, heatColour(share)});
        });
        paintBars(painter, bars);
    }

    void chooseAt(QPointF pixel) override {
        if (pixel.x() >= area().left() && !m_debugger.errors().empty())
            m_debugger.goTo(1 + columnAt(pixel.x(), std::ssize(m_debugger.errors())));
    }

    Debugger& m_debugger;
};

} // namespace

Plot* makeErrorPlot(Debugger& debugger) {
    return new ErrorPlot(debugger);
}

} // namespace tensorloom::ui
