// Ops that cut regular parts out of a tensor.

#include "engine/ops/families/rearranging.h"

#include <numeric>

namespace tensorloom::ops {
namespace {

struct Stretch {
    Dim first;
    Dim count;
};

// A position counted from the front, within `low` to `high`.
Dim clampedPosition(const Dim& position, const Dim& size, const Dim& low, const Dim& high) {
    // Exporters write "to the end" as a huge number, which no symbol is taken to reach.
    if (const auto number = position.number();
        number && !size.number() && (*number >= INT32_MAX || *number <= -INT32_MAX))
        return *number > 0 ? high : low;
    if (position == size)
        return high;
    const Dim isNegative = position.number() ? Dim(*position.number() < 0 ? 1 : 0) : minOf(maxOf(-position, 0), 1);
    return minOf(maxOf(position + size * isNegative, low), high);
}

Stretch stretchOf(const Dim& size, const Dim& start, const Dim& end, int64_t step) {
    if (step > 0) {
        const Dim first = clampedPosition(start, size, 0, size);
        const Dim last = clampedPosition(end, size, 0, size);
        return {first, first == 0 && last == size && step == 1 ? size : maxOf(ceilDiv(last - first, step), 0)};
    }
    const Dim first = clampedPosition(start, size, 0, size - 1);
    return {first, maxOf(ceilDiv(first - clampedPosition(end, size, -1, size - 1), -std::max(step, -INT64_MAX)), 0)};
}

void inferSlice(ShapeContext& op) {
    op.setDims(0, Dims(op.rank(0)));
    const Dims starts = op.listOrAttribute(1, "starts").value_or(Dims{});
    const Dims ends = op.listOrAttribute(2, "ends").value_or(Dims{});
    const Shape axes =
        normalAxes(op.integersOrAttribute(3, "axes").value_or(countingUpTo(std::ssize(starts))), op.rank(0));
    const Dims steps = op.has(4) ? op.list(4) : Dims(starts.size(), 1);
    if (ends.size() != starts.size() || axes.size() != starts.size() || steps.size() != starts.size())
        fail("starts, ends, axes and steps must be equally long, and have {}, {}, {} and {} numbers.", starts.size(),
             ends.size(), axes.size(), steps.size());
    Dims dims = op.dims(0);
    for (size_t i = 0; i < axes.size(); ++i) {
        if (steps[i] == 0)
            fail("The step along axis {} is 0.", axes[i]);
        const Dim count =
            steps[i].number() ? stretchOf(dims[axes[i]], starts[i], ends[i], *steps[i].number()).count : Dim{};
        dims[axes[i]] = count.isKnown() ? count : op.fresh("sliced", dims[axes[i]]);
    }
    op.setDims(0, std::move(dims));
    op.movesElementsOf(1);
}

void evaluateSlice(KernelContext& op) {
    const Shape starts = op.integersOrAttribute(1, "starts");
    const Shape ends = op.integersOrAttribute(2, "ends");
    const Shape named = op.integersOrAttribute(3, "axes");
    const Shape axes = normalAxes(named.empty() ? countingUpTo(std::ssize(starts)) : named, op.rank(0));
    const Shape shape = op.resultShape(0);
    Shape strides = rowMajorStrides(op.shape(0));
    int64_t first = 0;
    for (size_t i = 0; i < axes.size(); ++i) {
        const int64_t step = op.has(4) ? op.in<int64_t>(4)[i] : 1;
        first += *stretchOf(op.shape(0)[axes[i]], starts[i], ends[i], step).first.number() * strides[axes[i]];
        strides[axes[i]] *= shape[axes[i]] > 1 ? step : 0;
    }
    copyStrided(op.result(0), shape, op.operand(0), first, strides);
}

void changeSlice(VersionChange& op) {
    if (op.fallsBelow(10) && op.has(4)) {
        if (std::ranges::any_of(op.constant(4).toVector<int64_t>(), [](int64_t step) { return step != 1; }))
            op.refuse("a slice with steps");
        op.setOperand(4, {});
    }
    op.attributeBecomesOperand(10, "starts", 1);
    op.attributeBecomesOperand(10, "ends", 2);
    op.attributeBecomesOperand(10, "axes", 3);
    if (op.target() < 10)
        countAxesFromFront(op, 3);
    else if (op.fallsBelow(11) && op.has(3) &&
             std::ranges::any_of(op.constant(3).toVector<int64_t>(), [](int64_t axis) { return axis < 0; }))
        op.setOperand(
            3, op.addConstant(
                   Array::list(normalAxes(op.constant(3).toVector<int64_t>(), op.rank(0))).as(op.constant(3).type()),
                   "axes"));
}

// The last part is the smaller one where the size does not divide evenly.
Dims equalParts(const Dim& size, int64_t count) {
    Dims parts(count, ceilDiv(size, count));
    parts.back() = size - parts.front() * (count - 1);
    return parts;
}

void inferSplit(ShapeContext& op) {
    const int64_t axis = normalAxis(op.integer("axis"), op.rank(0));
    const Dim& size = op.dims(0)[axis];
    const int count = op.resultCount();
    if (op.integer("num_outputs", count) != count)
        fail("num_outputs is {}, but the op has {}.", op.integer("num_outputs"), counted(count, "result"));
    auto parts = op.listOrAttribute(1, "split");
    if (!parts || parts->empty()) {
        if (op.version() < 18 && equal(floorMod(size, count), 0) == Truth::No)
            fail("Axis {} of {} cannot be split into {} equal parts.", axis, op.describe(0), count);
        parts = op.version() < 18 ? Dims(count, floorDiv(size, count)) : equalParts(size, count);
    } else if (std::ssize(*parts) != count) {
        fail("split lists {}, but the op has {}.", counted(std::ssize(*parts), "size"), counted(count, "result"));
    } else if (const Dim total = std::accumulate(parts->begin(), parts->end(), Dim(0));
               !op.unify(total, size) || (!total.isKnown() && toShape(*parts))) {
        fail("The parts add up to {}, but axis {} of {} has size {}.", total.text(), axis, op.describe(0), size.text());
    }
    for (int result = 0; result < count; ++result) {
        Dims dims = op.dims(0);
        dims[axis] = (*parts)[result].isKnown() ? (*parts)[result] : op.fresh("part", size);
        op.setDims(result, std::move(dims));
    }
    op.movesElementsOf(1);
}

void evaluateSplit(KernelContext& op) {
    const int64_t axis = normalAxis(op.integer("axis"), op.rank(0));
    int64_t first = 0;
    for (int result = 0; result < op.resultCount(); ++result) {
        cutInto(op.result(result), op.operand(0), axis, first);
        first += op.result(result).shape()[axis];
    }
}

void changeSplit(VersionChange& op) {
    countAxesFromFront(op);
    op.attributeBecomesOperand(13, "split", 1);
    if (op.risesTo(18) && !op.has(1) && !op.hasAttribute("split"))
        op.setAttribute("num_outputs", int64_t{op.resultCount()});
    if (!op.fallsBelow(18) || !op.hasAttribute("num_outputs"))
        return;
    op.removeAttribute("num_outputs");
    const int64_t axis = normalAxis(op.integer("axis"), op.rank(0));
    const Dim& size = (*op.facts(0).type.dims)[axis];
    if (floorMod(size, op.resultCount()) == 0)
        return;
    const auto parts = toShape(equalParts(size, op.resultCount()));
    if (!parts)
        op.refuse("a split into parts that may be unequal");
    if (op.target() < 13)
        op.setAttribute("split", *parts);
    else
        op.setOperand(1, op.addConstant(Array::list(*parts), "split"));
}

void inferTrilu(ShapeContext& op) {
    op.requireOneElement(1);
    op.requireRankAtLeast(0, 2);
    sameDims(op);
}

void evaluateTrilu(KernelContext& op) {
    const int64_t columns = op.shape(0).back();
    const int64_t rows = op.shape(0)[op.rank(0) - 2];
    const int64_t diagonal = std::clamp(op.single<int64_t>(1), -rows, columns);
    const bool keepsUpper = op.flag("upper");
    Array& result = op.result(0);
    result.fill(Array::zeros(result.type(), {}));
    for (int64_t row = 0; row < result.size() / columns; ++row) {
        const int64_t edge = std::clamp<int64_t>(row % rows + diagonal + (keepsUpper ? 0 : 1), 0, columns);
        const int64_t first = row * columns + (keepsUpper ? edge : 0);
        result.copyFrom(first, op.operand(0), first, keepsUpper ? columns - edge : edge);
    }
}

void inferReverseSequence(ShapeContext& op) {
    const int64_t batchAxis = op.integer("batch_axis");
    if ((batchAxis != 0 && batchAxis != 1) || op.integer("time_axis") != 1 - batchAxis)
        fail("One of batch_axis and time_axis must be 0, and the other 1.");
    op.requireRankAtLeast(0, 2);
    op.requireDims(1, {op.dims(0)[batchAxis]});
    sameDims(op);
}

void evaluateReverseSequence(KernelContext& op) {
    const int64_t timeAxis = op.integer("time_axis");
    const Shape strides = rowMajorStrides(op.shape(0));
    for (Odometer at(slice(op.shape(0), 0, 2)); at; ++at) {
        const int64_t length = op.in<int64_t>(1)[at[1 - timeAxis]];
        if (length < 0 || length > op.shape(0)[timeAxis])
            fail("The sequence length {} is out of range for {}.", length, counted(op.shape(0)[timeAxis], "step"));
        const int64_t shift = at[timeAxis] < length ? length - 1 - 2 * at[timeAxis] : 0;
        op.result(0).copyFrom(at.offset(strides), op.operand(0), at.offset(strides) + shift * strides[timeAxis],
                              strides[1]);
    }
}

// Where it turns the axis round.
std::optional<bool> sliceWorksAlong(const ShapeContext& op, int operand, int64_t axis) {
    const Shape steps = op.integersOrAttribute(4, "steps").value_or(Shape{});
    const Shape axes = op.integersOrAttribute(3, "axes").value_or(countingUpTo(std::ssize(steps)));
    return std::ranges::any_of(std::views::zip(steps, axes), [&](const auto& each) {
        return std::get<0>(each) < 0 && normalAxis(std::get<1>(each), op.rank(operand)) == axis;
    });
}

} // namespace

std::vector<OpDef> slicingOps() {
    constexpr OpFamily kFamily = OpFamily::Indexing;
    return {
        {.name = "Slice",
         .family = kFamily,
         .summary = "Cuts out a range along some axes.",
         .infer = inferSlice,
         .evaluate = evaluateSlice,
         .changeVersion = changeSlice,
         .traits = {Selects, operandsFrom(Sizes, 1)},
         .worksAlong = sliceWorksAlong},
        {.name = "Split",
         .family = kFamily,
         .summary = "Cuts a tensor into parts along an axis.",
         .infer = inferSplit,
         .evaluate = evaluateSplit,
         .changeVersion = changeSplit,
         .worksAlong = alongItsAxis},
        {.name = "Trilu",
         .family = kFamily,
         .summary = "Keeps the upper or lower triangle of each matrix.",
         .infer = inferTrilu,
         .evaluate = evaluateTrilu,
         .worksAlong = [](const ShapeContext& op, int operand,
                          int64_t axis) { return std::optional(axis >= op.rank(operand) - 2); }},
        {.name = "ReverseSequence",
         .family = kFamily,
         .summary = "Reverses each sequence of a batch up to its length.",
         .infer = inferReverseSequence,
         .evaluate = evaluateReverseSequence},
    };
}

} // namespace tensorloom::ops
