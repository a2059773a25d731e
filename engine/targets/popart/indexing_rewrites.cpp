// PopART gathers and scatters along one axis, so other ways to index become places in a flattened tensor.

#include "engine/graph/queries.h"
#include "engine/rewrite/write_out.h"
#include "engine/targets/popart/rewrites.h"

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
        const bool isFill = op.is(Trait::Lengthens) && index == 2;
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

// PopART slices by steps of 1 and -1, along axes counted from the front, and from a start within the axis.
Results plainSlice(OpTerms& op) {
    const auto starts = op.knownIntegers(1);
    const auto ends = op.knownIntegers(2);
    if (!starts || !ends || (op.has(3) && !op.knownIntegers(3)) || (op.has(4) && !op.knownIntegers(4)))
        return {};
    const Shape stated = op.knownIntegers(3).value_or(axesFrom(0, std::ssize(*starts)));
    const Shape steps = op.knownIntegers(4).value_or(Shape(starts->size(), 1));
    const Shape axes = normalAxes(stated, op.x().rank());
    const Shape shape = fixedShape(op.x());
    const auto isPlain = [&](size_t index) {
        return fixedShape(op.y())[axes[index]] > 0 &&
               (steps[index] == 1 || (steps[index] == -1 && (*starts)[index] < shape[axes[index]]));
    };
    if (axes == stated && std::ranges::all_of(std::views::iota(size_t{0}, axes.size()), isPlain))
        return {};
    Term x = op.x();
    for (size_t index = 0; index < axes.size(); ++index) {
        const auto sliced = [&](const Term& whole, int64_t axis) {
            return call("Slice", {whole, x.integers({(*starts)[index]}), x.integers({(*ends)[index]}),
                                  x.integers({axis}), x.integers({steps[index]})});
        };
        x = isPlain(index) ? sliced(x, axes[index])
                           : call("Gather", {x, sliced(positions(x.integers({shape[axes[index]]})), 0)},
                                  {whole("axis", axes[index])});
    }
    return Terms{x};
}

// PopART's neither wraps nor cuts.
Results pad(OpTerms& op) {
    std::optional<Shape> pads = op.knownIntegers(1);
    if (op.string("mode") == "wrap")
        return gathered(op);
    if (!pads || pads->empty() || std::ranges::min(*pads) >= 0 || (op.has(3) && !op.knownIntegers(3)))
        return {};
    const Shape axes = normalAxes(op.knownIntegers(3).value_or(axesFrom(0, op.x().rank())), op.x().rank());
    Terms operands = op.operands();
    for (size_t index = 0; index < axes.size(); ++index) {
        int64_t& before = (*pads)[index];
        int64_t& after = (*pads)[axes.size() + index];
        if (before < 0 || after < 0)
            operands[0] = part(operands[0], axes[index], std::max<int64_t>(-before, 0),
                               fixedShape(op.x())[axes[index]] + std::min<int64_t>(after, 0));
        before = std::max<int64_t>(before, 0);
        after = std::max<int64_t>(after, 0);
    }
    operands[1] = op.x().integers(*pads);
    return Terms{call("Pad", operands, op.attributes())};
}

// The only axis from the end that PopART's takes is the last.
Results oneHot(OpTerms& op) {
    if (op.integer("axis") >= -1)
        return {};
    return op.builder().add("OneHot", op.operands(), {whole("axis", op.integer("axis") + op.y().rank())},
                            {op.y().element});
}

} // namespace

Snapshot withIndicesFromFront(const Snapshot& model, const Shapes& shapes) {
    static const ByOpType<int> kIndices{{"Gather|ScatterElements", 1}, {"OneHot", 0}};
    ModelEdit edit(model);
    Builder builder(edit, shapes);
    OpResolver resolver(*model, model->mainGraph);
    const TensorMap noCopies;
    for (const GraphId graph : allGraphs(*model)) {
        for (const OpId id : (*model)[graph].ops) {
            const Op& record = (*model)[id];
            if (!kIndices.find(record))
                continue;
            const ResolvedOp resolved = resolver.resolve(id);
            const OpTerms op(resolved, builder, noCopies);
            const int operand = *kIndices.find(record);
            const Shape counted = fixedShape(operand == 0 ? op.y() : op.x());
            const std::optional<Shape> known = op.knownIntegers(operand);
            if (counted.empty() || (known && std::ranges::all_of(*known, [](int64_t index) { return index >= 0; })))
                continue;
            builder.site = {graph, displayName(*model, id),
                            std::make_shared<const OpAnnotations>(inheritedFrom(annotationsOf(record))), id};
            const int64_t size = counted[normalAxis(op.integer("axis"), std::ssize(counted))];
            edit.setOperand(id, operand, fromFront(op.x(operand), op.x().integer(size)).id);
        }
    }
    return builder.finish();
}

std::vector<Rewrite> indexingRewrites() {
    return {{"GatherElements", gatherElements},
            {"GatherND", gatherNd},
            {"ScatterND", scatterNd},
            {"Trilu", triangle},
            {"EyeLike", identityMatrix},
            {"ReverseSequence", gathered},
            {"Pad", pad},
            {"Slice", plainSlice},
            {"OneHot", oneHot},
            {"Split", split}};
}

} // namespace tensorloom::popart
