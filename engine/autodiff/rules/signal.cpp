// A Fourier transform is linear, and its transpose is the inverse transform but for a factor.

#include "engine/autodiff/rule.h"

namespace tensorloom::autodiff {
namespace {

// Cuts or pads with zeros at the end of an axis.
Term fitted(const Term& x, int64_t axis, const Term& from, const Term& to) {
    return call("Pad", {x, join({x.integers({0}), to - from}), {}, x.integers({axis})});
}

// The seed, taken back through a transform of `length` points along `axis`.
Term transformedBack(const Chain& op, int64_t axis, const Term& length) {
    const Term whole = fitted(op.seed(), axis, op.y().size(axis), length);
    const bool isInverse = op.flag("inverse");
    const Term back = call("DFT", {whole, {}, whole.integer(axis)}, {autodiff::whole("inverse", isInverse ? 0 : 1)});
    const Term factor = cast(length, back.element);
    const Term scaled = isInverse ? back / factor : back * factor;
    return op.x().dims().back() == 1 ? part(scaled, -1, 0, 1) : scaled;
}

Term asList(const Term& number) {
    return reshape(cast(number, ElementType::Int64), number.integers({1}));
}

void fourier(Chain& op) {
    const std::optional<Shape> stated = op.has(2) ? op.knownIntegers(2) : Shape{-2};
    if (!stated || (op.flag("inverse") && op.flag("onesided")))
        fail("It has a gradient only along a constant axis, and not as a one-sided inverse.");
    const int64_t axis = normalAxis(stated->front(), op.x().rank());
    const Term size = op.x().size(axis);
    const Term length = op.has(1) ? asList(op.x(1)) : size;
    op.add(0, fitted(transformedBack(op, axis, length), axis, length, size));
}

// Each frame's gradient is added back where the frame was cut.
void shortTimeFourier(Chain& op) {
    const Term x = op.x();
    const Term length = op.has(2) ? op.x(2).size(0) : op.has(3) ? asList(op.x(3)) : x.size(1);
    Term frames = transformedBack(op, 2, length);
    if (op.has(2))
        frames = frames * unsqueeze(op.x(2), {1});
    const Term starts = unsqueeze(positions(op.y().size(1)) * asList(op.x(1)), {1});
    const Term sources = reshape(starts + positions(length), x.integers({1, -1, 1}));
    const Term flat = reshape(frames, join({x.size(0), x.integers({-1}), x.size(2)}));
    op.add(0, scatteredInto(x.shape(), expand(sources, flat.shape()), flat, 1));
}

} // namespace

std::vector<Rule> signalRules() {
    return {{"DFT", fourier, kFirstOperand}, {"STFT", shortTimeFourier, kFirstOperand}};
}

} // namespace tensorloom::autodiff
