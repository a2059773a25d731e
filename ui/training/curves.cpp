#include "ui/training/curves.h"

#include "ui/theme/theme.h"
#include "ui/training/training_run.h"
#include "ui/widgets/controls.h"

#include <QPainter>

namespace tensorloom::ui {
namespace {

// 1, 2 or 5 times a power of ten.
double roundedUp(double value) {
    const double power = std::pow(10, std::floor(std::log10(value)));
    for (const double digit : {1, 2, 5})
        if (digit * power >= value)
            return digit * power;
    return 10 * power;
}

} // namespace

Curves::Curves(const TrainingRun& run, Measure measure, std::function<int64_t()> plannedEpochs)
    : m_run(run), m_measure(measure), m_plannedEpochs(std::move(plannedEpochs)) {
    nameControl(this, measure == Measure::Loss ? "Loss curves" : "Accuracy curves",
                "The thin line follows the batches that are trained on; the one with dots, the held-out examples");
    setMinimumSize(150, 90);
    connect(&run, &TrainingRun::changed, this, qOverload<>(&QWidget::update));
}

void Curves::paintEvent(QPaintEvent*) {
    const TrainingProgress& progress = m_run.progress();
    const bool isLoss = m_measure == Measure::Loss;
    const auto valueOf = [&](const Score& score) { return isLoss ? score.loss : 100 * score.accuracy.value_or(0); };
    const auto label = [&](double value) { return qs(isLoss ? text("{:.3g}", value) : text("{:.3g}%", value)); };
    QPolygonF training;
    QPolygonF heldOut;
    for (const TrainingProgress::Point& point : progress.batches)
        training << QPointF(point.epoch, valueOf(point.score));
    for (const auto& [index, epoch] : std::views::enumerate(progress.epochs))
        if (epoch.heldOut)
            heldOut << QPointF(static_cast<double>(index + 1), valueOf(*epoch.heldOut));
    const QRectF reach = QPolygonF(training + heldOut).boundingRect();
    const double step = !isLoss ? 25 : roundedUp(std::max({reach.bottom(), -reach.top(), 1e-9}) / 4);
    const double high = !isLoss              ? 100
                        : training.isEmpty() ? 1
                                             : std::max(step * std::ceil(reach.bottom() / step), step);
    const double low = std::min(0.0, step * std::floor(reach.top() / step));
    const double epochs = std::max(static_cast<double>(m_plannedEpochs()), progress.epochsDone);

    QPainter painter(this);
    painter.setRenderHint(QPainter::Antialiasing);
    const QRectF plot = QRectF(rect()).adjusted(44, 28, -12, -22);
    const QTransform toPixels(plot.width() / epochs, 0, 0, -plot.height() / (high - low), plot.left(),
                              plot.top() + plot.height() * high / (high - low));
    painter.setFont(textFont(11));
    const double spacing = training.isEmpty() && isLoss ? 0.25 : step;
    for (int line = 0; low + line * spacing <= high * (1 + 1e-9); ++line) {
        const double y = toPixels.map(QPointF(0, low + line * spacing)).y();
        painter.setPen(theme().border);
        painter.drawLine(QPointF(plot.left(), y), QPointF(plot.right(), y));
        painter.setPen(theme().muted);
        painter.drawText(QRectF(0, y - 8, plot.left() - 6, 16), Qt::AlignRight | Qt::AlignVCenter,
                         label(low + line * spacing));
    }
    const QRectF axis(plot.left(), plot.bottom() + 3, plot.width(), 16);
    painter.drawText(axis, Qt::AlignLeft, "0");
    painter.drawText(axis, Qt::AlignRight, qs(counted(std::llround(epochs), "epoch")));

    QRectF legend(10, 4, width() - 20, 18);
    const auto write = [&](const QString& words, const QColor& colour) {
        painter.setPen(colour);
        painter.drawText(legend, Qt::AlignVCenter,
                         painter.fontMetrics().elidedText(words, Qt::ElideRight, static_cast<int>(legend.width())));
        legend.setLeft(legend.left() + painter.fontMetrics().horizontalAdvance(words) + 10);
    };
    painter.setFont(textFont(12, true));
    write(isLoss ? "Loss" : "Accuracy", theme().text);
    painter.setFont(textFont(11));
    if (!heldOut.isEmpty())
        write("● held out " + label(heldOut.back().y()), theme().warning);
    if (!training.isEmpty())
        write("— training " + label(training.back().y()), theme().accent);

    painter.setPen(QPen(theme().accent, 1.3));
    painter.drawPolyline(toPixels.map(training));
    painter.setPen(QPen(theme().warning, 1.6));
    painter.drawPolyline(toPixels.map(heldOut));
    painter.setPen(QPen(theme().warning, 5, Qt::SolidLine, Qt::RoundCap));
    if (plot.width() / epochs >= 6)
        painter.drawPoints(toPixels.map(heldOut));
}

} // namespace tensorloom::ui
