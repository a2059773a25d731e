// PopART gathers and scatters along one axis, so other ways to index become places in a flattened tensor.

#include "engine/export/popart/rewrites.h"

namespace tensorloom::popart {
namespace {

using namespace autodiff;
using Results = std::optional<Terms>;

// 0, 1, … along one axis of `rank`, in a shape that broadcasts.
Term countingAlong(const Term& any, int64_t count, int64_t axis, int64_t rank) {
    return unsqueeze(positions(any.integers({count})), axesFrom(1, rank - axis));
}

Term fromFront(const Term& indices, const Term& sizes) {
    const Term wide = cast(indices, ElementType::Int64);
    return where(less(wide, 0), wide + sizes, wide);
}

Results gatherElements(OpTerms& op) {
    const Term x = op.x();
    const Shape strides = rowMajorStrides(fixedShape(x));
    const Shape shape = fixedShape(op.x(1));
    Term others = x.integer(0);
    for (int64_t axis = 0; axis < x.rank(); ++axis)
        if (axis != op.axis())
            others = others + countingAlong(x, shape[axis], axis, x.rank()) * x.integer(strides[axis]);
    const Term own = fromFront(op.x(1), x.integer(fixedShape(x)[op.axis()])) * x.integer(strides[op.axis()]);
    return Terms{call("Gather", {reshaped(x, {-1}), own + others})};
}

// A tensor as the rows that the indices of a GatherND or ScatterND choose among, and a list of the chosen ones.
struct Rows {
    Term rows;
    Term chosen;
    int64_t width;
};

Rows rowsOf(const OpTerms& op, int64_t batchAxes) {
    const Term x = op.x();
    const Shape shape = fixedShape(x);
    const int64_t depth = fixedShape(op.x(1)).back();
    const Shape sizes(shape.begin() + batchAxes, shape.begin() + batchAxes + depth);
    const int64_t batches = elementCount(std::span(shape).first(batchAxes));
    const int64_t width = elementCount(std::span(shape).subspan(batchAxes + depth));
    const Term indices = fromFront(reshaped(op.x(1), {batches, -1, depth}), x.integers(sizes));
    const Term places = sumOver(indices * x.integers(rowMajorStrides(sizes)), {2}) +
                        countingAlong(x, batches, 0, 2) * x.integer(elementCount(sizes));
    return {reshaped(x, {batches * elementCount(sizes), width}), reshaped(places, {-1}), width};
}

Results gatherNd(OpTerms& op) {
    const Rows from = rowsOf(op, op.integer("batch_dims"));
    return Terms{reshaped(call("Gather", {from.rows, from.chosen}), fixedShape(op.y()))};
}

Results scatterNd(OpTerms& op) {
    if (op.string("reduction", "none") != "none")
        return {};
    const Rows into = rowsOf(op, 0);
    const Term places = expand(unsqueeze(into.chosen, {1}), op.x().integers({1, into.width}));
    const Term updated = call("ScatterElements", {into.rows, places, reshaped(op.x(2), {-1, into.width})});
    return Terms{reshaped(updated, fixedShape(op.y()))};
}

Results triangle(OpTerms& op) {
    const Term x = op.x();
    const Shape shape = fixedShape(x);
    const Term offsets = countingAlong(x, shape.back(), 1, 2) - countingAlong(x, shape[shape.size() - 2], 0, 2);
    const Term diagonal = op.has(1) ? op.x(1) : x.integer(0);
    return Terms{where(call(op.flag("upper") ? "Less" : "Greater", {offsets, diagonal}), x.number(0), x)};
}

// What it reads of its operand is only the shape.
Results identityMatrix(OpTerms& op) {
    const Term zeros = op.x().constant(Array::zeros(op.x().element, fixedShape(op.x())));
    return op.builder().add("EyeLike", {zeros}, op.attributes(), {op.y().element});
}

// An op that only rearranges its first operand is given the elements' places, and is then constant.
Results gathered(OpTerms& op) {
    const Shape shape = fixedShape(op.x());
    Terms operands{reshaped(positions(op.x().integers({elementCount(shape)})), shape)};
    for (int index = 1; index < op.operandCount(); ++index) {
        const bool isFill = op.opType() == "Pad" && index == 2;
        if (op.has(index) && !isFill && !op.x(index).facts().constant)
            return {};
        operands.push_back(isFill ? Term{} : op.x(index));
    }
    if (op.x().facts().constant)
        return {};
    return Terms{call("Gather", {reshaped(op.x(), {-1}), call(op.opType(), operands, op.attributes())})};
}

Results split(OpTerms& op) {
    if (!op.hasAttribute("num_outputs"))
        return {};
    Shape sizes;
    for (int index = 0; index < op.resultCount(); ++index) {
        if (!op.wants(index))
            return {};
        sizes.push_back(fixedShape(op.y(index))[op.axis()]);
    }
    return op.builder().add("Split", {op.x(), op.x().integers(sizes)}, op.attributes({"axis"}),
                            std::vector(sizes.size(), op.x().element));
}

} // namespace

std::vector<Rewrite> indexingRewrites() {
    return {{"GatherElements", gatherElements},
            {"GatherND", gatherNd},
            {"ScatterND", scatterNd},
            {"Trilu", triangle},
            {"EyeLike", identityMatrix},
            {"ReverseSequence", gathered},
            {"Pad", [](OpTerms& op) { return op.string("mode") == "wrap" ? gathered(op) : Results{}; }},
            {"Split", split}};
}

} // namespace tensorloom::popart
