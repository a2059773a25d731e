#include "ui/features/schedule/length_plot.h"

#include "engine/schedule/rules.h"
#include "ui/document/document.h"
#include "ui/kit/controls.h"
#include "ui/kit/theme.h"

#include <QPainter>

#include <cmath>

namespace tensorloom::ui {

LengthPlot::LengthPlot(Document& document)
    : Plot("Peak against length", "The peak of a language model, for one text of each length",
           {76, kHeadHeight + 10, 16, kFootHeight + 4}),
      m_document(document) {
    document.track(m_worker, "Planning each length");
}

void LengthPlot::refresh() {
    const std::pair asked(m_document.snapshot(), m_document.planner().sharesBuffers());
    if (std::exchange(m_asked, asked) == asked && (m_worker.isBusy() || !m_lengths || !m_lengths->empty()))
        return;
    m_lengths = {};
    update();
    m_worker.cancel();
    m_worker.start([this, model = asked.first, shares = asked.second](const Job& job) {
        job.deliver([this, lengths = memoryAgainstLength(
                               model, {.policy = policyOf(*model), .sharesBuffers = shares, .stop = job.stop()})] {
            m_lengths = lengths;
            update();
        });
    });
}

std::string LengthPlot::tipAt(QPointF pixel) const {
    if (lengths().empty())
        return {};
    const MemoryAtLength& at = lengths()[columnAt(pixel.x(), std::ssize(lengths()))];
    return text("{} tokens\n{} to read them as a prompt", withSeparators(at.tokens), bytesText(at.promptBytes)) +
           (at.cacheBytes > 0 ? text("\n{} for the next token\n{} of cache, on top", bytesText(at.stepBytes),
                                     bytesText(at.cacheBytes))
                              : "");
}

void LengthPlot::paint(QPainter& painter) {
    if (lengths().empty()) {
        painter.setPen(theme().muted);
        painter.drawText(rect().adjusted(20, 0, -20, 0), Qt::AlignCenter | Qt::TextWordWrap,
                         m_lengths ? "Planning each length…"
                                   : "This page is for language models. " + qs(m_lengths.error().text()));
        return;
    }
    std::vector<Key> keys{{theme().accent, "prompt"}};
    std::vector curves{&MemoryAtLength::promptBytes};
    if (lengths().front().cacheBytes > 0) {
        keys.append_range(std::array<Key, 2>{{{theme().added, "next token"}, {theme().warning, "cache"}}});
        curves.append_range(std::array{&MemoryAtLength::stepBytes, &MemoryAtLength::cacheBytes});
    }
    paintHead(painter, "Peak against tokens", keys);

    // Whole powers of two, a few apart.
    const auto powerOf = [](int64_t bytes) { return std::log2(static_cast<double>(std::max<int64_t>(bytes, 1))); };
    std::vector<double> powers;
    for (const MemoryAtLength& at : lengths())
        for (const auto curve : curves)
            powers.push_back(powerOf(at.*curve));
    constexpr int kIntervals = 4;
    const int lowest = static_cast<int>(std::ranges::min(powers));
    const int interval = static_cast<int>((std::ranges::max(powers) - lowest) / kIntervals) + 1;
    const auto yOf = [&](double power) {
        return area().bottom() - area().height() * (power - lowest) / (kIntervals * interval);
    };
    for (int power = lowest; power <= std::min(lowest + kIntervals * interval, 62); power += interval) {
        painter.setPen(theme().border);
        painter.drawLine(QLineF(area().left(), yOf(power), area().right(), yOf(power)));
        paintLabel(painter, yOf(power), bytesText(int64_t{1} << power), theme().muted);
    }

    const auto xAt = [&](int64_t index) {
        return xOf((static_cast<double>(index) + 0.5) / static_cast<double>(lengths().size()));
    };
    for (const auto [index, at] : std::views::enumerate(lengths()))
        write(painter, {xAt(index) - 30, area().bottom() + 2, 60, kFootHeight}, Qt::AlignHCenter,
              withSeparators(at.tokens), theme().muted);
    painter.setRenderHint(QPainter::Antialiasing);
    for (const auto [curve, key] : std::views::zip(curves, keys)) {
        QPolygonF points;
        for (const auto [index, at] : std::views::enumerate(lengths()))
            points << QPointF(xAt(index), yOf(powerOf(at.*curve)));
        painter.setPen(QPen(key.colour, 1.5, curve == &MemoryAtLength::cacheBytes ? Qt::DashLine : Qt::SolidLine));
        painter.drawPolyline(points);
        painter.setPen(QPen(key.colour, 5, Qt::SolidLine, Qt::RoundCap));
        painter.drawPoints(points);
    }
}

} // namespace tensorloom::ui
