// One tile's memory at each step, beside that of its IPU.

#include "ui/features/ipu/report_plot.h"
#include "ui/features/ipu/wording.h"
#include "ui/kit/theme.h"

#include <QPainter>

namespace tensorloom::ui {
namespace {

class MemoryPlot : public ReportPlot {
public:
    explicit MemoryPlot(Estimator& estimator)
        : ReportPlot(estimator, "Memory over time",
                     "Click a step, or use the arrow keys, to list what the tile holds then",
                     {66, kHeadHeight + 6, 10, kFootHeight}) {
        connect(&estimator, &Estimator::reportChanged, this, [this] { m_tile.reset(); });
    }

private:
    int steps() const { return static_cast<int>(report().steps.size()); }
    int stepAt(double x) const { return columnAt(x, steps()); }

    const std::vector<int64_t>& tileBytes() const {
        if (std::exchange(m_tile, estimator().tile()) != estimator().tile())
            m_tileBytes = ipu::bytesOverTime(report(), *m_tile);
        return m_tileBytes;
    }

    // With the highest value of the steps that share a pixel.
    QPolygonF staircase(std::span<const int64_t> bytes, double pixelsPerByte) const {
        QPolygonF line;
        forEachColumn(steps(), [&](int64_t first, int64_t end) {
            const double y = area().bottom() - pixelsPerByte * std::ranges::max(bytes.subspan(first, end - first));
            for (const int64_t step : {first, end})
                line << QPointF(xOf(static_cast<double>(step) / steps()), y);
        });
        return line;
    }

    void paint(QPainter& painter) override {
        const ipu::TileId id = estimator().tile();
        const QColor alwaysLive = faded(theme().accent, 0.55);
        const QColor temporary = faded(theme().accent, 0.22);
        paintHead(painter, "On " + tileName(report(), id),
                  {{alwaysLive, "always live"},
                   {temporary, "temporary"},
                   {theme().warning, "fullest tile"},
                   {theme().muted, "mean"}});
        if (steps() == 0)
            return;
        const ipu::Ipu& chip = report().ipus[id.ipu];
        const QRectF plot = area();
        const int64_t limit = report().verdict.tileBytes;
        const int64_t highest = std::max<int64_t>(1, std::ranges::max(chip.fullestTileBytes));
        const int64_t top = 2 * highest > limit ? std::max(highest, limit) : highest;
        const double scale = plot.height() / static_cast<double>(top);

        const QPolygonF line = staircase(tileBytes(), scale);
        painter.setPen(Qt::NoPen);
        painter.setBrush(temporary);
        painter.drawPolygon(QPolygonF(line) << plot.bottomRight() << plot.bottomLeft());
        painter.fillRect(plot.adjusted(0, plot.height() - scale * report().tile(id).alwaysLiveBytes, 0, 0),
                         faded(theme().accent, 0.42));
        painter.setPen(theme().muted);
        painter.drawPolyline(staircase(chip.liveBytes, scale / report().chip().tiles));
        painter.setPen(theme().warning);
        painter.drawPolyline(staircase(chip.fullestTileBytes, scale));
        painter.setPen(theme().accent);
        painter.drawPolyline(line);

        const auto label = [&](int64_t bytes, const QColor& colour) {
            paintLabel(painter, plot.bottom() - scale * bytes, bytes > 0 ? bytesText(bytes) : "0", colour);
        };
        label(0, theme().muted);
        if (std::abs(scale * (top - limit)) > 12)
            label(top, theme().muted);
        if (limit <= top) {
            if (scale * limit > 12)
                label(limit, theme().error);
            painter.setPen(QPen(theme().error, 1, Qt::DashLine));
            painter.drawLine(QLineF(plot.bottomLeft(), plot.bottomRight()).translated(0, -scale * limit));
        }

        const int step = estimator().step();
        const double x = xOf((step + 0.5) / steps());
        painter.setPen(theme().text);
        painter.drawLine(QPointF(x, plot.top() - 3), QPointF(x, plot.bottom()));
        paintFoot(painter, text("Step {} of {}: {}", withSeparators(step + 1), withSeparators(steps()),
                                report().steps[step].name));
    }

    std::string tipAt(QPointF pixel) const override {
        if (steps() == 0 || !area().contains(pixel))
            return {};
        const int step = stepAt(pixel.x());
        const ipu::Ipu& chip = report().ipus[estimator().tile().ipu];
        return text("{}\nEstimated: this tile {}, the fullest {}, the whole IPU {}", report().steps[step].name,
                    bytesText(tileBytes()[step]), bytesText(chip.fullestTileBytes[step]),
                    bytesText(chip.liveBytes[step]));
    }

    void chooseAt(QPointF pixel) override {
        if (steps() > 0)
            estimator().chooseStep(stepAt(pixel.x()));
    }

    void moveChoice(QPoint by) override { estimator().chooseStep(estimator().step() + by.x()); }

    mutable std::optional<ipu::TileId> m_tile; // whose bytes are kept
    mutable std::vector<int64_t> m_tileBytes;
};

} // namespace

QWidget* makeMemoryPlot(Estimator& estimator) {
    return new MemoryPlot(estimator);
}

} // namespace tensorloom::ui
