#pragma once

// The floating-point types of 16 bits and fewer.

#include "engine/tensor/element_type.h"

namespace tensorloom {

struct Rounding {
    enum class Direction { Up, Down, Nearest };

    bool saturates = true;               // 8-bit types: too large becomes the largest value, not infinity or NaN
    Direction direction = Direction::Up; // float8e8m0 only; the others round to nearest, ties to even
};

// The value of every bit pattern of the type.
std::span<const float> smallFloatValues(ElementType type);

void encodeSmallFloats(ElementType type, std::span<const double> values, Rounding rounding, uint16_t* bits);

} // namespace tensorloom
