#include "engine/compute/simd/conversions.h"

#include <algorithm>
#include <bit>
#include <cmath>

// clang-format off
#include "engine/compute/simd/targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/compute/simd/conversions.cpp"
#include <hwy/foreach_target.h>
#include "engine/compute/simd/vectors.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace tensorloom::HWY_NAMESPACE {
namespace {

constexpr hn::Rebind<uint8_t, Floats> kBytes;
constexpr hn::Rebind<int16_t, Floats> kShorts;
constexpr hn::Rebind<uint16_t, Floats> kHalfBits;

// Calls `convert` on each vector, and stores what it returns.
template <class From, class To, class Convert>
HWY_INLINE void convertAll(From from, const void* source, To to, void* result, int64_t count, const Convert& convert) {
    const auto* in = static_cast<const hn::TFromD<From>*>(source);
    auto* out = static_cast<hn::TFromD<To>*>(result);
    int64_t at = 0;
    for (; at + kLanes <= count; at += kLanes)
        hn::StoreU(convert(hn::LoadU(from, in + at)), to, out + at);
    if (at < count)
        hn::StoreN(convert(hn::LoadN(from, in + at, count - at)), to, out + at, count - at);
}

// A signed byte with its top bit flipped is its distance from -128.
HWY_INLINE auto flipped(hn::Vec<decltype(kBytes)> bytes, const Grid& grid) {
    return hn::Xor(bytes, hn::Set(kBytes, static_cast<uint8_t>(-grid.lowest)));
}

HWY_INLINE Integers stepsFromZero(hn::Vec<decltype(kBytes)> bytes, const Grid& grid) {
    return hn::PromoteTo(kIntegers, flipped(bytes, grid)) - hn::Set(kIntegers, grid.zero - grid.lowest);
}

// Highway's own conversions know no infinity where the processor lacks them, so those are done here.
HWY_FLATTEN void widen(const void* halves, float* result, int64_t count) {
    convertAll(kHalfBits, halves, kFloats, result, count, [](auto half) HWY_ATTR {
        const Integers bits = hn::PromoteTo(kIntegers, half);
        const Vector special = hn::BitCast(kFloats, hn::ShiftLeft<13>(bits) | hn::Set(kIntegers, 0x7F800000));
        const Vector plain = hn::PromoteTo(kFloats, hn::BitCast(kHalves, half));
        return hn::IfThenElse(hn::Abs(plain) > all(65504), hn::CopySign(special, plain), plain);
    });
}

HWY_FLATTEN void narrow(const float* source, void* halves, int64_t count) {
    convertAll(kFloats, source, kHalfBits, halves, count, [](Vector x) HWY_ATTR {
        const Vector rounded = roundedToHalf(x);
        const Integers plain = hn::PromoteTo(kIntegers, hn::BitCast(kHalfBits, hn::DemoteTo(kHalves, rounded)));
        const Integers sign = hn::ShiftRight<16>(hn::BitCast(kIntegers, x)) & hn::Set(kIntegers, 0x8000);
        const Integers special = hn::IfThenElse(hn::RebindMask(kIntegers, hn::IsNaN(x)), hn::Set(kIntegers, 0x7E00),
                                                hn::Set(kIntegers, 0x7C00));
        return hn::DemoteTo(kHalfBits,
                            hn::IfThenElse(hn::RebindMask(kIntegers, hn::IsFinite(rounded)), plain, special | sign));
    });
}

HWY_FLATTEN void toBytes(const Grid grid, const float* source, void* bytes, int64_t count) {
    const auto lowest = static_cast<float>(grid.lowest);
    convertAll(kFloats, source, kBytes, bytes, count, [=](Vector x) HWY_ATTR {
        const Vector q = quantised(x / all(grid.step), all(static_cast<float>(grid.zero)), lowest);
        return flipped(hn::DemoteTo(kBytes, hn::ConvertInRangeTo(kIntegers, q - all(lowest))), grid);
    });
}

HWY_FLATTEN void fromBytes(const Grid grid, const void* bytes, float* result, int64_t count) {
    convertAll(kBytes, bytes, kFloats, result, count,
               [=](auto q) HWY_ATTR { return hn::ConvertTo(kFloats, stepsFromZero(q, grid)) * all(grid.step); });
}

HWY_FLATTEN void floatsToLanes(Storage storage, const Grid grid, const float* source, void* lanes, int64_t count) {
    const auto steps = [inverse = all(1 / grid.step)](Vector x) HWY_ATTR { return hn::NearestInt(x * inverse); };
    if (storage != Storage::Int8Quads)
        return convertAll(kFloats, source, kShorts, lanes, count,
                          [=](Vector x) HWY_ATTR { return hn::DemoteTo(kShorts, steps(x)); });
    convertAll(kFloats, source, kBytes, lanes, count, [=](Vector x) HWY_ATTR {
        return hn::DemoteTo(kBytes, steps(x) + hn::Set(kIntegers, grid.zero - grid.lowest));
    });
}

HWY_FLATTEN void bytesToLanes(Storage storage, const Grid grid, const void* bytes, void* lanes, int64_t count) {
    if (storage == Storage::Int8Quads)
        return convertAll(kBytes, bytes, kBytes, lanes, count, [=](auto q) HWY_ATTR { return flipped(q, grid); });
    convertAll(kBytes, bytes, kShorts, lanes, count,
               [=](auto q) HWY_ATTR { return hn::DemoteTo(kShorts, stepsFromZero(q, grid)); });
}

HWY_FLATTEN std::pair<float, float> findRange(const float* values, int64_t count) {
    Vector least = all(0);
    Vector most = all(0);
    forVectors(count, [&](int64_t at, auto lanes) HWY_ATTR {
        const Vector x = lanes.load(values + at);
        least = hn::Min(least, hn::IfThenZeroElse(hn::IsNaN(x), x));
        most = hn::Max(most, hn::IfThenZeroElse(hn::IsNaN(x), x));
    });
    return {hn::ReduceMin(kFloats, least), hn::ReduceMax(kFloats, most)};
}

} // namespace
} // namespace tensorloom::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensorloom {

HWY_EXPORT(widen);
HWY_EXPORT(narrow);
HWY_EXPORT(toBytes);
HWY_EXPORT(fromBytes);
HWY_EXPORT(floatsToLanes);
HWY_EXPORT(bytesToLanes);
HWY_EXPORT(findRange);

void widenHalves(const void* halves, float* result, int64_t count) {
    HWY_DYNAMIC_DISPATCH(widen)(halves, result, count);
}

void narrowToHalves(const float* source, void* halves, int64_t count) {
    HWY_DYNAMIC_DISPATCH(narrow)(source, halves, count);
}

void quantise(const Grid& grid, const float* source, void* bytes, int64_t count) {
    HWY_DYNAMIC_DISPATCH(toBytes)(grid, source, bytes, count);
}

void dequantise(const Grid& grid, const void* bytes, float* result, int64_t count) {
    HWY_DYNAMIC_DISPATCH(fromBytes)(grid, bytes, result, count);
}

void lanesFromFloats(Storage storage, const Grid& grid, const float* source, void* lanes, int64_t count) {
    HWY_DYNAMIC_DISPATCH(floatsToLanes)(storage, grid, source, lanes, count);
}

void lanesFromBytes(Storage storage, const Grid& grid, const void* bytes, void* lanes, int64_t count) {
    HWY_DYNAMIC_DISPATCH(bytesToLanes)(storage, grid, bytes, lanes, count);
}

uint32_t laneOfZeros(Storage storage, const Grid& grid) {
    return storage == Storage::Int8Quads ? static_cast<uint32_t>(grid.zero - grid.lowest) * 0x01010101 : 0;
}

std::pair<float, float> rangeWithZero(const float* values, int64_t count) {
    return HWY_DYNAMIC_DISPATCH(findRange)(values, count);
}

} // namespace tensorloom
#endif
