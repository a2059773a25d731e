// Ops that read a shape, or give the same elements another one.

#include "engine/ops/families/common.h"

namespace tensorloom::ops {
namespace {

void inferIdentity(ShapeContext& op) {
    op.result(0) = op.facts(0);
}

// The axes that Shape reports: from the first up to the second.
std::pair<int64_t, int64_t> reportedAxes(const OpView& op, int64_t rank) {
    const auto clamped = [&](int64_t axis) { return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank); };
    const int64_t first = clamped(op.integer("start"));
    return {first, std::max(first, clamped(op.integer("end", rank)))};
}

void inferShape(ShapeContext& op) {
    op.setDims(0, Dims(1));
    const auto [first, end] = reportedAxes(op, op.rank(0));
    op.setDims(0, {end - first});
    op.setElements(0, {slice(op.dims(0), first, end)});
}

void evaluateShape(KernelContext& op) {
    const auto [first, end] = reportedAxes(op, op.rank(0));
    std::ranges::copy(slice(op.shape(0), first, end), op.out<int64_t>(0).begin());
}

void changeShape(VersionChange& op) {
    if (!op.fallsBelow(15) || (op.integer("start") == 0 && !op.hasAttribute("end")))
        return;
    const auto [first, end] = reportedAxes(op, op.rank(0));
    op.removeAttribute("start");
    op.removeAttribute("end");
    op.addAfter("Gather", {op.addConstant(Array::list(slice(countingUpTo(end), first)), "axes")});
}

void inferSize(ShapeContext& op) {
    op.setDims(0, {});
    op.setElements(0, {{product(op.dims(0))}});
}

// The size that makes both lists hold equally many elements. Cancelling first keeps formulas short, and copes
// with unknown sizes that were copied.
Dim missingSize(Dims source, Dims others) {
    std::erase_if(others, [&](const Dim& size) {
        const auto same = std::ranges::find(source, size);
        if (same == source.end() || size.number() || !size.isKnown())
            return false;
        source.erase(same);
        return true;
    });
    return floorDiv(product(source), product(others));
}

void requireSameCount(ShapeContext& op, const Dims& target) {
    const Dim before = op.environment().resolve(product(op.dims(0)));
    const Dim after = op.environment().resolve(product(target));
    if (equal(before, after) == Truth::No)
        fail("{} has {} elements, but the new shape {} has {}.", op.describe(0), before.text(), dimsText(target),
             after.text());
    if (after.number() && before.isKnown() && !before.number())
        op.environment().warn(text("The new shape {} is fixed, but {} is not: it works only where {} is {}.",
                                   dimsText(target), op.describe(0), before.text(), after.text()));
}

void inferReshape(ShapeContext& op) {
    Dims target = op.listOrAttribute(1, "shape").value_or(Dims{});
    const std::string asked = dimsText(target);
    const auto wildcard = std::ranges::find(target, Dim(-1));
    for (int64_t axis = 0; axis < std::ssize(target); ++axis) {
        Dim& size = target[axis];
        if (size.range().high < 0 && &size != std::to_address(wildcard))
            fail("The new shape {} may have one size of -1, and no other negative one.", asked);
        if (size == 0 && !op.flag("allowzero")) {
            if (op.type(0).dims && axis >= op.rank(0))
                fail("The 0 in the new shape {} stands for the size of axis {}, which {} does not have.", asked, axis,
                     op.describe(0));
            size = op.type(0).dims ? op.dims(0)[axis] : Dim{};
        } else if (!size.isKnown()) {
            size = op.fresh("size");
        }
    }
    if (wildcard != target.end()) {
        Dims others = target;
        others.erase(others.begin() + (wildcard - target.begin()));
        if (product(others) == 0)
            fail("The new shape {} has a size of 0, so its -1 could be anything.", asked);
        *wildcard = op.type(0).dims ? missingSize(op.dims(0), others) : Dim{};
        if (op.type(0).dims && product(op.dims(0)).number() && product(others).number() &&
            product(target) != product(op.dims(0)))
            fail("{} has {} elements, which cannot be arranged as {}.", op.describe(0), product(op.dims(0)).text(),
                 asked);
    }
    op.setDims(0, target);
    if (wildcard == target.end())
        requireSameCount(op, target);
    op.movesElementsOf(1);
}

void changeReshape(VersionChange& op) {
    if (!op.fallsBelow(14) || !op.flag("allowzero"))
        return;
    // Sizes that come from tensors' shapes are taken to be positive.
    if (const Stored& shape = op.facts(1).constant;
        shape && std::ranges::contains(orFail(shape->load()).toVector<int64_t>(), 0))
        op.refuse("a new shape with a size of 0");
    op.removeAttribute("allowzero");
}

void inferFlatten(ShapeContext& op) {
    op.setDims(0, Dims(2));
    const int64_t axis = op.integer("axis") == op.rank(0) ? op.rank(0) : normalAxis(op.integer("axis"), op.rank(0));
    op.setDims(0, {product(slice(op.dims(0), 0, axis)), product(slice(op.dims(0), axis))});
    op.movesElementsOf(1);
}

void inferSqueeze(ShapeContext& op) {
    const auto named = op.integersOrAttribute(1, "axes");
    const Shape axes = normalAxes(named.value_or(Shape{}), op.rank(0));
    Dims dims;
    for (int64_t axis = 0; axis < op.rank(0); ++axis) {
        const Dim& size = op.dims(0)[axis];
        if (axes.empty() && equal(size, 1) == Truth::Unknown)
            throw Undetermined{};
        if (axes.empty() ? size != 1 : !std::ranges::contains(axes, axis))
            dims.push_back(size);
        else if (!op.unify(size, 1))
            fail("Only an axis of size 1 can be squeezed, and axis {} of {} has size {}.", axis, op.describe(0),
                 size.text());
    }
    op.setDims(0, std::move(dims));
    op.movesElementsOf(1);
}

void inferUnsqueeze(ShapeContext& op) {
    Shape axes = op.integersOrAttribute(1, "axes").value_or(Shape{});
    axes = normalAxes(axes, op.rank(0) + std::ssize(axes));
    std::ranges::sort(axes);
    Dims dims = op.dims(0);
    for (const int64_t axis : axes)
        dims.insert(dims.begin() + axis, 1);
    op.setDims(0, std::move(dims));
    op.movesElementsOf(1);
}

void changeAxes(VersionChange& op) {
    op.attributeBecomesOperand(13, "axes", 1);
    countAxesFromFront(op, 1, op.opType() == "Unsqueeze");
}

Shape permutationOf(const OpView& op, int64_t rank) {
    const Shape natural = countingUpTo(rank);
    Shape permutation = op.integers("perm", Shape(natural.rbegin(), natural.rend()));
    if (!std::ranges::is_permutation(permutation, natural))
        fail("perm must name each of the input's {} once, counting from 0, and is {}.", counted(rank, "axis", "axes"),
             attributeText(permutation));
    return permutation;
}

void inferTranspose(ShapeContext& op) {
    Dims dims;
    dims.reserve(op.rank(0));
    for (const int64_t axis : permutationOf(op, op.rank(0)))
        dims.push_back(op.dims(0)[axis]);
    op.setDims(0, std::move(dims));
    op.movesElementsOf(1);
}

void permuteInto(KernelContext& op, const Shape& source, const Shape& permutation) {
    const Shape sourceStrides = rowMajorStrides(source);
    Shape shape;
    Shape strides;
    for (const int64_t axis : permutation) {
        shape.push_back(source[axis]);
        strides.push_back(sourceStrides[axis]);
    }
    copyStrided(op.result(0), shape, op.operand(0), 0, strides);
}

Dim dividedEvenly(const ShapeContext& op, int axis, const Dim& divisor) {
    if (equal(floorMod(op.dims(0)[axis], divisor), 0) == Truth::No)
        fail("Axis {} of {} must be a multiple of {}.", axis, op.describe(0), divisor.text());
    return floorDiv(op.dims(0)[axis], divisor);
}

void inferDepthToSpace(ShapeContext& op) {
    op.choice("mode", {"DCR", "CRD"});
    const int64_t block = op.integerAtLeast("blocksize", 1);
    op.requireRank(0, 4);
    op.setDims(0, {op.dims(0)[0], dividedEvenly(op, 1, block * block), op.dims(0)[2] * block, op.dims(0)[3] * block});
}

void evaluateDepthToSpace(KernelContext& op) {
    const int64_t block = op.integer("blocksize");
    const Shape& x = op.shape(0);
    if (op.string("mode") == "CRD")
        permuteInto(op, {x[0], x[1] / block / block, block, block, x[2], x[3]}, {0, 1, 4, 2, 5, 3});
    else
        permuteInto(op, {x[0], block, block, x[1] / block / block, x[2], x[3]}, {0, 3, 4, 1, 5, 2});
}

void inferSpaceToDepth(ShapeContext& op) {
    const int64_t block = op.integerAtLeast("blocksize", 1);
    op.requireRank(0, 4);
    op.setDims(
        0, {op.dims(0)[0], op.dims(0)[1] * block * block, dividedEvenly(op, 2, block), dividedEvenly(op, 3, block)});
}

void evaluateSpaceToDepth(KernelContext& op) {
    const int64_t block = op.integer("blocksize");
    const Shape& x = op.shape(0);
    permuteInto(op, {x[0], x[1], x[2] / block, block, x[3] / block, block}, {0, 3, 5, 1, 2, 4});
}

OpDef view(std::string_view name, std::string_view summary, void (*infer)(ShapeContext&),
           void (*changeVersion)(VersionChange&)) {
    return {.name = name,
            .family = OpFamily::Shape,
            .summary = summary,
            .infer = infer,
            .evaluate = viewOfOperand,
            .changeVersion = changeVersion,
            .traits = {Rearranges, View}};
}

} // namespace

std::vector<OpDef> reshapingOps() {
    constexpr OpFamily kFamily = OpFamily::Shape;
    return {
        view("Reshape", "Gives the same elements another shape.", inferReshape, changeReshape)
            .with({Regroups, operandsAt(Sizes, 1)}),
        view("Flatten", "Turns a tensor into a matrix.", inferFlatten, changeAxis).with({Regroups}),
        {.name = "Transpose",
         .family = kFamily,
         .summary = "Reorders the axes.",
         .infer = inferTranspose,
         .evaluate = [](KernelContext& op) { permuteInto(op, op.shape(0), permutationOf(op, op.rank(0))); },
         .traits = {Rearranges}},
        view("Squeeze", "Removes axes of size 1.", inferSqueeze, changeAxes),
        view("Unsqueeze", "Inserts axes of size 1.", inferUnsqueeze, changeAxes),
        {.name = "Identity",
         .family = kFamily,
         .summary = "Passes its input on.",
         .infer = inferIdentity,
         .evaluate = [](KernelContext& op) { op.setResult(0, op.value(0)); },
         .traits = {Rearranges, View}},
        {.name = "Shape",
         .family = kFamily,
         .summary = "The input's sizes, as a tensor.",
         .infer = inferShape,
         .evaluate = evaluateShape,
         .changeVersion = changeShape,
         .traits = {operandsAt(Measured, 0)}},
        {.name = "Size",
         .family = kFamily,
         .summary = "The input's number of elements.",
         .infer = inferSize,
         .evaluate = [](KernelContext& op) { op.out<int64_t>(0)[0] = op.operand(0).size(); },
         .traits = {operandsAt(Measured, 0)}},
        {.name = "DepthToSpace",
         .family = kFamily,
         .summary = "Turns channels into blocks of pixels.",
         .infer = inferDepthToSpace,
         .evaluate = evaluateDepthToSpace,
         .worksAlong = notAlongBatch},
        {.name = "SpaceToDepth",
         .family = kFamily,
         .summary = "Turns blocks of pixels into channels.",
         .infer = inferSpaceToDepth,
         .evaluate = evaluateSpaceToDepth,
         .worksAlong = notAlongBatch},
    };
}

} // namespace tensorloom::ops
