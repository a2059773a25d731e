#include "ui/features/train/result_views.h"
#include "ui/features/train/training_run.h"
#include "ui/kit/plot.h"
#include "ui/kit/theme.h"

#include <QPainter>

#include <cmath>
#include <ranges>

namespace tensorloom::ui {
namespace {

class Curves : public Plot {
public:
    Curves(const TrainingRun& run, bool isOfLoss)
        : Plot(isOfLoss ? "Loss curves" : "Accuracy curves",
               "The thin line follows the batches that are trained on; the one with dots, the held-out examples",
               {44, kHeadHeight + 6, 12, kFootHeight + 4}),
          m_run(run), m_isOfLoss(isOfLoss) {
        setMinimumSize(150, 90);
        connect(&run, &TrainingRun::changed, this, qOverload<>(&QWidget::update));
    }

private:
    double valueOf(const Score& score) const { return m_isOfLoss ? score.loss : 100 * score.accuracy.value_or(0); }
    std::string labelOf(double value) const { return text("{:.3g}{}", value, m_isOfLoss ? "" : "%"); }

    void paint(QPainter& painter) override {
        const TrainingProgress& progress = m_run.progress();
        QPolygonF training;
        QPolygonF heldOut;
        for (const TrainingProgress::Point& point : progress.batches)
            training << QPointF(point.epoch, valueOf(point.score));
        for (const auto& [index, epoch] : std::views::enumerate(progress.epochs))
            if (epoch.heldOut)
                heldOut << QPointF(static_cast<double>(index + 1), valueOf(*epoch.heldOut));

        const QRectF reach = QPolygonF(training + heldOut).boundingRect();
        const double step = !m_isOfLoss          ? 25
                            : training.isEmpty() ? 0.25
                                                 : roundedUp(std::max({reach.bottom(), -reach.top(), 1e-9}) / 4);
        const double high = !m_isOfLoss          ? 100
                            : training.isEmpty() ? 1
                                                 : std::max(step * std::ceil(reach.bottom() / step), step);
        const double low = std::min(0.0, step * std::floor(reach.top() / step));
        const double epochs = std::max(static_cast<double>(m_run.plannedEpochs()), progress.epochsDone);
        const QRectF plot = area();
        const QTransform toPixels(plot.width() / epochs, 0, 0, -plot.height() / (high - low), plot.left(),
                                  plot.top() + plot.height() * high / (high - low));

        std::vector<Key> keys;
        if (!heldOut.isEmpty())
            keys.push_back({theme().warning, "held out " + labelOf(heldOut.back().y())});
        if (!training.isEmpty())
            keys.push_back({theme().accent, "training " + labelOf(training.back().y())});
        paintHead(painter, m_isOfLoss ? "Loss" : "Accuracy", keys);
        paintFoot(painter, "0", counted(std::llround(epochs), "epoch"));
        for (int line = 0; low + line * step <= high * (1 + 1e-9); ++line) {
            const double y = toPixels.map(QPointF(0, low + line * step)).y();
            paintLabel(painter, y, labelOf(low + line * step), theme().muted);
            painter.setPen(theme().border);
            painter.drawLine(QPointF(plot.left(), y), QPointF(plot.right(), y));
        }

        painter.setRenderHint(QPainter::Antialiasing);
        painter.setPen(QPen(theme().accent, 1.3));
        painter.drawPolyline(toPixels.map(training));
        painter.setPen(QPen(theme().warning, 1.6));
        painter.drawPolyline(toPixels.map(heldOut));
        painter.setPen(QPen(theme().warning, 5, Qt::SolidLine, Qt::RoundCap));
        if (plot.width() / epochs >= 6)
            painter.drawPoints(toPixels.map(heldOut));
    }

    const TrainingRun& m_run;
    bool m_isOfLoss;
};

} // namespace

QWidget* makeCurves(const TrainingRun& run, bool isOfLoss) {
    return new Curves(run, isOfLoss);
}

} // namespace tensorloom::ui
