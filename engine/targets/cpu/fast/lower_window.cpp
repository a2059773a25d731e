// Convolutions and pools. Their results have the channels last, and stay so through whatever can follow strides.

#include "engine/compute/simd/winograd.h"
#include "engine/compute/strided_walk.h"
#include "engine/ops/families/window.h"
#include "engine/targets/cpu/fast/lowering.h"
#include "engine/targets/cpu/fast/packed_weights.h"

namespace tensorloom::cpu {
namespace {

// With fewer channels than this, most of a vector would be idle.
constexpr int64_t kFewestChannels = 8;

Shape paddedShape(const ConvolutionProblem& problem) {
    Shape shape = problem.source;
    for (size_t axis = 0; axis < problem.strides.size(); ++axis)
        shape[axis + 2] += problem.padsBefore[axis] + problem.padsAfter[axis];
    return shape;
}

View withPadding(Builder& builder, const View& source, const Shape& order, const ConvolutionProblem& problem,
                 const View& filler) {
    View padded = builder.temporary(source.element, paddedShape(problem), order);
    const View zero = filler ? filler : builder.constant(Array::scalar(0.0F));
    std::vector<std::pair<View, View>> copies;
    View inside = padded;
    for (int64_t axis = 2; axis < source.rank(); ++axis) {
        const int64_t before = problem.padsBefore[axis - 2];
        for (const View& margin : {inside.sliced(axis, 0, before),
                                   inside.sliced(axis, before + source.shape[axis], problem.padsAfter[axis - 2])})
            if (margin.size() > 0)
                copies.emplace_back(zero.broadcastTo(margin.shape), margin);
        inside = inside.sliced(axis, before, source.shape[axis]);
    }
    copies.emplace_back(source, inside);
    builder.addCopies("Pad", copies);
    return padded;
}

const ByOpType<PoolKind> kPoolKinds{{"MaxPool", PoolKind::Largest}, {"AveragePool", PoolKind::Mean}};

ConvolutionProblem poolingOf(const NodeGraph& graph, const Node& node) {
    return slidingProblem(node, graph.shape(node.operand(0)), OpView(node.op).integers("kernel_shape"),
                          graph.shape(node.result()));
}

bool isDepthwise(const ConvolutionProblem& problem) {
    return problem.groups > 1 && problem.groups == problem.source[1] && problem.groups == problem.result[1] &&
           imageWindowOf(problem) && everyWindowMeetsSource(problem);
}

Rework timesGains(const Shape& shape, const std::vector<float>& gains) {
    if (gains.empty())
        return {};
    const auto apply = [=](const float* from) {
        Array weights(ElementType::Float32, shape);
        float* to = weights.writable<float>().data();
        for (const int64_t size = weights.size() / shape[0]; const float gain : gains)
            for (int64_t at = 0; at < size; ++at)
                *to++ = *from++ * gain;
        return weights;
    };
    return {digestOf(std::as_bytes(std::span(gains))), apply};
}

void addDepthwise(Builder& builder, const ImageWindow& window, const ProductStep& step) {
    Shape channelsLast = rowMajorOrder(step.right.rank());
    std::ranges::rotate(channelsLast, channelsLast.begin() + 1);
    View weights = step.right.permuted(channelsLast);
    if (builder.isConstant(weights)) {
        const float* stored = builder.constantFloats(weights);
        const Array reworked = step.rework.apply ? step.rework.apply(stored) : Array();
        Array packed(ElementType::Float32, weights.shape);
        StridedCopy(weights.shape, weights.strides, rowMajorStrides(weights.shape), sizeof(float))
            .run(step.rework.apply ? reworked.values<float>().data() : stored, packed.writableBytes());
        weights = builder.constant(packed);
    }
    builder.add(
        "Depthwise convolution",
        {step.left, builder.denseIn(rowMajorOrder(weights.rank()), weights), step.bias, step.residual, step.result},
        [window, activation = step.activation](const Arguments& at) {
            convolveDepthwise(window, at[0], at[1], {at[2], at[3], activation}, at[4]);
        });
}

void addWinograd(Builder& builder, const WinogradConvolution& convolution, const ProductStep& step) {
    const int64_t floats = convolution.packedFloats();
    float* packed = builder.packedOnce({step.right}, "Winograd " + step.rework.name, floats, [&](float* to) {
        const float* weights = builder.constantFloats(step.right);
        convolution.pack(step.rework.apply ? step.rework.apply(weights).values<float>().data() : weights, to);
    });
    builder.add(
        "Winograd convolution",
        {step.left, step.bias, step.residual, builder.scratch(convolution.scratchFloats()), step.result},
        [=, activation = step.activation](const Arguments& at) {
            if (!convolution.run(at[0], packed, {at[1], at[2], activation}, at[3], at[4]))
                throw UnsuitedValues{"Winograd's algorithm met a NaN or an infinity, which it would spread."};
        },
        floats);
}

} // namespace

ConvolutionProblem slidingProblem(const Node& node, const Shape& source, const Shape& weights, const Shape& result) {
    const OpView op(node.op);
    const Shape taps(weights.end() - (std::ssize(source) - 2), weights.end());
    const ops::Window window = ops::Window::sliding(op, toDims(ops::spatial(source)), toDims(taps));
    return {source,
            weights,
            result,
            window.strides,
            window.dilations,
            ops::numbers(window.padsBefore),
            ops::numbers(window.padsAfter),
            op.integer("group", 1)};
}

std::optional<ImageWindow> imageWindowOf(const ConvolutionProblem& problem) {
    const size_t axes = problem.strides.size();
    const auto along = [&](size_t axis) {
        return WindowAxis{
            problem.source[axis + 2], problem.result[axis + 2], problem.weights[problem.weights.size() - axes + axis],
            problem.strides[axis],    problem.dilations[axis],  problem.padsBefore[axis],
            problem.padsAfter[axis]};
    };
    if (axes > 2)
        return {};
    return ImageWindow{problem.source[0], problem.source[1], axes == 2 ? along(0) : WindowAxis{}, along(axes - 1)};
}

bool everyWindowMeetsSource(const ConvolutionProblem& problem) {
    const size_t axes = problem.strides.size();
    return std::ranges::all_of(std::views::iota(size_t{0}, axes), [&](size_t axis) {
        const int64_t size = problem.source[axis + 2];
        const int64_t taps = problem.weights[problem.weights.size() - axes + axis];
        return problem.padsBefore[axis] <= (taps - 1) * problem.dilations[axis] && problem.dilations[axis] <= size &&
               taps <= 4 * size + 8 &&
               (problem.result[axis + 2] - 1) * problem.strides[axis] - problem.padsBefore[axis] < size;
    });
}

std::pair<View, Offsets> windowsOver(Builder& builder, View source, const ConvolutionProblem& problem,
                                     const View& filler) {
    const Shape channelsLast = channelsLastOrder(source.rank());
    const bool hasManyChannels = source.shape[1] >= kFewestChannels || filler;
    if (paddedShape(problem) != source.shape)
        source = withPadding(builder, source, hasManyChannels ? channelsLast : rowMajorOrder(source.rank()), problem,
                             filler);
    else if (hasManyChannels && source.strides[1] != 1)
        source = builder.denseIn(channelsLast, source);
    Shape windows{source.shape[0]};
    Shape windowStrides{source.strides[0]};
    Shape taps = ops::spatial(problem.weights);
    Shape tapStrides;
    for (size_t axis = 0; axis < taps.size(); ++axis) {
        windows.push_back(problem.result[axis + 2]);
        windowStrides.push_back(source.strides[axis + 2] * problem.strides[axis]);
        tapStrides.push_back(source.strides[axis + 2] * problem.dilations[axis]);
    }
    taps.push_back(source.shape[1] / problem.groups);
    tapStrides.push_back(source.strides[1]);
    return {source, {offsetsOf(windows, windowStrides), offsetsOf(taps, tapStrides)}};
}

ConvolutionProblem convolutionOf(const NodeGraph& graph, const Node& node) {
    return slidingProblem(node, graph.shape(node.operand(0)), graph.shape(node.operand(1)), graph.shape(node.result()));
}

bool hasModestPadding(const NodeGraph& graph, const Node& convolution) {
    const ConvolutionProblem problem = convolutionOf(graph, convolution);
    return attempt([&] { return elementCount(paddedShape(problem)); }).value_or(INT64_MAX) / 64 <=
           elementCount(problem.source);
}

View biasOf(Builder& builder, const Node& convolution) {
    if (convolution.gains.empty())
        return builder.rowMajor(convolution.operand(2));
    std::vector<float> bias = convolution.shifts;
    if (convolution.operand(2))
        for (const auto [filter, own] :
             std::views::enumerate(builder.graph().constant(convolution.operand(2)).toVector<float>()))
            bias[filter] += own * convolution.gains[filter];
    return builder.constant(Array::list(bias));
}

bool isFastConvolution(const NodeGraph& graph, const Node& node) {
    if (node.quantised)
        return node.is(Trait::Convolves);
    if (!node.is("Conv") || !graph.isAllFloat(node))
        return false;
    const ConvolutionProblem problem = convolutionOf(graph, node);
    return isDepthwise(problem) || ((problem.groups == 1 || problem.result[1] / problem.groups >= kFewestChannels) &&
                                    hasModestPadding(graph, node));
}

bool lowerConvolution(Builder& builder, const Node& node) {
    if (!isFastConvolution(builder.graph(), node))
        return false;
    const ConvolutionProblem problem = convolutionOf(builder.graph(), node);
    const Shape channelsLast = channelsLastOrder(std::ssize(problem.source));
    const View weights = builder.view(node.operand(1));
    ProductStep step{.kernelName = "Convolution",
                     .right = weights,
                     .rightColumnStride = weights.strides[0],
                     .columns = problem.result[1] / problem.groups,
                     .groups = problem.groups,
                     .bias = biasOf(builder, node),
                     .residual = builder.denseIn(channelsLast, node.residual),
                     .activation = activationOf(builder.graph(), node),
                     .result = builder.result(node.result(), channelsLast),
                     .rework = timesGains(weights.shape, node.gains)};

    const std::optional<ImageWindow> window = imageWindowOf(problem);
    const bool mayTransform = window && problem.groups == 1 && builder.precision() == Precision::Float32 &&
                              builder.isConstant(weights) && weights.isDenseIn(rowMajorOrder(weights.rank()));
    const int64_t tileSide = mayTransform ? WinogradConvolution::bestTileSide(*window, step.columns) : 0;
    if (window && (tileSide > 0 || isDepthwise(problem))) {
        step.left = builder.denseIn(channelsLast, node.operand(0));
        if (tileSide > 0)
            addWinograd(builder, {*window, step.columns, tileSide}, step);
        else
            addDepthwise(builder, *window, step);
        return true;
    }
    std::tie(step.left, step.leftOffsets) = windowsOver(builder, builder.view(node.operand(0)), problem);
    const View filter = weights.sliced(0, 0, 1).permuted(channelsLast);
    step.rightDepthOffsets = offsetsOf(filter.shape, filter.strides);
    step.leftGroupStride = weights.shape[1] * step.left.strides[1];
    step.rightGroupStride = step.columns * weights.strides[0];
    addProduct(builder, std::move(step));
    return true;
}

bool isFastPool(const NodeGraph& graph, const Node& node) {
    if (!node.rowIn(kPoolKinds) || !graph.isFixed(node) || !node.hasOneResult())
        return false;
    const ConvolutionProblem problem = poolingOf(graph, node);
    return imageWindowOf(problem) && everyWindowMeetsSource(problem);
}

bool lowerPool(Builder& builder, const Node& node) {
    if (!isFastPool(builder.graph(), node) || !builder.graph().isAllFloat(node))
        return false;
    const OpView op(node.op);
    const ConvolutionProblem problem = poolingOf(builder.graph(), node);
    const std::optional<ImageWindow> window = imageWindowOf(problem);
    const PoolKind kind = op.flag("count_include_pad") ? PoolKind::MeanWithPadding : *node.rowIn(kPoolKinds);
    const Shape channelsLast = channelsLastOrder(std::ssize(problem.source));
    builder.add("Pool", {builder.denseIn(channelsLast, node.operand(0)), builder.result(node.result(), channelsLast)},
                [window = *window, kind](const Arguments& at) { poolImages(window, kind, at[0], at[1]); });
    return true;
}

} // namespace tensorloom::cpu
