#include "engine/ops/families/point_sampler.h"

#include <cmath>

namespace tensorloom::ops {

int64_t PointSampler::indexWithin(int64_t index, int64_t size) const {
    if (index >= 0 && index < size)
        return index;
    if (m_beyond == Beyond::Zeros || size == 0)
        return -1;
    if (m_beyond == Beyond::Border || size == 1)
        return std::clamp<int64_t>(index, 0, size - 1);
    const int64_t period = m_beyond == Beyond::MirrorAtEdge ? 2 * size : 2 * size - 2;
    const int64_t phase = (index % period + period) % period;
    return phase < size ? phase : period - phase - (m_beyond == Beyond::MirrorAtEdge ? 1 : 0);
}

std::span<const Tap> PointSampler::tapsAt(std::span<const double> point) {
    constexpr double kFarAway = 1e15;
    constexpr double kCubicCoefficient = -0.75;
    const int64_t count = m_blend == Blend::Nearest ? 1 : m_blend == Blend::Linear ? 2 : 4;
    m_taps.assign(1, {0, 1});
    for (size_t axis = 0; axis < m_sizes.size(); ++axis) {
        const double x = std::fmin(std::fmax(point[axis], -kFarAway), kFarAway);
        const int64_t first = static_cast<int64_t>(count == 1 ? std::nearbyint(x) : std::floor(x)) - (count - 1) / 2;
        m_next.clear();
        for (int64_t near = first; near < first + count; ++near) {
            const int64_t index = indexWithin(near, m_sizes[axis]);
            if (index < 0)
                continue;
            const double distance = std::abs(static_cast<double>(near) - x);
            const double weight = count == 1 ? 1 : count == 2 ? 1 - distance : cubicWeight(distance, kCubicCoefficient);
            for (const Tap& tap : m_taps)
                m_next.push_back({tap.index * m_sizes[axis] + index, tap.weight * weight});
        }
        std::swap(m_taps, m_next);
    }
    return m_taps;
}

} // namespace tensorloom::ops
