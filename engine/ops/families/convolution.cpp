#include "engine/ops/families/convolution.h"

#include "engine/compute/convolution.h"

namespace tensorloom::ops {
namespace {

Dims kernelOf(const ShapeContext& op, int weights) {
    requireSpatialAxes(op, 0);
    if (op.rank(weights) != op.rank(0))
        fail("{} needs {} axes, as {} has.", op.describe(weights), op.rank(0), op.describe(0));
    Dims kernel = spatial(op.dims(weights));
    const Dims stated = toDims(op.integers("kernel_shape"));
    if (!stated.empty() &&
        !std::ranges::equal(kernel, stated, [&](const Dim& a, const Dim& b) { return op.unify(a, b).has_value(); }))
        fail("kernel_shape says {}, but the filters in {} are {}.", dimsText(stated), op.describe(weights),
             dimsText(kernel));
    return stated.empty() ? kernel : stated;
}

void requireGroupsDivide(const ShapeContext& op, int weights, int64_t groups) {
    if (equal(floorMod(op.dims(weights)[0], groups), 0) == Truth::No)
        fail("The first size of {} cannot be split into {} groups.", op.describe(weights), groups);
}

void requireChannels(const ShapeContext& op, int weights, const Dim& expected, int64_t groups) {
    if (!op.unify(op.dims(0)[1], expected))
        fail("{} has {} channels, but {} expects {}{}.", op.describe(0), op.dims(0)[1].text(), op.describe(weights),
             expected.text(), groups > 1 ? text(" over its {} groups", groups) : "");
}

void requireBias(const ShapeContext& op, int weights, int bias, const Dim& filters) {
    if (op.has(bias) && op.type(bias).dims && (op.rank(bias) != 1 || !op.unify(op.dims(bias)[0], filters)))
        fail("{} needs one number for each of the {} filters in {}.", op.describe(bias), filters.text(),
             op.describe(weights));
}

void inferConvTranspose(ShapeContext& op) {
    const int64_t groups = op.integerAtLeast("group", 1);
    const Dims kernel = kernelOf(op, 1);
    requireChannels(op, 1, op.dims(1)[0], 1);
    requireGroupsDivide(op, 1, groups);
    const Dim filters = op.dims(1)[1] * groups;
    requireBias(op, 1, 2, filters);
    op.setDims(0, concat({op.dims(0)[0], filters}, Window::spreading(op, spatial(op.dims(0)), kernel).result));
}

ConvolutionProblem problemOf(const KernelContext& op, const Shape& source, const Shape& weights, bool isTransposed) {
    const Window window =
        (isTransposed ? Window::spreading : Window::sliding)(op, toDims(spatial(source)), toDims(spatial(weights)));
    return {source,
            weights,
            op.resultShape(0),
            window.strides,
            window.dilations,
            numbers(window.padsBefore),
            numbers(window.padsAfter),
            op.integer("group"),
            isTransposed};
}

template <bool kIsTransposed>
void evaluateConv(KernelContext& op) {
    ConvolutionProblem problem = problemOf(op, op.shape(0), op.shape(1), kIsTransposed);
    problem.hasBias = op.has(2);
    problem.weightsAreConstant = op.environment().isConstant(1);
    withFloatType(op.element(0), [&]<class T> {
        op.cached<Convolution>(problem).run(op.in<T>(0).data(), op.in<T>(1).data(), op.in<T>(2).data(),
                                            op.out<T>(0).data());
    });
}

void inferCol2Im(ShapeContext& op) {
    op.requireRank(0, 3);
    const Dims image = sizesFrom(op, 1);
    const Window window = Window::sliding(op, image, sizesFrom(op, 2));
    if (equal(floorMod(op.dims(0)[1], product(window.kernel)), 0) == Truth::No ||
        !op.unify(op.dims(0)[2], product(window.result)))
        fail("{} must hold {} blocks of {} for each channel.", op.describe(0), product(window.result).text(),
             dimsText(window.kernel));
    op.setDims(0, concat({op.dims(0)[0], floorDiv(op.dims(0)[1], product(window.kernel))}, image));
}

void evaluateCol2Im(KernelContext& op) {
    const Shape image = op.operand(1).toVector<int64_t>();
    const Window window = Window::sliding(op, toDims(image), toDims(op.operand(2).toVector<int64_t>()));
    const Shape padsBefore = numbers(window.padsBefore);
    const std::span<double> y = op.out<double>(0);
    std::ranges::fill(y, 0);
    const size_t axes = image.size();
    const std::span<const double> x = op.in<double>(0);
    // The operand's axes, unfolded: plane, position in the block, block.
    for (Odometer at(
             concat(concat({std::ssize(y) / elementCount(image)}, numbers(window.kernel)), numbers(window.result)));
         at; ++at) {
        int64_t flat = at[0];
        for (size_t axis = 0; axis < axes && flat >= 0; ++axis) {
            const int64_t index =
                at[1 + axes + axis] * window.strides[axis] + at[1 + axis] * window.dilations[axis] - padsBefore[axis];
            flat = index < 0 || index >= image[axis] ? -1 : flat * image[axis] + index;
        }
        if (flat >= 0)
            y[flat] += x[at.flat()];
    }
}

} // namespace

Window inferConvolution(ShapeContext& op, int weights, int bias) {
    const int64_t groups = op.integerAtLeast("group", 1);
    const Dims kernel = kernelOf(op, weights);
    const Dim& filters = op.dims(weights)[0];
    requireChannels(op, weights, op.dims(weights)[1] * groups, groups);
    requireGroupsDivide(op, weights, groups);
    requireBias(op, weights, bias, filters);
    Window window = Window::sliding(op, spatial(op.dims(0)), kernel);
    op.setDims(0, concat({op.dims(0)[0], filters}, window.result));
    return window;
}

Dim convolutionCost(const ShapeContext& op, int weights) {
    const Dim results = product(op.resultDims(0));
    return results * product(slice(op.dims(weights), 1));
}

Array convolveInDouble(const KernelContext& op, const Array& source, const Array& weights) {
    Array result(ElementType::Float64, op.resultShape(0));
    Convolution(problemOf(op, source.shape(), weights.shape(), false))
        .run<double>(source.values<double>().data(), weights.values<double>().data(), nullptr,
                     result.writable<double>().data());
    return result;
}

std::vector<OpDef> convolutionOps() {
    return {
        {.name = "Conv",
         .family = OpFamily::Layer,
         .summary = "Slides filters over the input.",
         .infer = [](ShapeContext& op) { inferConvolution(op, 1, 2); },
         .evaluate = evaluateConv<false>,
         .multiplyAdds = [](const ShapeContext& op) { return convolutionCost(op, 1); },
         .traits = {Convolves}},
        {.name = "ConvTranspose",
         .family = OpFamily::Layer,
         .summary = "Spreads each value through filters, making the input larger.",
         .infer = inferConvTranspose,
         .evaluate = evaluateConv<true>,
         .multiplyAdds = [](const ShapeContext& op) { return product(op.dims(0)) * product(slice(op.dims(1), 1)); },
         .traits = {Convolves}},
        {.name = "Col2Im",
         .family = OpFamily::Vision,
         .summary = "Adds sliding blocks back up into an image.",
         .infer = inferCol2Im,
         .evaluate = evaluateCol2Im},
    };
}

} // namespace tensorloom::ops
