#include "engine/ops/families/common.h"

#include <numeric>

namespace tensorloom::ops {

void sameDims(ShapeContext& op) {
    op.setDims(0, op.dims(0));
}

void broadcastDims(ShapeContext& op) {
    Dims dims = op.dims(0);
    for (int operand = 1; operand < op.operandCount(); ++operand) {
        auto both = op.broadcast(dims, op.dims(operand));
        if (!both)
            fail("{} and {} do not broadcast: counted from the right, their sizes must be equal or 1.",
                 operand == 1 ? op.describe(0) : text("The earlier operands ({})", dimsText(dims)),
                 op.describe(operand));
        dims = std::move(*both);
    }
    op.setDims(0, std::move(dims));
}

void viewOfOperand(KernelContext& op) {
    op.setResult(0, op.operand(0).reshaped(op.resultShape(0)));
}

Shape countingUpTo(int64_t count) {
    Shape numbers(count);
    std::iota(numbers.begin(), numbers.end(), 0);
    return numbers;
}

Dims sizesFrom(ShapeContext& op, int operand) {
    Dims sizes = op.list(operand);
    for (Dim& size : sizes) {
        if (size.range().high < 0)
            fail("{} holds {}, but no size can be negative.", op.operandName(operand), size.text());
        if (!size.isKnown())
            size = op.fresh("size");
    }
    return sizes;
}

void countAxesFromFront(VersionChange& op, std::optional<int> operand, bool areNew) {
    if (!op.fallsBelow(11))
        return;
    if (op.integer("axis") < 0)
        op.setAttribute("axis", normalAxis(op.integer("axis"), op.rank(0)));
    const Shape axes = operand && op.has(*operand) ? op.constant(*operand).toVector<int64_t>() : op.integers("axes");
    if (std::ranges::any_of(axes, [](int64_t axis) { return axis < 0; }))
        op.setAttribute("axes", normalAxes(axes, op.rank(0) + (areNew ? std::ssize(axes) : 0)));
}

void changeAxis(VersionChange& op) {
    countAxesFromFront(op);
}

std::optional<std::pair<int64_t, int64_t>> asFraction(double scale) {
    constexpr int64_t kFinest = 1024;
    for (int64_t denominator = 1; denominator <= kFinest && scale > 0 && scale < INT32_MAX; denominator *= 2)
        if (const double numerator = scale * static_cast<double>(denominator); numerator == std::floor(numerator))
            return std::pair{static_cast<int64_t>(numerator), denominator};
    return std::nullopt;
}

} // namespace tensorloom::ops
