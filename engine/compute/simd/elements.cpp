#include "engine/compute/element_program.h"
#include "engine/compute/vector_math.h"

// clang-format off
#include "engine/compute/simd/targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/compute/simd/elements.cpp"
#include <hwy/foreach_target.h>
#include "engine/compute/simd/vectors.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace tensorloom::HWY_NAMESPACE {
namespace {

// The normal distribution's tail is by Abramowitz and Stegun's formula 7.1.26, which is within 1e-7.
HWY_INLINE Vector gelu(Vector x) {
    const Vector t = all(1) / hn::MulAdd(hn::Abs(x), all(0.3275911F / std::numbers::sqrt2_v<float>), all(1));
    const Vector tail =
        t * exponential(all(-0.5F) * x * x) *
        polynomial(t, 1.061405429F / 2, -1.453152027F / 2, 1.421413741F / 2, -0.284496736F / 2, 0.254829592F / 2);
    return x * hn::IfThenElse(x > all(0), all(1) - tail, tail);
}

// Near 0, where that formula would lose digits, by its series.
HWY_INLINE Vector errorFunction(Vector x) {
    const Vector t = all(1) / hn::MulAdd(hn::Abs(x), all(0.3275911F), all(1));
    const Vector far =
        all(1) - t * exponential(hn::Neg(x * x)) *
                     polynomial(t, 1.061405429F, -1.453152027F, 1.421413741F, -0.284496736F, 0.254829592F);
    const Vector near = x * all(2 * std::numbers::inv_sqrtpi_v<float>) *
                        polynomial(x * x, -1.0F / 1320, 1.0F / 216, -1.0F / 42, 0.1F, -1.0F / 3, 1.0F);
    return hn::IfThenElse(hn::Abs(x) < all(0.5F), near, hn::CopySign(far, x));
}

HWY_INLINE Vector geluByTanh(Vector x) {
    constexpr auto kSlope = static_cast<float>(2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi);
    return timesSigmoid(x, x * polynomial(x * x, kSlope * 0.044715F, kSlope));
}

HWY_FLATTEN void activateElements(const Activation& activation, const float* source, float* result, int64_t count) {
    const auto map = [=](const auto& function) HWY_ATTR {
        forVectors(count, [&](int64_t at, auto lanes)
                              HWY_ATTR { lanes.store(function(lanes.load(source + at)), result + at); });
    };
    const Vector alpha = all(activation.alpha);
    const Vector beta = all(activation.beta);
    using enum Activation::Kind;
    switch (activation.kind) {
    case None: return map([](Vector x) HWY_ATTR { return x; });
    case Clamp: return map([=](Vector x) HWY_ATTR { return clamped(x, alpha, beta); });
    case LeakyRelu: return map([=](Vector x) HWY_ATTR { return hn::IfThenElse(x < all(0), x * alpha, x); });
    case Sigmoid: return map([](Vector x) HWY_ATTR { return timesSigmoid(all(1), x); });
    case HardSigmoid: return map([=](Vector x) HWY_ATTR { return clamped(x * alpha + beta, all(0), all(1)); });
    case HardSwish:
        return map([](Vector x) HWY_ATTR { return x * clamped(x * all(1.0F / 6) + all(0.5F), all(0), all(1)); });
    case Silu: return map([](Vector x) HWY_ATTR { return timesSigmoid(x, x); });
    case Tanh: return map([](Vector x) HWY_ATTR { return hyperbolicTangent(x); });
    case Gelu: return map([](Vector x) HWY_ATTR { return gelu(x); });
    case GeluByTanh: return map([](Vector x) HWY_ATTR { return geluByTanh(x); });
    }
}

HWY_FLATTEN void roundToGrid(const Grid& grid, const float* source, float* result, int64_t count) {
    const Vector step = all(grid.step);
    const Vector zero = all(static_cast<float>(grid.zero));
    const auto lowest = static_cast<float>(grid.lowest);
    forVectors(count, [=](int64_t at, auto lanes) HWY_ATTR {
        lanes.store((quantised(lanes.load(source + at) / step, zero, lowest) - zero) * step, result + at);
    });
}

HWY_FLATTEN bool isWithin(const float* values, int64_t count, float limit) {
    auto isBeyond = hn::MaskFalse(kFloats);
    forVectors(count, [&](int64_t at, auto lanes)
                          HWY_ATTR { isBeyond = hn::Or(isBeyond, hn::Abs(lanes.load(values + at)) > all(limit)); });
    return hn::AllFalse(kFloats, isBeyond);
}

HWY_INLINE Vector truth(hn::Mask<Floats> holds) {
    return hn::IfThenElseZero(holds, all(1));
}

HWY_FLATTEN void applyToElements(ElementOp op, const float* first, const float* second, const float* third,
                                 float* result, int64_t count) {
    const auto map = [=](const auto& function) HWY_ATTR {
        for (int64_t at = 0; at < count; at += kLanes)
            WholeVector::store(
                function(WholeVector::load(first + at), WholeVector::load(second + at), WholeVector::load(third + at)),
                result + at);
    };
    using enum ElementOp;
    switch (op) {
    case Add: return map([](Vector a, Vector b, Vector) HWY_ATTR { return a + b; });
    case Subtract: return map([](Vector a, Vector b, Vector) HWY_ATTR { return a - b; });
    case Multiply: return map([](Vector a, Vector b, Vector) HWY_ATTR { return a * b; });
    case Divide: return map([](Vector a, Vector b, Vector) HWY_ATTR { return a / b; });
    case Larger: return map([](Vector a, Vector b, Vector) HWY_ATTR { return larger(a, b); });
    case Smaller:
        return map([](Vector a, Vector b, Vector) HWY_ATTR { return hn::Neg(larger(hn::Neg(a), hn::Neg(b))); });
    case Greater: return map([](Vector a, Vector b, Vector) HWY_ATTR { return truth(a > b); });
    case AtLeast: return map([](Vector a, Vector b, Vector) HWY_ATTR { return truth(a >= b); });
    case Equal: return map([](Vector a, Vector b, Vector) HWY_ATTR { return truth(a == b); });
    case Select: return map([](Vector a, Vector b, Vector c) HWY_ATTR { return hn::IfThenElse(a == all(0), c, b); });
    case MultiplyAdd: return map([](Vector a, Vector b, Vector c) HWY_ATTR { return hn::MulAdd(a, b, c); });
    case Negate: return map([](Vector a, Vector, Vector) HWY_ATTR { return hn::Neg(a); });
    case Absolute: return map([](Vector a, Vector, Vector) HWY_ATTR { return hn::Abs(a); });
    case Root: return map([](Vector a, Vector, Vector) HWY_ATTR { return hn::Sqrt(a); });
    case Exponential: return map([](Vector a, Vector, Vector) HWY_ATTR { return exponential(a); });
    case IsNaN: return map([](Vector a, Vector, Vector) HWY_ATTR { return truth(hn::IsNaN(a)); });
    case Leak: return map([](Vector a, Vector b, Vector) HWY_ATTR { return hn::IfThenElse(a < all(0), a * b, a); });
    case RoundToHalf: return map([](Vector a, Vector, Vector) HWY_ATTR { return roundedToHalf(a); });
    case Erf: return map([](Vector a, Vector, Vector) HWY_ATTR { return errorFunction(a); });
    case Activate: break;
    }
}

} // namespace
} // namespace tensorloom::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensorloom {

HWY_EXPORT(activateElements);
HWY_EXPORT(applyToElements);
HWY_EXPORT(roundToGrid);
HWY_EXPORT(isWithin);

void activate(const Activation& activation, const float* source, float* result, int64_t count) {
    if (activation.guardsHalves)
        requireHalfRange(source, count);
    if (activation.kind != Activation::Kind::None || (source != result && !activation.grid)) {
        HWY_DYNAMIC_DISPATCH(activateElements)(activation, source, result, count);
        source = result;
    }
    if (activation.grid)
        HWY_DYNAMIC_DISPATCH(roundToGrid)(activation.grid, source, result, count);
}

void requireHalfRange(const float* values, int64_t count) {
    constexpr float kHalfOfLargest = 32752;
    if (!HWY_DYNAMIC_DISPATCH(isWithin)(values, count, kHalfOfLargest))
        throw UnsuitedValues{"A float16 value came near to overflowing, and fused steps would hide that."};
}

void applyElementOp(ElementOp op, const Activation& activation, std::array<const float*, 3> operands, float* result,
                    int64_t count) {
    if (op == ElementOp::Activate)
        activate(activation, operands[0], result, count);
    else
        HWY_DYNAMIC_DISPATCH(applyToElements)(op, operands[0], operands[1], operands[2], result, count);
}

} // namespace tensorloom
#endif
