#pragma once

#include "engine/precision/blame.h"
#include "ui/document/overlays.h"

namespace tensorloom::ui {

// Float32 itself is no closer.
inline constexpr double kExactDecibels = 110;

// How a related model compares with the original.
struct Verdict {
    // Throws Error. Outputs and times are those of `device`.
    Verdict(const Snapshot& first, const Snapshot& second, const Judge& judge, const Backend& device,
            const std::stop_token& stop);

    // From 0 for a layer that adds next to no error, to 1 for the worst.
    double shareOf(const LayerError& layer) const;
    Overlay overlay() const;

    Snapshot original;
    Snapshot other;
    Agreement agreement;
    std::array<int64_t, 2> bytes;
    std::array<double, 2> seconds;
    Blame blame;
};

} // namespace tensorloom::ui
