// Ops that make a tensor larger: by joining, repeating or padding.

#include "engine/ops/families/rearranging.h"

namespace tensorloom::ops {
namespace {

void inferConcat(ShapeContext& op) {
    const int64_t axis = normalAxis(op.integer("axis", 1), op.rank(0));
    Dims dims = op.dims(0);
    for (int operand = 1; operand < op.operandCount(); ++operand) {
        if (op.rank(operand) != op.rank(0))
            fail("To be joined, {} and {} must have the same number of axes.", op.describe(0), op.describe(operand));
        for (int64_t other = 0; other < op.rank(0); ++other) {
            const auto size =
                other == axis ? dims[other] + op.dims(operand)[other] : op.unify(dims[other], op.dims(operand)[other]);
            if (!size)
                fail("To be joined along axis {}, {} and {} must be equal in all others, but they differ in axis {}.",
                     axis, op.describe(0), op.describe(operand), other);
            dims[other] = *size;
        }
    }
    op.setDims(0, std::move(dims));
    op.movesElementsOf(op.operandCount());
}

void evaluateConcat(KernelContext& op) {
    std::vector<Array> parts;
    for (int operand = 0; operand < op.operandCount(); ++operand)
        parts.push_back(op.operand(operand));
    concatInto(op.result(0), parts, normalAxis(op.integer("axis", 1), op.rank(0)));
}

void inferExpand(ShapeContext& op) {
    const Dims target = sizesFrom(op, 1);
    const auto dims = op.broadcast(op.dims(0), target);
    if (!dims)
        fail("{} cannot be expanded to {}: counted from the right, the sizes must be equal or 1.", op.describe(0),
             dimsText(target));
    op.setDims(0, *dims);
    op.movesElementsOf(1);
}

void evaluateExpand(KernelContext& op) {
    const Shape shape = op.resultShape(0);
    copyStrided(op.result(0), shape, op.operand(0), 0, broadcastStrides(op.shape(0), shape));
}

void inferTile(ShapeContext& op) {
    Dims dims = sizesFrom(op, 1);
    if (std::ssize(dims) != op.rank(0))
        fail("repeats needs one number for each axis of {}, and has {}.", op.describe(0), dims.size());
    std::ranges::transform(dims, op.dims(0), dims.begin(), std::multiplies{});
    op.setDims(0, std::move(dims));
    op.movesElementsOf(1);
}

void evaluateTile(KernelContext& op) {
    const Shape sourceStrides = rowMajorStrides(op.shape(0));
    Shape shape;
    Shape strides;
    for (int64_t axis = 0; axis < op.rank(0); ++axis) {
        shape = concat(shape, {op.in<int64_t>(1)[axis], op.shape(0)[axis]});
        strides = concat(strides, {0, sourceStrides[axis]});
    }
    copyStrided(op.result(0), shape, op.operand(0), 0, strides);
}

void inferPad(ShapeContext& op) {
    const std::string mode = op.choice("mode", {"constant", "reflect", "edge", "wrap"});
    op.setDims(0, Dims(op.rank(0)));
    if (op.has(2) && op.type(2).dims && product(op.dims(2)) != 0)
        op.requireOneElement(2);
    const Shape axes = normalAxes(op.integersOrAttribute(3, "axes").value_or(countingUpTo(op.rank(0))), op.rank(0));
    const Dims pads = op.listOrAttribute(1, "pads").value_or(Dims{});
    if (pads.size() != 2 * axes.size())
        fail("pads needs {} for {}, two for each padded axis, and has {}.", counted(2 * axes.size(), "number"),
             op.describe(0), pads.size());
    Dims dims = op.dims(0);
    for (size_t i = 0; i < axes.size(); ++i) {
        Dim& size = dims[axes[i]];
        const Dim& after = pads[i + axes.size()];
        const Dim kept = size + minOf(pads[i], 0) + minOf(after, 0);
        size = size + pads[i] + after;
        if (mode != "constant" && kept.range().high <= 0 && size.range().low > 0)
            fail("Nothing of {} is left along axis {} to pad with.", op.describe(0), axes[i]);
        if (!size.isKnown())
            size = op.fresh("padded");
    }
    op.setDims(0, std::move(dims));
}

// Where a position takes its value from, among `size` elements.
int64_t padSource(int64_t position, int64_t size, const std::string& mode) {
    if (position >= 0 && position < size)
        return position;
    if (mode == "edge" || size == 1)
        return position < 0 ? 0 : size - 1;
    const int64_t period = mode == "wrap" ? size : 2 * size - 2;
    const int64_t phase = (position % period + period) % period;
    return phase < size ? phase : period - phase;
}

// For each position of the result, the one that it copies; -1 for the constant. Negative pads crop first.
Shape padSources(int64_t size, int64_t before, int64_t after, int64_t count, const std::string& mode) {
    const int64_t first = -std::clamp<int64_t>(before, -size, 0);
    const int64_t kept = size - first + std::clamp<int64_t>(after, first - size, 0);
    Shape positions = countingUpTo(count);
    for (int64_t& position : positions) {
        position -= std::max<int64_t>(before, 0);
        const bool isFilled = kept == 0 || (mode == "constant" && (position < 0 || position >= kept));
        position = isFilled ? -1 : first + padSource(position, kept, mode);
    }
    return positions;
}

void evaluatePad(KernelContext& op) {
    const std::string mode = op.string("mode");
    const Shape axes = normalAxes(op.has(3) ? op.operand(3).toVector<int64_t>() : countingUpTo(op.rank(0)), op.rank(0));
    const Shape pads = op.integersOrAttribute(1, "pads");
    const Shape shape = op.resultShape(0);
    const Array fill = op.has(2) && op.operand(2).size() > 0 ? op.operand(2)
                       : op.hasAttribute("value")            ? Array::scalar(op.number("value"))
                                                             : Array::zeros(op.element(0), {});
    Array padded = op.operand(0);
    for (size_t i = 0; i < axes.size(); ++i) {
        if (pads[i] == 0 && pads[i + axes.size()] == 0)
            continue;
        Array next(padded.type(), withSize(padded.shape(), axes[i], shape[axes[i]]));
        const Shape positions = padSources(op.shape(0)[axes[i]], pads[i], pads[i + axes.size()],
                                           next.size() == 0 ? 0 : shape[axes[i]], mode);
        takeInto(next, padded, axes[i], positions, fill);
        padded = next;
    }
    op.setResult(0, padded);
}

void changePad(VersionChange& op) {
    if (op.fallsBelow(19) && op.string("mode") == "wrap")
        op.refuse("padding that wraps around");
    op.attributeBecomesOperand(11, "value", 2);
    if (!op.fallsBelow(18) || !op.has(3)) {
        op.attributeBecomesOperand(11, "pads", 1);
        return;
    }
    const Shape axes = normalAxes(op.constant(3).toVector<int64_t>(), op.rank(0));
    const Shape given = op.constant(1).toVector<int64_t>();
    if (given.size() != 2 * axes.size())
        op.refuse("pads that do not go with its axes");
    Shape pads(2 * op.rank(0));
    for (size_t i = 0; i < given.size(); ++i)
        pads[axes[i % axes.size()] + (i < axes.size() ? 0 : op.rank(0))] = given[i];
    op.setOperand(3, {});
    op.setOperand(1, op.target() < 11 ? TensorId{} : op.addConstant(Array::list(pads), "pads"));
    if (op.target() < 11)
        op.setAttribute("pads", pads);
}

void inferCenterCropPad(ShapeContext& op) {
    const Shape axes = normalAxes(op.integers("axes", countingUpTo(op.rank(0))), op.rank(0));
    const Dims sizes = sizesFrom(op, 1);
    if (sizes.size() != axes.size())
        fail("shape needs {} for {}, and has {}.", counted(axes.size(), "size"), op.describe(0), sizes.size());
    Dims dims = op.dims(0);
    for (size_t i = 0; i < axes.size(); ++i)
        dims[axes[i]] = sizes[i];
    op.setDims(0, std::move(dims));
}

std::optional<bool> padWorksAlong(const ShapeContext& op, int, int64_t) {
    const bool crops =
        std::ranges::any_of(op.integersOrAttribute(1, "pads").value_or(Shape{}), [](int64_t pad) { return pad < 0; });
    return crops ? std::nullopt : std::optional(false);
}

} // namespace

std::vector<OpDef> joiningOps() {
    constexpr OpFamily kFamily = OpFamily::Shape;
    return {
        {.name = "Concat",
         .family = kFamily,
         .summary = "Joins tensors along an axis.",
         .infer = inferConcat,
         .evaluate = evaluateConcat,
         .changeVersion = changeAxis,
         .worksAlong = alongItsAxis},
        {.name = "Expand",
         .family = kFamily,
         .summary = "Stretches axes of size 1 to a given shape.",
         .infer = inferExpand,
         .evaluate = evaluateExpand,
         .traits = {Rearranges, Spreads, operandsAt(Sizes, 1)}},
        {.name = "Tile",
         .family = kFamily,
         .summary = "Repeats the input along each axis.",
         .infer = inferTile,
         .evaluate = evaluateTile,
         .traits = {Rearranges, Spreads, Lengthens, operandsAt(Sizes, 1)}},
        {.name = "Pad",
         .family = kFamily,
         .summary = "Adds a border.",
         .infer = inferPad,
         .evaluate = evaluatePad,
         .changeVersion = changePad,
         .traits = {Lengthens, operandsFrom(Setting, 1)},
         .worksAlong = padWorksAlong},
        {.name = "CenterCropPad",
         .family = OpFamily::Vision,
         .summary = "Crops or pads to a size, keeping the centre.",
         .infer = inferCenterCropPad},
    };
}

} // namespace tensorloom::ops
