#include "engine/compute/simd/strip.h"

#include <algorithm>

#define TENSORLOOM_FURTHER_TARGETS (HWY_AVX3_ZEN4 | HWY_AVX3_SPR)

// clang-format off
#include "engine/compute/simd/targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/compute/simd/strip.cpp"
#include <hwy/foreach_target.h>
#include "engine/compute/simd/vectors.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace tensorloom::HWY_NAMESPACE {
namespace {

template <Storage kStorage>
HWY_INLINE Vector loadLanes(const float* line, int64_t lane) {
    if constexpr (kStorage == Storage::Float16)
        return hn::PromoteTo(kFloats, hn::Load(kHalves, reinterpret_cast<const hwy::float16_t*>(line) + lane));
    else
        return hn::Load(kFloats, line + lane);
}

template <Storage kStorage>
HWY_INLINE Vector addProduct(Vector a, Vector b, Vector sum) {
    if constexpr (kStorage == Storage::BFloat16) {
        const hn::Repartition<hwy::bfloat16_t, Floats> halves;
        const auto x = hn::BitCast(halves, a);
        const auto y = hn::BitCast(halves, b);
#if HWY_NATIVE_DOT_BF16
        Vector unused = all(0);
        return hn::ReorderWidenMulAccumulate(kFloats, x, y, sum, unused);
#else
        sum = hn::MulAdd(hn::PromoteOddTo(kFloats, x), hn::PromoteOddTo(kFloats, y), sum);
        return hn::MulAdd(hn::PromoteEvenTo(kFloats, x), hn::PromoteEvenTo(kFloats, y), sum);
#endif
    } else {
#if HWY_TARGET == HWY_AVX2
        // With 16 registers, GCC moves the sums from one to another unless told where they stay. That costs 8%.
        asm volatile("vfmadd231ps %1, %2, %0" : "+x"(sum.raw) : "x"(a.raw), "x"(b.raw));
        return sum;
#else
        return hn::MulAdd(a, b, sum);
#endif
    }
}

HWY_NOINLINE void finishRaggedTile(const Strip& strip, int64_t first, const float* sums) {
    for (int row = 0; row < strip.rowCount; ++row)
        forVectors(strip.columns - first, [&](int64_t at, auto lanes) HWY_ATTR {
            const int64_t place = row * strip.resultStride + first + at;
            Vector sum = lanes.load(sums + row * kPanelWidth + at);
            if (strip.bias)
                sum += lanes.load(strip.bias + first + at);
            if (strip.addend)
                sum += lanes.load(strip.addend + place);
            lanes.store(strip.clamps ? clamped(sum, all(strip.low), all(strip.high)) : sum, strip.result + place);
        });
}

template <int kRows, int kVectors>
struct Tile {
    Vector sums[kRows][kVectors];

    template <class Work>
    HWY_INLINE void each(const Work& work) {
        TENSORLOOM_UNROLLED for (int row = 0; row < kRows; ++row) {
            TENSORLOOM_UNROLLED for (int vector = 0; vector < kVectors; ++vector) {
                work(sums[row][vector], row, vector * kLanes);
            }
        }
    }

    template <Storage kStorage>
    HWY_INLINE void addTerm(const std::array<const float*, kStripRows>& rows, int64_t offset, const float* line) {
        Vector right[kVectors];
        TENSORLOOM_UNROLLED for (int vector = 0; vector < kVectors; ++vector) {
            right[vector] = loadLanes<kStorage>(line, vector * kLanes);
        }
        TENSORLOOM_UNROLLED for (int row = 0; row < kRows; ++row) {
            const Vector left = all(rows[row][offset]);
            TENSORLOOM_UNROLLED for (int vector = 0; vector < kVectors; ++vector) {
                sums[row][vector] = addProduct<kStorage>(left, right[vector], sums[row][vector]);
            }
        }
    }

    HWY_INLINE void finish(const Strip& strip, int64_t first) {
        if (strip.columns - first < kVectors * kLanes) {
            HWY_ALIGN float spilled[kRows * kPanelWidth];
            each([&](Vector& sum, int row, int64_t at)
                     HWY_ATTR { hn::Store(sum, kFloats, spilled + row * kPanelWidth + at); });
            finishRaggedTile(strip, first, spilled);
            return;
        }
        const int64_t stride = strip.resultStride;
        if (const float* bias = strip.bias)
            each([&](Vector& sum, int, int64_t at) HWY_ATTR { sum += hn::LoadU(kFloats, bias + first + at); });
        if (const float* addend = strip.addend)
            each([&](Vector& sum, int row, int64_t at)
                     HWY_ATTR { sum += hn::LoadU(kFloats, addend + first + row * stride + at); });
        if (strip.clamps)
            each([low = all(strip.low), high = all(strip.high)](Vector& sum, int, int64_t)
                     HWY_ATTR { sum = clamped(sum, low, high); });
        float* result = strip.result + first;
        each([&](Vector& sum, int row, int64_t at) HWY_ATTR { hn::StoreU(sum, kFloats, result + row * stride + at); });
    }
};

// The panels from column `first` to `end`, of which `kVectors` vectors each are needed.
template <int kRows, int kVectors, Storage kStorage>
HWY_NOINLINE HWY_FLATTEN void multiplyPanels(const Strip& strip, int64_t first, int64_t end) {
    const std::array<const float*, kStripRows> rows = strip.rows;
    const int64_t aheadStep = strip.aheadStep;
    constexpr int64_t kLine = kPanelWidth * bytesPerLane(kStorage) / sizeof(float);
    for (; first < end; first += kPanelWidth) {
        Tile<kRows, kVectors> tile;
        tile.each([](Vector& sum, int, int64_t) HWY_ATTR { sum = all(0); });
        const float* line = strip.panels + first / kPanelWidth * kLine * strip.depth;
        const float* ahead = strip.ahead + (line - strip.panels);
        const int64_t* offset = strip.depthOffsets;
        for (const int64_t* const last = offset + strip.depth / 4 * 4; offset != last;) {
            __builtin_prefetch(ahead, 0, 2);
            ahead += aheadStep;
            TENSORLOOM_UNROLLED for (int term = 0; term < 4; ++term) {
                tile.template addTerm<kStorage>(rows, offset[term], line + term * kLine);
            }
            offset += 4;
            line += 4 * kLine;
        }
        for (; offset != strip.depthOffsets + strip.depth; ++offset, line += kLine)
            tile.template addTerm<kStorage>(rows, *offset, line);
        tile.finish(strip, first);
    }
}

// A row or two wait for memory, and for their own sums. Several panels at once keep both busy, and the processor then
// fetches them better than it does when it is told to. Returns the first column that is left.
template <int kRows, int kPanels, Storage kStorage>
HWY_NOINLINE HWY_FLATTEN int64_t multiplyPanelsAtOnce(const Strip& strip, int64_t first, int64_t end) {
    const std::array<const float*, kStripRows> rows = strip.rows;
    constexpr int64_t kLine = kPanelWidth * bytesPerLane(kStorage) / sizeof(float);
    const int64_t depth = strip.depth;
    for (; first + kPanels * kPanelWidth <= end; first += kPanels * kPanelWidth) {
        Tile<kRows, kPanelVectors> tiles[kPanels];
        TENSORLOOM_UNROLLED for (int panel = 0; panel < kPanels; ++panel) {
            tiles[panel].each([](Vector& sum, int, int64_t) HWY_ATTR { sum = all(0); });
        }
        const float* line = strip.panels + first / kPanelWidth * kLine * depth;
        for (int64_t term = 0; term < depth; ++term, line += kLine) {
            TENSORLOOM_UNROLLED for (int panel = 0; panel < kPanels; ++panel) {
                tiles[panel].template addTerm<kStorage>(rows, strip.depthOffsets[term], line + panel * kLine * depth);
            }
        }
        TENSORLOOM_UNROLLED for (int panel = 0; panel < kPanels; ++panel) {
            tiles[panel].finish(strip, first + panel * kPanelWidth);
        }
    }
    return first;
}

template <int kRows, Storage kStorage, int kVectors = kPanelVectors>
HWY_INLINE void multiplyLastPanel(const Strip& strip, int64_t first) {
    if constexpr (kVectors > 1 && kStorage != Storage::Float16) {
        if (strip.columns - first <= (kVectors - 1) * kLanes)
            return multiplyLastPanel<kRows, kStorage, kVectors - 1>(strip, first);
    }
    multiplyPanels<kRows, kVectors, kStorage>(strip, first, strip.columns);
}

template <Storage kStorage, int kRows = kStripRows>
HWY_INLINE void multiplyRows(const Strip& strip) {
    if constexpr (kRows > 1) {
        if (strip.rowCount < kRows)
            return multiplyRows<kStorage, kRows - 1>(strip);
    }
    const int64_t whole = strip.columns / kPanelWidth * kPanelWidth;
    int64_t done = 0;
    if constexpr (kRows == 1)
        done = multiplyPanelsAtOnce<kRows, 4, kStorage>(strip, done, whole);
    if constexpr (kRows <= 2)
        done = multiplyPanelsAtOnce<kRows, 2, kStorage>(strip, done, whole);
    if (done < whole)
        multiplyPanels<kRows, kPanelVectors, kStorage>(strip, done, whole);
    if (whole < strip.columns)
        multiplyLastPanel<kRows, kStorage>(strip, whole);
}

void multiplyAnyStrip(const Strip& strip) {
    if (strip.storage == Storage::Float32)
        multiplyRows<Storage::Float32>(strip);
    else if (strip.storage == Storage::Float16)
        multiplyRows<Storage::Float16>(strip);
    else
        multiplyRows<Storage::BFloat16>(strip);
}

int64_t widthOfPanels() {
    return kPanelWidth;
}

HWY_FLATTEN void roundPairs(const float* source, int64_t count, float* pairs) {
    const hn::Repartition<hwy::bfloat16_t, Floats> halves;
    const auto store = [=](int64_t at, Vector first, Vector second) HWY_ATTR {
        hn::StoreU(hn::BitCast(kFloats, hn::OrderedDemote2To(halves, first, second)), kFloats, pairs + at / 2);
    };
    int64_t at = 0;
    for (; at + 2 * kLanes <= count; at += 2 * kLanes)
        store(at, WholeVector::load(source + at), WholeVector::load(source + at + kLanes));
    if (at < count)
        store(at, hn::LoadN(kFloats, source + at, count - at),
              at + kLanes < count ? hn::LoadN(kFloats, source + at + kLanes, count - at - kLanes) : all(0));
}

} // namespace
} // namespace tensorloom::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensorloom {

HWY_EXPORT(multiplyAnyStrip);
HWY_EXPORT(widthOfPanels);
HWY_EXPORT(roundPairs);

void multiplyStrip(const Strip& strip) {
    HWY_DYNAMIC_DISPATCH(multiplyAnyStrip)(strip);
}

int64_t panelWidth() {
    return HWY_DYNAMIC_DISPATCH(widthOfPanels)();
}

void roundToPairs(const float* source, int64_t count, float* pairs) {
    HWY_DYNAMIC_DISPATCH(roundPairs)(source, count, pairs);
}

} // namespace tensorloom
#endif
