#pragma once

#include "engine/tensor/array.h"

#include <bit>
#include <cmath>

namespace tensorloom::ipu {

// A float16 value, held in a float. Too large a number is clipped, as the chip can be set to do. With `noise`, it
// rounds away from zero with a chance equal to the dropped fraction; without, to the nearest, and ties to even.
inline float roundedToHalf(float value, std::optional<uint32_t> noise = {}) {
    constexpr float kLargest = 65504;
    constexpr float kSmallestNormal = 0x1p-14F;
    constexpr uint32_t kDropped = 0x1FFF;
    if (!std::isfinite(value))
        return value;
    // Subnormal numbers are as far apart as those just above them, so they are rounded up there.
    const float lift = std::abs(value) < kSmallestNormal ? kSmallestNormal : 0;
    auto bits = std::bit_cast<uint32_t>(std::min(std::abs(value), kLargest) + lift);
    bits += noise ? *noise & kDropped : kDropped / 2 + (bits / (kDropped + 1) & 1);
    return std::copysign(std::bit_cast<float>(bits & ~kDropped) - lift, value);
}

// In float32. With a seed, it rounds stochastically.
Array roundedToHalf(const Array& values, std::optional<uint64_t> seed = {});

} // namespace tensorloom::ipu
