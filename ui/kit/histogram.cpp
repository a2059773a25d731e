#include "ui/kit/histogram.h"

#include "ui/kit/controls.h"
#include "ui/kit/theme.h"

#include <QPainter>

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

Histogram::Histogram()
    : Plot("Histogram", "How the elements are spread, from the least to the greatest", {0, 4, 0, kFootHeight}) {
    setMinimumSize(120, 96);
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
                    finite < array->size() ? "leaves out " + others : "mean " + QString::number(sum / finite, 'g', 3)};
    const double halfSpan = high / 2 - low / 2; // halves cannot overflow
    forEachElement(*array, stop, [&](double element) {
        if (std::isfinite(element))
            ++summary.bins[halfSpan > 0 ? std::min<int>(kBins - 1, (element / 2 - low / 2) / halfSpan * kBins)
                                        : kBins / 2];
    });
    return summary;
}

void Histogram::paint(QPainter& painter) {
    paintFoot(painter, m_summary.low.toStdString(), m_summary.high.toStdString());
    painter.drawText(rect(), Qt::AlignHCenter | Qt::AlignBottom, m_summary.note);
    std::vector<Bar> bars;
    for (const int64_t count : m_summary.bins)
        bars.push_back({static_cast<double>(count) / static_cast<double>(std::ranges::max(m_summary.bins)),
                        count > 0 ? theme().accent : theme().border});
    paintBars(painter, bars);
}

} // namespace tensorloom::ui
