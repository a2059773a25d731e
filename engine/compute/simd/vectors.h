// What the kernels of this folder share. It is included once for each instruction set, so the guard toggles.
#if defined(TENSORLOOM_SIMD_VECTORS_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TENSORLOOM_SIMD_VECTORS_H
#undef TENSORLOOM_SIMD_VECTORS_H
#else
#define TENSORLOOM_SIMD_VECTORS_H
#endif

#include <hwy/highway.h>

#include <limits>
#include <numbers>

#define TENSORLOOM_UNROLLED _Pragma("GCC unroll 20")

HWY_BEFORE_NAMESPACE();
namespace tensorloom::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::ScalableTag<float>;
using Vector = hn::Vec<Floats>;
inline constexpr Floats kFloats;
inline constexpr hn::Rebind<int32_t, Floats> kIntegers;
inline constexpr hn::Rebind<hwy::float16_t, Floats> kHalves;
using Integers = hn::Vec<decltype(kIntegers)>;
inline constexpr int64_t kLanes = hn::MaxLanes(kFloats);

// A tile of a product is six rows of so many vectors. Its sums take 12 of 16 registers, or 24 of 32.
inline constexpr int kPanelVectors = HWY_TARGET <= HWY_AVX3 || HWY_ARCH_ARM_A64 ? 4 : 2;
inline constexpr int64_t kPanelWidth = kPanelVectors * kLanes;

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

HWY_INLINE Vector timesSigmoid(Vector factor, Vector x) {
    return factor / (all(1) + exponential(hn::Neg(x)));
}

// Near 0 the quotient would cancel, so the series takes over.
HWY_INLINE Vector hyperbolicTangent(Vector x) {
    const Vector series = x * polynomial(x * x, 62.0F / 2835, -17.0F / 315, 2.0F / 15, -1.0F / 3, 1.0F);
    const Vector quotient = all(1) - all(2) / (exponential(hn::Abs(x + x)) + all(1));
    return hn::IfThenElse(hn::Abs(x) < all(0.3F), series, hn::CopySign(quotient, x));
}

// Without the processor's own conversion, Highway's is exact only for what float16 holds. Adding 2^13 times a number's
// power of two rounds away the bits that float16 lacks.
HWY_INLINE Vector roundedToHalf(Vector x) {
    const Vector infinity = all(std::numeric_limits<float>::infinity());
    const Vector magnitude = hn::Abs(x);
    const Vector rounder = hn::Max(hn::Min(hn::And(x, infinity), all(0x1p15F)), all(0x1p-14F)) * all(0x1p13F);
    return hn::CopySign(hn::IfThenElse(magnitude >= all(65520), infinity, magnitude + rounder - rounder), x);
}

// As QuantizeLinear gives it, from a quotient. A NaN becomes 0.
HWY_INLINE Vector quantised(Vector steps, Vector zero, float lowest) {
    const Vector moved = hn::Round(steps) + zero;
    return hn::IfThenZeroElse(hn::IsNaN(moved), hn::Min(hn::Max(moved, all(lowest)), all(lowest + 255)));
}

} // namespace tensorloom::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
