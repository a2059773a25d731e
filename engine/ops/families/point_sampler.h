#pragma once

#include "engine/ops/families/resampling.h"

namespace tensorloom::ops {

// Reads an image of any number of axes between its elements. Coordinates count elements.
class PointSampler {
public:
    enum class Blend { Nearest, Linear, Cubic };
    // What lies beyond the image. A mirror stands at its edge, or in the middle of its outermost elements.
    enum class Beyond { Zeros, Border, MirrorAtEdge, MirrorAtCentre };

    PointSampler(Shape sizes, Blend blend, Beyond beyond)
        : m_sizes(std::move(sizes)), m_blend(blend), m_beyond(beyond) {}

    // Valid until the next call. Any point is safe, NaN too.
    std::span<const Tap> tapsAt(std::span<const double> point);

private:
    // -1 where the element counts as zero.
    int64_t indexWithin(int64_t index, int64_t size) const;

    Shape m_sizes;
    Blend m_blend;
    Beyond m_beyond;
    std::vector<Tap> m_taps;
    std::vector<Tap> m_next;
};

inline double blended(std::span<const Tap> taps, const double* image) {
    double sum = 0;
    for (const Tap& tap : taps)
        sum += tap.weight * image[tap.index];
    return sum;
}

} // namespace tensorloom::ops
