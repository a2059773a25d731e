#include "engine/tensor/small_float.h"

#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <mutex>
#include <vector>

namespace tensorloom {
namespace {

enum class Specials {
    Ieee,
    NanAtTop,          // no infinity
    NanAtNegativeZero, // no infinity, one zero
    None,
};

struct Format {
    int exponentBits;
    int mantissaBits;
    int bias;
    Specials specials;

    uint32_t signBit() const { return 1U << (exponentBits + mantissaBits); }
    uint32_t infinity() const { return signBit() - (1U << mantissaBits); }
    uint32_t largest() const {
        if (specials == Specials::Ieee)
            return infinity() - 1;
        return signBit() - (specials == Specials::NanAtTop ? 2 : 1);
    }
    uint32_t nan() const {
        return specials == Specials::Ieee || specials == Specials::NanAtTop ? signBit() - 1 : signBit();
    }
};

Format formatOf(ElementType type) {
    switch (type) {
    case ElementType::Float16: return {5, 10, 15, Specials::Ieee};
    case ElementType::BFloat16: return {8, 7, 127, Specials::Ieee};
    case ElementType::Float8E4M3FN: return {4, 3, 7, Specials::NanAtTop};
    case ElementType::Float8E4M3FNUZ: return {4, 3, 8, Specials::NanAtNegativeZero};
    case ElementType::Float8E5M2: return {5, 2, 15, Specials::Ieee};
    case ElementType::Float8E5M2FNUZ: return {5, 2, 16, Specials::NanAtNegativeZero};
    default: return {2, 1, 1, Specials::None};
    }
}

constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
constexpr int kPowerOfTwoBias = 127;
constexpr uint16_t kPowerOfTwoNan = 255;

float decode(const Format& format, uint32_t bits) {
    const uint32_t magnitude = bits & (format.signBit() - 1);
    const float sign = bits == magnitude ? 1 : -1;
    if (format.specials == Specials::NanAtNegativeZero && bits == format.signBit())
        return kNan;
    if (magnitude > format.largest())
        return format.specials == Specials::Ieee && magnitude == format.infinity() ? sign * INFINITY : kNan;
    const int exponent = static_cast<int>(magnitude >> format.mantissaBits);
    const uint32_t one = 1U << format.mantissaBits;
    const uint32_t mantissa = (magnitude & (one - 1)) + (exponent > 0 ? one : 0);
    return sign * std::ldexp(static_cast<float>(mantissa), std::max(exponent, 1) - format.bias - format.mantissaBits);
}

uint32_t encode(const Format& format, double value, bool saturates) {
    if (std::isnan(value))
        return format.nan();
    constexpr int kDoubleMantissa = 52;
    const auto bits = std::bit_cast<uint64_t>(std::abs(value));
    const int exponent = static_cast<int>(bits >> kDoubleMantissa) - 1023 + format.bias;
    const uint64_t mantissa = (bits & ((1ULL << kDoubleMantissa) - 1)) | (1ULL << kDoubleMantissa);
    const int shift = std::min(kDoubleMantissa - format.mantissaBits + std::max(1 - exponent, 0), 60);
    const uint64_t rounded = (mantissa + (1ULL << (shift - 1)) - 1 + ((mantissa >> shift) & 1)) >> shift;
    // The leading one of `rounded` adds to the exponent field, as does a carry from rounding.
    uint64_t magnitude = (static_cast<uint64_t>(std::max(exponent - 1, 0)) << format.mantissaBits) + rounded;

    if (magnitude > format.largest()) {
        if (saturates || format.specials == Specials::None)
            magnitude = format.largest();
        else if (format.specials == Specials::Ieee)
            magnitude = format.infinity();
        else
            return format.nan();
    }
    if (magnitude == 0 && format.specials == Specials::NanAtNegativeZero)
        return 0;
    return magnitude | (std::signbit(value) ? format.signBit() : 0);
}

uint16_t encodePowerOfTwo(double value, Rounding rounding) {
    if (std::isnan(value))
        return kPowerOfTwoNan;
    int exponent = 0;
    const double fraction = std::frexp(std::abs(value), &exponent); // from 0.5 up to 1
    const bool goesUp = rounding.direction == Rounding::Direction::Up
                            ? fraction > 0.5
                            : rounding.direction == Rounding::Direction::Nearest && fraction >= 0.75;
    int biased = exponent - 1 + (goesUp ? 1 : 0) + kPowerOfTwoBias;
    if (value == 0 || std::isinf(value))
        biased = value == 0 ? -1 : kPowerOfTwoNan;
    if (biased >= 0 && biased < kPowerOfTwoNan)
        return biased;
    return !rounding.saturates ? kPowerOfTwoNan : biased < 0 ? 0 : kPowerOfTwoNan - 1;
}

} // namespace

std::span<const float> smallFloatValues(ElementType type) {
    static std::array<std::vector<float>, 32> tables;
    static std::array<std::once_flag, 32> filled;
    std::vector<float>& table = tables[static_cast<size_t>(type)];
    std::call_once(filled[static_cast<size_t>(type)], [&] {
        table.resize(size_t{1} << bitsOf(type));
        for (uint32_t bits = 0; bits < table.size(); ++bits) {
            if (type == ElementType::Float8E8M0)
                table[bits] =
                    bits == kPowerOfTwoNan ? kNan : std::ldexp(1.0F, static_cast<int>(bits) - kPowerOfTwoBias);
            else
                table[bits] = decode(formatOf(type), bits);
        }
    });
    return table;
}

void encodeSmallFloats(ElementType type, std::span<const double> values, Rounding rounding, uint16_t* bits) {
    const Format format = formatOf(type);
    const bool saturates = rounding.saturates && bitsOf(type) == 8;
    for (const double value : values)
        *bits++ =
            type == ElementType::Float8E8M0 ? encodePowerOfTwo(value, rounding) : encode(format, value, saturates);
}

} // namespace tensorloom
