#include "engine/compute/simd/strip.h"

#include <algorithm>
#include <cmath>

#define TENSORLOOM_FURTHER_TARGETS HWY_AVX3_DL

// clang-format off
#include "engine/compute/simd/targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/compute/simd/integer_strip.cpp"
#include <hwy/foreach_target.h>
#include "engine/compute/simd/vectors.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace tensorloom::HWY_NAMESPACE {
namespace {

constexpr hn::Repartition<int16_t, Floats> kShorts;
[[maybe_unused]] constexpr hn::Repartition<int8_t, Floats> kSignedBytes;
constexpr hn::Repartition<uint8_t, Floats> kUnsignedBytes;
constexpr hn::Rebind<uint8_t, Floats> kFewBytes;

template <Storage kStorage>
HWY_INLINE Integers loadLanes(const float* line, int64_t lane) {
    if constexpr (kStorage == Storage::Int8Pairs) {
        const hn::Rebind<int8_t, decltype(kShorts)> narrow;
        return hn::BitCast(kIntegers,
                           hn::PromoteTo(kShorts, hn::Load(narrow, reinterpret_cast<const int8_t*>(line) + 2 * lane)));
    } else {
        return hn::BitCast(kIntegers, hn::Load(kFloats, line + lane));
    }
}

HWY_INLINE Integers spread(const float& lane) {
#if HWY_TARGET == HWY_AVX2
    // The integer form of this instruction takes an arithmetic unit on AMD's processors.
    Integers copies;
    asm("vbroadcastss %1, %0" : "=x"(copies.raw) : "m"(lane));
    return copies;
#else
    return hn::BitCast(kIntegers, all(lane));
#endif
}

template <Storage kStorage>
HWY_INLINE Integers addProducts(Integers left, Integers right, Integers sum) {
    if constexpr (kStorage == Storage::Int8Quads) {
#if HWY_TARGET == HWY_AVX2
        // Pairs are summed in 16 bits, which small ones cannot saturate.
        alignas(32) static constexpr std::array<int16_t, 16> kOnes{1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};
        Integers products;
        asm volatile("vpmaddubsw %3, %2, %1; vpmaddwd %4, %1, %1; vpaddd %1, %0, %0"
                     : "+x"(sum.raw), "=&x"(products.raw)
                     : "x"(left.raw), "x"(right.raw), "m"(kOnes));
        return sum;
#else
        return hn::SumOfMulQuadAccumulate(kIntegers, hn::BitCast(kUnsignedBytes, left),
                                          hn::BitCast(kSignedBytes, right), sum);
#endif
    } else {
#if HWY_TARGET == HWY_AVX2
        // This takes all 16 registers, and GCC spills some unless told the order.
        Integers products;
        asm volatile("vpmaddwd %3, %2, %1; vpaddd %1, %0, %0"
                     : "+x"(sum.raw), "=&x"(products.raw)
                     : "x"(left.raw), "x"(right.raw));
        return sum;
#else
        return hn::WidenMulPairwiseAdd(kIntegers, hn::BitCast(kShorts, left), hn::BitCast(kShorts, right)) + sum;
#endif
    }
}

// Of a number below 2^22, without the checks that Highway's own makes.
HWY_INLINE Integers nearest(Vector x) {
    const Vector rounder = all(0x1.8p23F);
    return hn::BitCast(kIntegers, x + rounder) - hn::BitCast(kIntegers, rounder);
}

HWY_INLINE Vector stepsOf(Vector x, const Requantisation& to) {
    return hn::Min(hn::Max(x * all(to.inverse), all(to.low)), all(to.high));
}

HWY_INLINE Vector requantised(Vector x, const Requantisation& to) {
    return to.step == 0 ? clamped(x, all(to.low), all(to.high)) : hn::Round(stepsOf(x, to)) * all(to.step);
}

HWY_INLINE Vector restored(hn::Vec<decltype(kFewBytes)> levels, const Grid& grid) {
    return hn::ConvertTo(kFloats, hn::PromoteTo(kIntegers, levels) - hn::Set(kIntegers, grid.zero - grid.lowest)) *
           all(grid.step);
}

// Any tile, in any case.
HWY_NOINLINE HWY_FLATTEN void finishTile(const Strip& strip, const IntegerStrip& given, int64_t first,
                                         const int32_t* sums) {
    const IntegerStrip integers = given;
    const bool addsLate = integers.lateResidual || integers.lateLevels;
    const Requantisation last = addsLate ? integers.second : integers.first;
    const float* addend = strip.addend;
    const int64_t stride = strip.resultStride;
    const int64_t columns = std::min(kPanelWidth, strip.columns - first);
    float* result = strip.result;
    forVectors(columns, [&](int64_t at, auto lanes) HWY_ATTR {
        const Vector scale = lanes.load(integers.scales + first + at);
        const Vector bias = strip.bias ? lanes.load(strip.bias + first + at) : all(0);
        const int64_t count = std::min(kLanes, columns - at);
        for (int64_t row = 0, rows = strip.rowCount, place = first + at; row < rows; ++row, place += stride) {
            Vector sum =
                hn::MulAdd(hn::ConvertTo(kFloats, hn::Load(kIntegers, sums + row * kPanelWidth + at)), scale, bias);
            if (addend)
                sum += lanes.load(addend + place);
            if (addsLate)
                sum = requantised(sum, integers.first) +
                      (integers.lateResidual
                           ? lanes.load(integers.lateResidual + place)
                           : restored(hn::LoadN(kFewBytes, integers.lateLevels + place, count), integers.lateGrid));
            if (integers.levels)
                hn::StoreN(hn::DemoteTo(kFewBytes, nearest(stepsOf(sum, last)) + hn::Set(kIntegers, last.zero)),
                           kFewBytes, integers.levels + place, count);
            else
                lanes.store(integers.isLast ? requantised(sum, last) : sum, result + place);
        }
    });
}

// The usual case in a quantised network: a whole tile goes from sums to levels, and may meet others on the way.
template <int kRows, bool kAddsLate>
HWY_INLINE void finishAsLevels(const Strip& strip, const IntegerStrip& integers, int64_t first, const int32_t* sums) {
    const Requantisation early = integers.first;
    const Requantisation last = kAddsLate ? integers.second : early;
    const Grid lateGrid = integers.lateGrid;
    const Vector earlyShare = all(early.step * last.inverse);
    const Vector lateShare = all(lateGrid.step * last.inverse);
    const Integers lateZero = hn::Set(kIntegers, lateGrid.zero - lateGrid.lowest);
    const uint8_t* late = integers.lateLevels;
    uint8_t* levels = integers.levels;
    const int64_t stride = strip.resultStride;
    const hn::Half<decltype(kUnsignedBytes)> twoVectors;
    for (int64_t pair = 0; pair < kPanelWidth; pair += 2 * kLanes) {
        Integers steps[kRows][2];
        TENSORLOOM_UNROLLED for (int half = 0; half < 2; ++half) {
            const int64_t at = pair + half * kLanes;
            const Vector scale = hn::LoadU(kFloats, integers.scales + first + at) * all(early.inverse);
            const Vector bias = strip.bias ? hn::LoadU(kFloats, strip.bias + first + at) * all(early.inverse) : all(0);
            TENSORLOOM_UNROLLED for (int row = 0; row < kRows; ++row) {
                const Vector sum = hn::ConvertTo(kFloats, hn::Load(kIntegers, sums + row * kPanelWidth + at));
                const Vector inRange = hn::Min(hn::Max(hn::MulAdd(sum, scale, bias), all(early.low)), all(early.high));
                steps[row][half] = nearest(inRange);
            }
            TENSORLOOM_UNROLLED for (int row = 0; kAddsLate && row < kRows; ++row) {
                const auto other = hn::PromoteTo(kIntegers, hn::LoadU(kFewBytes, late + first + at + row * stride));
                const Vector sum = hn::MulAdd(hn::ConvertTo(kFloats, steps[row][half]), earlyShare,
                                              hn::ConvertTo(kFloats, other - lateZero) * lateShare);
                steps[row][half] = nearest(hn::Min(hn::Max(sum, all(last.low)), all(last.high)));
            }
        }
        TENSORLOOM_UNROLLED for (int row = 0; row < kRows; ++row) {
            const auto both = hn::OrderedDemote2To(kShorts, steps[row][0], steps[row][1]) + hn::Set(kShorts, last.zero);
            hn::StoreU(hn::DemoteTo(twoVectors, both), twoVectors, levels + first + pair + row * stride);
        }
    }
}

template <int kRows, Storage kStorage>
HWY_NOINLINE HWY_FLATTEN void multiplyPanels(const Strip& strip, const IntegerStrip& integers) {
    constexpr int64_t kLine = kPanelWidth * bytesPerLane(kStorage) / sizeof(float);
    const std::array<const float*, kStripRows> rows = strip.rows;
    const int64_t aheadStep = strip.aheadStep;
    const float* line = strip.panels;
    for (int64_t first = 0; first < strip.columns; first += kPanelWidth) {
        Integers sums[kRows][kPanelVectors];
        const auto each = [&](const auto& work) HWY_ATTR {
            TENSORLOOM_UNROLLED for (int row = 0; row < kRows; ++row) {
                TENSORLOOM_UNROLLED for (int vector = 0; vector < kPanelVectors; ++vector) {
                    work(sums[row][vector], row, vector);
                }
            }
        };
        const auto addLine = [&](int64_t offset) HWY_ATTR {
            Integers right[kPanelVectors];
            TENSORLOOM_UNROLLED for (int vector = 0; vector < kPanelVectors; ++vector) {
                right[vector] = loadLanes<kStorage>(line, vector * kLanes);
            }
            TENSORLOOM_UNROLLED for (int row = 0; row < kRows; ++row) {
                const Integers left = spread(rows[row][offset]);
                TENSORLOOM_UNROLLED for (int vector = 0; vector < kPanelVectors; ++vector) {
                    sums[row][vector] = addProducts<kStorage>(left, right[vector], sums[row][vector]);
                }
            }
            line += kLine;
        };
        each([](Integers& sum, int, int) HWY_ATTR { sum = hn::Zero(kIntegers); });
        const float* ahead = strip.ahead + (line - strip.panels);
        const int64_t* offset = strip.depthOffsets;
        for (const int64_t* const last = offset + strip.depth / 4 * 4; offset != last; offset += 4) {
            __builtin_prefetch(ahead, 0, 2);
            ahead += aheadStep;
            TENSORLOOM_UNROLLED for (int term = 0; term < 4; ++term) {
                addLine(offset[term]);
            }
        }
        for (; offset != strip.depthOffsets + strip.depth; ++offset)
            addLine(*offset);
        if constexpr (kStorage == Storage::Int8Quads) {
            each([&](Integers& sum, int, int vector) HWY_ATTR {
                sum -= loadLanes<kStorage>(line, vector * kLanes) * hn::Set(kIntegers, integers.zero);
            });
            line += kLine;
        }
        HWY_ALIGN int32_t spilled[kRows * kPanelWidth];
        each([&](Integers& sum, int row, int vector)
                 HWY_ATTR { hn::Store(sum, kIntegers, spilled + row * kPanelWidth + vector * kLanes); });
        if (!integers.levels || integers.lateResidual || strip.addend || integers.first.step == 0 ||
            first + kPanelWidth > strip.columns)
            finishTile(strip, integers, first, spilled);
        else if (integers.lateLevels)
            finishAsLevels<kRows, true>(strip, integers, first, spilled);
        else
            finishAsLevels<kRows, false>(strip, integers, first, spilled);
    }
}

template <Storage kStorage, int kRows = kStripRows>
HWY_INLINE void multiplyRows(const Strip& strip, const IntegerStrip& integers) {
    if constexpr (kRows > 1) {
        if (strip.rowCount < kRows)
            return multiplyRows<kStorage, kRows - 1>(strip, integers);
    }
    multiplyPanels<kRows, kStorage>(strip, integers);
}

void multiplyIntegers(const Strip& strip, const IntegerStrip& integers) {
    if (strip.storage == Storage::Int8Pairs)
        multiplyRows<Storage::Int8Pairs>(strip, integers);
    else if (strip.storage == Storage::Int16Pairs)
        multiplyRows<Storage::Int16Pairs>(strip, integers);
    else
        multiplyRows<Storage::Int8Quads>(strip, integers);
}

Storage bestStorage(bool arePairsSmall) {
    return HWY_TARGET <= HWY_AVX3_DL || (HWY_TARGET == HWY_AVX2 && arePairsSmall) ? Storage::Int8Quads
                                                                                  : Storage::Int8Pairs;
}

} // namespace
} // namespace tensorloom::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensorloom {

HWY_EXPORT(multiplyIntegers);
HWY_EXPORT(bestStorage);

// Clamping before rounding is the same as clamping to the rounded ends after it.
Requantisation::Requantisation(const Activation& activation) : low(activation.low()), high(activation.high()) {
    if (const Grid& grid = activation.grid; grid && activation.onlyClamps()) {
        const auto lowest = static_cast<float>(grid.lowest - grid.zero);
        step = grid.step;
        inverse = 1 / step;
        zero = static_cast<int16_t>(grid.zero - grid.lowest);
        low = std::clamp(std::nearbyint(low / step), lowest, lowest + 255);
        high = std::clamp(std::nearbyint(high / step), lowest, lowest + 255);
    }
}

Storage storageOfBytes(bool arePairsSmall) {
    return HWY_DYNAMIC_DISPATCH(bestStorage)(arePairsSmall);
}

void multiplyIntegerStrip(const Strip& strip, const IntegerStrip& integers) {
    HWY_DYNAMIC_DISPATCH(multiplyIntegers)(strip, integers);
}

} // namespace tensorloom
#endif
