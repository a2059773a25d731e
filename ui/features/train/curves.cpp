#include "engine/training/runs.h"
#include "ui/document/document.h"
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
               "The thin line follows the batches that are trained on; the thick ones, the held-out examples of each "
               "run",
               {44, kHeadHeight + 6, 12, kFootHeight + 4}),
          m_run(run), m_isOfLoss(isOfLoss) {
        setMinimumSize(150, 90);
        connect(&run, &TrainingRun::changed, this, qOverload<>(&QWidget::update));
        connect(&run.document(), &Document::modelChanged, this, qOverload<>(&QWidget::update));
    }

private:
    double valueOf(const Score& score) const { return m_isOfLoss ? score.loss : 100 * score.accuracy.value_or(0); }
    std::string labelOf(double value) const { return text("{:.3g}{}", value, m_isOfLoss ? "" : "%"); }

    QPolygonF lineOf(const RunRecord& run, bool isHeldOut) const {
        QPolygonF line;
        for (const double value : m_isOfLoss ? (isHeldOut ? run.heldOutLoss : run.trainingLoss)
                                             : (isHeldOut ? run.heldOutAccuracy : run.trainingAccuracy))
            line << QPointF(static_cast<double>(line.size() + 1), m_isOfLoss ? value : 100 * value);
        return line;
    }

    void paint(QPainter& painter) override {
        const TrainingProgress& progress = m_run.progress();
        QPolygonF training = progress.batches.empty() ? lineOf(progress.record, false) : QPolygonF();
        for (const TrainingProgress::Point& point : progress.batches)
            training << QPointF(point.epoch, valueOf(point.score));
        const QPolygonF heldOut = lineOf(progress.record, true);
        QPolygonF all = training + heldOut;
        std::map<int, QPolygonF> others;
        for (const Snapshot& kept : runsOf(m_run.document().model()))
            if (const RunRecord& run = recordOf(*kept); run.number != progress.record.number && !run.hasDiverged)
                all += others[run.number] = lineOf(run, !run.heldOutLoss.empty());
        const QRectF reach = all.boundingRect();
        const double step =
            !m_isOfLoss     ? (all.isEmpty() || reach.top() < 40 ? 25 : roundedUp(std::max(100 - reach.top(), 4.0) / 4))
            : all.isEmpty() ? 0.25
                            : roundedUp(std::max({reach.bottom(), -reach.top(), 1e-9}) / 4);
        const double high = !m_isOfLoss     ? 100
                            : all.isEmpty() ? 1
                                            : std::max(step * std::ceil(reach.bottom() / step), step);
        const double low = std::min(m_isOfLoss ? 0 : 100 - step, step * std::floor(reach.top() / step));
        const double epochs = std::max(static_cast<double>(m_run.plannedEpochs()), reach.right());
        const QColor colour = colourOfRun(progress.record.number);
        const QRectF plot = area();
        const QTransform toPixels(plot.width() / epochs, 0, 0, -plot.height() / (high - low), plot.left(),
                                  plot.top() + plot.height() * high / (high - low));

        std::vector<Key> keys;
        if (!heldOut.isEmpty())
            keys.push_back({colour, "held out " + labelOf(heldOut.back().y())});
        if (!training.isEmpty())
            keys.push_back({faded(colour, 0.45), "training " + labelOf(training.back().y())});
        paintHead(painter, m_isOfLoss ? "Loss" : "Accuracy", keys);
        paintFoot(painter, "0", counted(std::llround(epochs), "epoch"));
        for (int line = 0; low + line * step <= high * (1 + 1e-9); ++line) {
            const double y = toPixels.map(QPointF(0, low + line * step)).y();
            paintLabel(painter, y, labelOf(low + line * step), theme().muted);
            painter.setPen(theme().border);
            painter.drawLine(QPointF(plot.left(), y), QPointF(plot.right(), y));
        }

        painter.setRenderHint(QPainter::Antialiasing);
        for (const auto& [number, line] : others) {
            painter.setPen(QPen(colourOfRun(number), 1.6));
            painter.drawPolyline(toPixels.map(line));
        }
        painter.setPen(QPen(faded(colour, 0.45), 1.2));
        painter.drawPolyline(toPixels.map(training));
        painter.setPen(QPen(colour, 2.2));
        painter.drawPolyline(toPixels.map(heldOut));
        painter.setPen(QPen(colour, 5, Qt::SolidLine, Qt::RoundCap));
        if (plot.width() / epochs >= 6)
            painter.drawPoints(toPixels.map(heldOut));
    }

    const TrainingRun& m_run;
    bool m_isOfLoss;
};

} // namespace

QColor colourOfRun(int number) {
    return colourOfClass(std::max(number, 1) - 1);
}

QWidget* makeCurves(const TrainingRun& run, bool isOfLoss) {
    return new Curves(run, isOfLoss);
}

} // namespace tensorloom::ui
