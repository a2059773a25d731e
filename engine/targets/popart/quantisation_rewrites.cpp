// PopART has no quantised ops. They become the same arithmetic on floating-point numbers.

#include "engine/targets/popart/rewrites.h"

namespace tensorloom::popart {
namespace {

using namespace autodiff;
using Results = std::optional<Terms>;

constexpr ElementType kReal = ElementType::Float32;

// A scale or a zero point as float32. Where it is a list, `later` axes follow the one that it lies along.
Term spread(const OpTerms& op, int operand, int64_t later = 0) {
    const Term given = cast(op.x(operand), kReal);
    if (op.x(operand).rank() > 1)
        return given;
    return elementCount(fixedShape(op.x(operand))) == 1 ? reshaped(given, {})
                                                        : unsqueeze(given, axesFrom(1, later + 1));
}

Term centred(const OpTerms& op, int operand, int zero, int64_t later = 0) {
    const Term real = cast(op.x(operand), kReal);
    return op.has(zero) ? real - spread(op, zero, later) : real;
}

// Rounds, adds the zero point and saturates.
Term quantised(const OpTerms& op, const Term& steps, int zero, int64_t later = 0) {
    const Term rounded = call("Round", {steps});
    const IntegerRange range = rangeOf(op.y().element);
    const Term held = call("Clip", {op.has(zero) ? rounded + spread(op, zero, later) : rounded,
                                    rounded.number(static_cast<double>(range.lowest)),
                                    rounded.number(static_cast<double>(range.highest))});
    return cast(held, op.y().element);
}

int64_t axesAfterScales(const OpTerms& op) {
    return elementCount(fixedShape(op.x(1))) == 1 ? 0 : op.x().rank() - 1 - op.axis();
}

Results quantise(OpTerms& op) {
    if (op.integer("block_size") != 0 || !isInteger(op.y().element))
        return {};
    const int64_t later = axesAfterScales(op);
    return Terms{quantised(op, cast(op.x(), kReal) / spread(op, 1, later), 2, later)};
}

Results dequantise(OpTerms& op) {
    if (op.integer("block_size") != 0)
        return {};
    const int64_t later = axesAfterScales(op);
    return Terms{cast(centred(op, 0, 2, later) * spread(op, 1, later), op.y().element)};
}

Results integerProduct(OpTerms& op) {
    return Terms{cast(call("MatMul", {centred(op, 0, 2, 1), centred(op, 1, 3)}), ElementType::Int32)};
}

Results integerConvolution(OpTerms& op) {
    const Term sums = call("Conv", {centred(op, 0, 2), centred(op, 1, 3, op.x().rank() - 1)}, op.attributes());
    return Terms{cast(call("Round", {sums}), ElementType::Int32)};
}

Results quantisedProduct(OpTerms& op) {
    const Term sums = call("MatMul", {centred(op, 0, 2, 1), centred(op, 3, 5)});
    return Terms{quantised(op, sums * (spread(op, 1, 1) * spread(op, 4) / spread(op, 6)), 7)};
}

Results quantisedConvolution(OpTerms& op) {
    const int64_t rank = op.x().rank();
    const Term sums =
        call("Conv", {centred(op, 0, 2), centred(op, 3, 5, rank - 1), op.has(8) ? cast(op.x(8), kReal) : Term{}},
             op.attributes());
    return Terms{quantised(op, sums * (spread(op, 1) * spread(op, 4, rank - 2) / spread(op, 6)), 7)};
}

} // namespace

std::vector<Rewrite> quantisationRewrites() {
    return {{"QuantizeLinear", quantise},        {"DequantizeLinear", dequantise},
            {"MatMulInteger", integerProduct},   {"ConvInteger", integerConvolution},
            {"QLinearMatMul", quantisedProduct}, {"QLinearConv", quantisedConvolution}};
}

} // namespace tensorloom::popart
