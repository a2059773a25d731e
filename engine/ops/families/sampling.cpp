// Ops that read an image at computed points.

#include "engine/compute/matmul.h"
#include "engine/ops/families/convolution.h"
#include "engine/ops/families/point_sampler.h"

namespace tensorloom::ops {
namespace {

using Blend = PointSampler::Blend;
using Beyond = PointSampler::Beyond;

Blend blendOf(const OpView& op) {
    const std::string mode = op.version() < 20 ? op.choice("mode", {"bilinear", "nearest", "bicubic"})
                                               : op.choice("mode", {"linear", "nearest", "cubic"});
    return mode == "nearest" ? Blend::Nearest : mode.ends_with("linear") ? Blend::Linear : Blend::Cubic;
}

Beyond beyondOf(const OpView& op) {
    const std::string padding = op.choice("padding_mode", {"zeros", "border", "reflection"});
    if (padding == "reflection")
        return op.flag("align_corners") ? Beyond::MirrorAtCentre : Beyond::MirrorAtEdge;
    return padding == "zeros" ? Beyond::Zeros : Beyond::Border;
}

void inferGridSample(ShapeContext& op) {
    blendOf(op);
    beyondOf(op);
    if (op.type(0).isKnown() && !isFloat(op.element(0)) && !isInteger(op.element(0)) &&
        op.element(0) != ElementType::Bool)
        fail("It blends numbers, and X is {}.", nameOf(op.element(0)));
    requireSpatialAxes(op, 0);
    if (op.version() < 20)
        op.requireRank(0, 4);
    op.requireRank(1, op.rank(0));
    const Dims points = slice(op.dims(1), 1, op.rank(0) - 1);
    op.requireDims(1, concat(concat({op.dims(0)[0]}, points), {op.rank(0) - 2}));
    op.setDims(0, concat(slice(op.dims(0), 0, 2), points));
}

void evaluateGridSample(KernelContext& op) {
    const Shape sizes = spatial(op.shape(0));
    const int64_t axes = std::ssize(sizes);
    const int64_t channels = op.shape(0)[1];
    const int64_t plane = elementCount(sizes);
    const int64_t points = elementCount(spatial(op.resultShape(0)));
    const double cornerInset = op.flag("align_corners") ? 1 : 0;
    const double* x = op.in<double>(0).data();
    const double* grid = op.in<double>(1).data();
    double* y = op.out<double>(0).data();
    const PointSampler prototype(sizes, blendOf(op), beyondOf(op));
    parallelFor(op.shape(0)[0] * points, 8 * channels, [&](int64_t begin, int64_t end) {
        PointSampler sampler = prototype;
        std::vector<double> point(axes);
        for (int64_t at = begin; at < end; ++at) {
            // The grid lists the last axis first, and spans each from -1 to 1.
            for (int64_t axis = 0; axis < axes; ++axis) {
                const auto size = static_cast<double>(sizes[axis]);
                point[axis] = (grid[(at + 1) * axes - 1 - axis] * (size - cornerInset) + size - 1) / 2;
            }
            const std::span<const Tap> taps = sampler.tapsAt(point);
            for (int64_t image = at / points * channels; image < (at / points + 1) * channels; ++image)
                y[image * points + at % points] = blended(taps, x + image * plane);
        }
    });
}

void changeGridSample(VersionChange& op) {
    if (op.fallsBelow(20) && op.rank(0) != 4)
        op.refuse("sampling in other than two axes");
    if ((op.risesTo(20) || op.fallsBelow(20)) && blendOf(op) != Blend::Nearest)
        op.setAttribute("mode", op.risesTo(20) ? op.string("mode").substr(2) : "bi" + op.string("mode"));
}

void inferAffineGrid(ShapeContext& op) {
    const Dims size = sizesFrom(op, 1);
    const int64_t axes = std::ssize(size) - 2;
    if (axes != 2 && axes != 3)
        fail("size must list batch, channels and 2 or 3 spatial sizes, and has {}.", counted(axes + 2, "number"));
    op.requireRank(0, 3);
    const Dims wanted{size[0], axes, axes + 1};
    for (size_t axis = 0; axis < wanted.size(); ++axis)
        if (!op.unify(op.dims(0)[axis], wanted[axis]))
            fail("{} must have the shape {} for images of {}.", op.describe(0), dimsText(wanted), dimsText(size));
    op.setDims(0, concat(concat({op.dims(0)[0]}, spatial(size)), {axes}));
}

enum DeformOperand { Image, Filters, Offsets, FilterBias, Mask };

void inferDeformConv(ShapeContext& op) {
    const int64_t groups = op.integerAtLeast("offset_group", 1);
    const Window window = inferConvolution(op, Filters, FilterBias);
    if (equal(floorMod(op.dims(Image)[1], groups), 0) == Truth::No)
        fail("The channels of {} cannot be split into {} offset groups.", op.describe(Image), groups);
    const Dim taps = product(window.kernel) * groups;
    op.requireDims(Offsets, concat({op.dims(Image)[0], taps * std::ssize(window.kernel)}, window.result));
    op.requireDims(Mask, concat({op.dims(Image)[0], taps}, window.result));
}

// What the filters see of one sample: channel × tap × position.
void gatherColumns(KernelContext& op, int64_t sample, std::span<double> columns) {
    const Shape sizes = spatial(op.shape(Image));
    const Window window = Window::sliding(op, toDims(sizes), toDims(spatial(op.shape(Filters))));
    const Shape padsBefore = numbers(window.padsBefore);
    const int64_t axes = std::ssize(sizes);
    const int64_t groups = op.integer("offset_group");
    const int64_t channels = op.shape(Image)[1] / groups;
    const int64_t plane = elementCount(sizes);
    const int64_t taps = elementCount(numbers(window.kernel));
    const int64_t positions = elementCount(numbers(window.result));
    const std::span<const double> x = op.in<double>(Image);
    const std::span<const double> offsets = op.in<double>(Offsets);
    const std::span<const double> mask = op.in<double>(Mask);
    PointSampler sampler(sizes, Blend::Linear, Beyond::Zeros);
    std::vector<double> point(axes);
    for (Odometer at(concat(concat({groups}, numbers(window.kernel)), numbers(window.result))); at; ++at) {
        const int64_t position = at.flat() % positions;
        const int64_t tap = sample * groups * taps + at.flat() / positions;
        for (int64_t axis = 0; axis < axes; ++axis)
            point[axis] = offsets[(tap * axes + axis) * positions + position] +
                          static_cast<double>(at[1 + axes + axis] * window.strides[axis] +
                                              at[1 + axis] * window.dilations[axis] - padsBefore[axis]);
        const std::span<const Tap> near = sampler.tapsAt(point);
        const double gain = mask.empty() ? 1 : mask[tap * positions + position];
        for (int64_t channel = at[0] * channels; channel < (at[0] + 1) * channels; ++channel)
            columns[(channel * taps + tap % taps) * positions + position] =
                gain * blended(near, x.data() + (sample * groups * channels + channel) * plane);
    }
}

void evaluateDeformConv(KernelContext& op) {
    const AroundAxis result(op.resultShape(0), 1);
    const int64_t groups = op.integer("group");
    const int64_t inner = elementCount(slice(op.shape(Filters), 1));
    const std::span<double> y = op.out<double>(0);
    Array columns(ElementType::Float64, {groups, inner, result.inner});
    MatMul filters(MatMulProblem::of({groups, result.size / groups, inner}, columns.shape()));
    for (int64_t sample = 0; sample < result.outer; ++sample) {
        gatherColumns(op, sample, columns.writable<double>());
        filters.run(op.in<double>(Filters).data(), columns.values<double>().data(),
                    y.data() + sample * result.size * result.inner);
    }
    const std::span<const double> bias = op.in<double>(FilterBias);
    for (int64_t i = 0; i < std::ssize(y) && !bias.empty(); ++i)
        y[i] += bias[i / result.inner % result.size];
}

} // namespace

std::vector<OpDef> samplingOps() {
    return {
        {.name = "GridSample",
         .family = OpFamily::Vision,
         .summary = "Reads an image at the points that a grid lists.",
         .infer = inferGridSample,
         .evaluate = evaluateGridSample,
         .changeVersion = changeGridSample,
         .missing = "Strings and complex numbers.",
         .worksAlong = notAlongBatch},
        {.name = "AffineGrid",
         .family = OpFamily::Vision,
         .summary = "The grid of points that turns, scales and shifts an image.",
         .infer = inferAffineGrid},
        {.name = "DeformConv",
         .family = OpFamily::Layer,
         .summary = "A convolution whose taps are moved by learned offsets.",
         .infer = inferDeformConv,
         .evaluate = evaluateDeformConv,
         .multiplyAdds = [](const ShapeContext& op) { return convolutionCost(op, Filters); },
         .traits = {Convolves}},
    };
}

} // namespace tensorloom::ops
