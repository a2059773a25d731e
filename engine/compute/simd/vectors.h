// What the kernels of this folder share. It is included once for each instruction set, so the guard toggles.
#if defined(TENSORLOOM_SIMD_VECTORS_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TENSORLOOM_SIMD_VECTORS_H
#undef TENSORLOOM_SIMD_VECTORS_H
#else
#define TENSORLOOM_SIMD_VECTORS_H
#endif

#include <hwy/highway.h>

#include <numbers>

#define TENSORLOOM_UNROLLED _Pragma("GCC unroll 20")

HWY_BEFORE_NAMESPACE();
namespace tensorloom::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::ScalableTag<float>;
using Vector = hn::Vec<Floats>;
inline constexpr Floats kFloats;
inline constexpr int64_t kLanes = hn::MaxLanes(kFloats);

HWY_INLINE Vector all(float value) {
    return hn::Set(kFloats, value);
}

struct WholeVector {
    HWY_INLINE static Vector load(const float* from) { return hn::LoadU(kFloats, from); }
    HWY_INLINE static Vector loadOr(Vector /*rest*/, const float* from) { return load(from); }
    HWY_INLINE static Vector orZero(Vector value) { return value; }
    HWY_INLINE static void store(Vector value, float* to) { hn::StoreU(value, kFloats, to); }
};

struct PartVector {
    size_t lanes;
    HWY_INLINE Vector load(const float* from) const { return hn::LoadN(kFloats, from, lanes); }
    HWY_INLINE Vector loadOr(Vector rest, const float* from) const { return hn::LoadNOr(rest, kFloats, from, lanes); }
    HWY_INLINE Vector orZero(Vector value) const { return hn::IfThenElseZero(hn::FirstN(kFloats, lanes), value); }
    HWY_INLINE void store(Vector value, float* to) const { hn::StoreN(value, kFloats, to, lanes); }
};

// Calls `work(at, lanes)` for each vector of `count` elements. `lanes` loads and stores those that exist.
template <class Work>
HWY_INLINE void forVectors(int64_t count, const Work& work) {
    int64_t at = 0;
    for (; at + kLanes <= count; at += kLanes)
        work(at, WholeVector{});
    if (at < count)
        work(at, PartVector{static_cast<size_t>(count - at)});
}

// NaN stays NaN. What Min and Max make of it differs between processors.
HWY_INLINE Vector clamped(Vector x, Vector low, Vector high) {
    return hn::IfThenElse(x < low, low, hn::IfThenElse(x > high, high, x));
}

HWY_INLINE Vector larger(Vector a, Vector b) {
    return hn::IfThenElse(hn::IsNaN(a), a, hn::Max(a, b));
}

// Coefficients come highest power first.
template <class... Rest>
HWY_INLINE Vector polynomial(Vector x, float first, Rest... rest) {
    Vector sum = all(first);
    ((sum = hn::MulAdd(sum, x, all(rest))), ...);
    return sum;
}

// 2^(n-1) × 2e^r with |r| ≤ ln(2) / 2. Results that would be nearly subnormal are 0.
HWY_INLINE Vector exponential(Vector x) {
    constexpr float kLn2Head = 0.693359375F; // few bits, so that its multiples are exact
    constexpr auto kLn2Tail = static_cast<float>(std::numbers::ln2 - kLn2Head);
    constexpr float kRounder = 0x1.8p23F + 126; // leaves n + 126 in the lowest bits
    x = clamped(x, all(-87.3F), all(89));
    const Vector shifted = hn::MulAdd(x, all(std::numbers::log2e_v<float>), all(kRounder));
    const Vector n = shifted - all(kRounder);
    const Vector r = hn::NegMulAdd(n, all(kLn2Tail), hn::NegMulAdd(n, all(kLn2Head), x));
    const Vector power = hn::BitCast(kFloats, hn::ShiftLeft<23>(hn::BitCast(hn::RebindToUnsigned<Floats>(), shifted)));
    return polynomial(r, 2.0F / 720, 2.0F / 120, 2.0F / 24, 2.0F / 6, 1.0F, 2.0F, 2.0F) * power;
}

} // namespace tensorloom::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
