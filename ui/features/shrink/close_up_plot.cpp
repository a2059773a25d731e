#include "ui/features/shrink/close_up_plot.h"

#include "ui/kit/controls.h"
#include "ui/kit/theme.h"

#include <QPainter>

#include <cmath>

namespace tensorloom::ui {

CloseUpPlot::Counts::Counts(const CloseUp& closeUp) : title(closeUp.tensor), range(closeUp.range) {
    constexpr int kCloseUpBins = 120;
    std::array values{closeUp.before.toVector<float>(), closeUp.after.toVector<float>()};
    for (std::vector<float>& some : values) {
        std::erase_if(some, [](float value) { return !std::isfinite(value); });
        for (const double value : some)
            std::tie(low, high) = std::pair(std::min(low, value), std::max(high, value));
    }
    if (range)
        std::tie(low, high) = std::pair(std::min(low, (*range)[0]), std::max(high, (*range)[1]));
    high = high > low ? high : low + 1;
    for (auto&& [counts, some] : std::views::zip(bins, values)) {
        counts.resize(kCloseUpBins);
        for (const double value : some)
            ++counts[std::min(kCloseUpBins - 1, static_cast<int>((value - low) / (high - low) * kCloseUpBins))];
    }
}

CloseUpPlot::CloseUpPlot()
    : Plot("Histograms",
           "One example's values: the original's above, and the other model's below. Heights are logarithmic",
           {0, kHeadHeight, 0, kFootHeight}) {
    setFixedHeight(150);
}

void CloseUpPlot::setCounts(Counts counts) {
    m_counts = std::move(counts);
    setAccessibleDescription(
        m_counts.range ? qs(text("8 bits cover {:.3g} to {:.3g}", (*m_counts.range)[0], (*m_counts.range)[1])) : "");
    update();
}

void CloseUpPlot::paint(QPainter& painter) {
    const std::array colours{categoryColour(0), categoryColour(1)};
    std::vector<Key> keys{{colours[0], "original"}, {colours[1], "rounded"}};
    const QRectF frame = area();
    if (const auto& range = m_counts.range) {
        const auto placeOf = [&](double value) { return xOf((value - m_counts.low) / (m_counts.high - m_counts.low)); };
        painter.fillRect(
            QRectF(QPointF(placeOf((*range)[0]), frame.top()), QPointF(placeOf((*range)[1]), frame.bottom())),
            faded(theme().muted, 0.18));
        keys.push_back({faded(theme().muted, 0.4), accessibleDescription().toStdString()});
    }
    const double tallest = std::log1p(static_cast<double>(std::ranges::max(m_counts.bins | std::views::join)));
    for (const int side : {0, 1}) {
        const double width = frame.width() / static_cast<double>(m_counts.bins[side].size());
        for (const auto [bin, count] : std::views::enumerate(m_counts.bins[side])) {
            const double height =
                count > 0 ? std::log1p(static_cast<double>(count)) / tallest * (frame.height() / 2 - 2) : 0;
            painter.fillRect(QRectF(frame.left() + static_cast<double>(bin) * width,
                                    side == 0 ? frame.center().y() - 1 - height : frame.center().y() + 1, width - 1,
                                    height),
                             colours[side]);
        }
    }
    paintHead(painter, painter.fontMetrics().elidedText(qs(m_counts.title), Qt::ElideLeft, width() / 3).toStdString(),
              keys);
    paintFoot(painter, text("{:.3g}", m_counts.low), text("{:.3g}", m_counts.high));
}

} // namespace tensorloom::ui
