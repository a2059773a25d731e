#include "ui/features/shrink/verdict.h"

#include "ui/kit/controls.h"

namespace tensorloom::ui {
namespace {

constexpr double kTintedDecibels = 24;

} // namespace

Verdict::Verdict(const Snapshot& first, const Snapshot& second, const Judge& judge, const Backend& device,
                 const std::stop_token& stop)
    : original(first), other(second), agreement(judge.agreementOf(second, device, stop)),
      bytes{storedBytesOf(*first), storedBytesOf(*second)},
      seconds{secondsOfARun(first, judge.examples().front(), device, stop),
              secondsOfARun(second, judge.examples().front(), device, stop)},
      blame(first, second, judge.examples(), stop) {}

double Verdict::shareOf(const LayerError& layer) const {
    return std::max(0.0, 1 - (layer.sqnr - blame.layers().front().sqnr) / kTintedDecibels);
}

Overlay Verdict::overlay() const {
    Overlay marks{.title = "Error that a layer adds"};
    for (const LayerError& layer : blame.layers())
        for (const OpId op : layer.ops | std::views::take(layer.sqnr < kExactDecibels ? layer.ops.size() : 0))
            marks.ops[op] = {qs(text("{:.0f} dB", layer.sqnr)), heatColour(shareOf(layer)),
                             kExactDecibels - layer.sqnr};
    for (const double share : {1.0, 0.5, 0.0})
        if (!marks.ops.empty())
            marks.legend.push_back(
                {heatColour(share), qs(text("{:.0f} dB{}", blame.layers().front().sqnr + (1 - share) * kTintedDecibels,
                                            share == 0 ? " or better" : ""))});
    return marks;
}

} // namespace tensorloom::ui
