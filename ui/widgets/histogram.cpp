#include "ui/widgets/histogram.h"

#include "ui/theme/theme.h"
#include "ui/widgets/controls.h"

#include <QPaintEvent>
#include <QPainter>
#include <QRectF>

#include <cmath>
#include <utility>

namespace tensorloom::ui {
namespace {

constexpr int kBins = 31;

void forEachElement(const Array& array, const std::stop_token& stop, const std::function<void(double)>& visit) {
    constexpr int64_t kChunk = 1 << 16;
    for (int64_t first = 0; first < array.size() && !stop.stop_requested(); first += kChunk)
        for (const double element : array.part(first, {std::min(kChunk, array.size() - first)}).toVector<double>())
            visit(element);
}

} // namespace

Histogram::Histogram() {
    setMinimumSize(120, 96);
    nameControl(this, "Histogram", "How the elements are spread, from the least to the greatest");
}

void Histogram::setData(const Stored& data) {
    if (std::exchange(m_data, data) == data)
        return;
    m_summary = {};
    update();
    m_worker.cancel();
    if (!data || !(isFloat(data->type()) || isInteger(data->type()) || data->type() == ElementType::Bool))
        return;
    m_worker.start([this, data](const Job& job) {
        job.deliver([this, summary = summarise(*data, job.stop())] {
            m_summary = summary;
            setAccessibleDescription(summary.note);
            update();
        });
    });
}

Histogram::Summary Histogram::summarise(const StoredArray& data, const std::stop_token& stop) {
    const Result<Array>& array = data.load();
    if (!array)
        return {.note = "The elements cannot be read."};
    double low = INFINITY;
    double high = -INFINITY;
    double sum = 0;
    int64_t finite = 0;
    forEachElement(*array, stop, [&](double element) {
        if (!std::isfinite(element))
            return;
        low = std::min(low, element);
        high = std::max(high, element);
        sum += element;
        ++finite;
    });
    const QString others = qs(withSeparators(array->size() - finite)) + " not finite";
    if (finite == 0)
        return {.note = array->size() == 0 ? "No elements" : others};
    Summary summary{std::vector<int64_t>(kBins), QString::number(low, 'g', 3), QString::number(high, 'g', 3),
                    finite < array->size() ? others : "mean " + QString::number(sum / finite, 'g', 3)};
    const double halfSpan = high / 2 - low / 2; // halves cannot overflow
    forEachElement(*array, stop, [&](double element) {
        if (std::isfinite(element))
            ++summary.bins[halfSpan > 0 ? std::min<int>(kBins - 1, (element / 2 - low / 2) / halfSpan * kBins)
                                        : kBins / 2];
    });
    return summary;
}

void Histogram::paintEvent(QPaintEvent*) {
    QPainter painter(this);
    painter.setRenderHint(QPainter::Antialiasing);
    const QRectF caption(0, height() - 18, width(), 18);
    painter.setFont(textFont(12));
    painter.setPen(theme().muted);
    painter.drawText(caption, Qt::AlignLeft | Qt::AlignBottom, m_summary.low);
    painter.drawText(caption, Qt::AlignHCenter | Qt::AlignBottom, m_summary.note);
    painter.drawText(caption, Qt::AlignRight | Qt::AlignBottom, m_summary.high);
    if (m_summary.bins.empty())
        return;
    const double most = std::max<int64_t>(1, std::ranges::max(m_summary.bins));
    const double pitch = static_cast<double>(width()) / kBins;
    painter.setPen(Qt::NoPen);
    for (int bin = 0; bin < kBins; ++bin) {
        const double bar = 1.5 + (caption.top() - 6) * m_summary.bins[bin] / most;
        painter.setBrush(m_summary.bins[bin] > 0 ? theme().accent : theme().border);
        painter.drawRoundedRect(QRectF(bin * pitch, caption.top() - bar, pitch - 1.5, bar), 1.5, 1.5);
    }
}

} // namespace tensorloom::ui
