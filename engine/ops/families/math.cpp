// Functions of one tensor, element by element.

#include "engine/ops/families/elementwise.h"

namespace tensorloom::ops {
namespace {

template <double (*kFunction)(double)>
void evaluateInDouble(KernelContext& op) {
    mapAs<double>(op, kFunction);
}

template <Dim (*kRound)(const Dim&, const Dim&)>
void inferRounding(ShapeContext& op) {
    sameDims(op);
    if (!op.facts(0).elements)
        return;
    SymbolicElements rounded;
    for (const Dim& numerator : op.facts(0).elements->numerators)
        rounded.numerators.push_back(kRound(numerator, op.facts(0).elements->denominator));
    op.setElements(0, std::move(rounded));
}

void inferNeg(ShapeContext& op) {
    sameDims(op);
    op.combineElements([](std::span<const Dim> x) { return -x[0]; });
}

void inferAbs(ShapeContext& op) {
    sameDims(op);
    op.combineElements([](std::span<const Dim> x) { return maxOf(x[0], -x[0]); });
}

template <class T>
T negated(T x) {
    return static_cast<T>(-wrapping(x));
}

OpDef math(std::string_view name, std::string_view summary, void (*evaluate)(KernelContext&),
           void (*infer)(ShapeContext&) = sameDims) {
    return elementwiseOp(name, OpFamily::Arithmetic, summary, evaluate, infer);
}

} // namespace

std::vector<OpDef> mathOps() {
    return {
        math(
            "Neg", "Flips each sign.", [](KernelContext& op) { mapNumbers(op, [](auto x) { return negated(x); }); },
            inferNeg)
            .with({LinearInFirst}),
        math(
            "Abs", "Drops each sign.",
            [](KernelContext& op) { mapNumbers(op, []<class T>(T x) { return x < T{} ? negated(x) : x + T{}; }); },
            inferAbs),
        math("Sign", "-1, 0 or 1, by each value's sign.",
             [](KernelContext& op) {
                 mapNumbers(op, []<class T>(T x) { return x > T{} ? T(1) : x < T{} ? T(-1) : x; });
             }),
        math("Sqrt", "The square root.", [](KernelContext& op) { mapFloats(op, [](auto x) { return std::sqrt(x); }); }),
        math("Reciprocal", "One divided by each value.",
             [](KernelContext& op) { mapFloats(op, [](auto x) { return 1 / x; }); }),
        math("Exp", "e to the power of each value.", [](KernelContext& op) { applyMathTo(op, MathFunction::Exp); }),
        math("Log", "The natural logarithm.",
             [](KernelContext& op) { mapFloats(op, [](auto x) { return std::log(x); }); }),
        math("Erf", "The error function.", [](KernelContext& op) { applyMathTo(op, MathFunction::Erf); }),
        math("Floor", "Rounds down.", evaluateInDouble<::floor>, inferRounding<floorDiv>),
        math("Ceil", "Rounds up.", evaluateInDouble<::ceil>, inferRounding<ceilDiv>),
        math("Round", "Rounds to the nearest whole number, halves to even.", evaluateInDouble<::nearbyint>),
        math("Sin", "The sine.", evaluateInDouble<::sin>),
        math("Cos", "The cosine.", evaluateInDouble<::cos>),
        math("Tan", "The tangent.", evaluateInDouble<::tan>),
        math("Asin", "The inverse sine.", evaluateInDouble<::asin>),
        math("Acos", "The inverse cosine.", evaluateInDouble<::acos>),
        math("Atan", "The inverse tangent.", evaluateInDouble<::atan>),
        math("Sinh", "The hyperbolic sine.", evaluateInDouble<::sinh>),
        math("Cosh", "The hyperbolic cosine.", evaluateInDouble<::cosh>),
        math("Asinh", "The inverse hyperbolic sine.", evaluateInDouble<::asinh>),
        math("Acosh", "The inverse hyperbolic cosine.", evaluateInDouble<::acosh>),
        math("Atanh", "The inverse hyperbolic tangent.", evaluateInDouble<::atanh>),
    };
}

} // namespace tensorloom::ops
