// A transposed convolution is a product that gives each pixel's taps, which are then added where they overlap.

#include "engine/compute/simd/spreading.h"
#include "engine/compute/strided_walk.h"
#include "engine/ops/families/window.h"
#include "engine/targets/cpu/fast/lowering.h"

namespace tensorloom::cpu {
namespace {

Array denseCopy(const float* source, const View& view) {
    Array copy(ElementType::Float32, view.shape);
    StridedCopy(view.shape, view.strides, rowMajorStrides(view.shape), sizeof(float)).run(source, copy.writableBytes());
    return copy;
}

} // namespace

bool lowerSpreading(Builder& builder, const Node& node) {
    constexpr int64_t kMostTapsForAResult = 16; // they are all held at once
    const NodeGraph& graph = builder.graph();
    if (!graph.match(node.result(), "ConvTranspose"_pattern) || !graph.isAllFloat(node) ||
        !graph.isConstant(node.operand(1)))
        return false;
    const OpView op(node.op);
    const Shape& source = graph.shape(node.operand(0));
    const Shape& shape = graph.shape(node.operand(1));
    const Shape& result = graph.shape(node.result());
    const int64_t groups = op.integer("group", 1);
    const ops::Window spread = ops::Window::spreading(op, toDims(ops::spatial(source)), toDims(ops::spatial(shape)));
    const std::optional<ImageWindow> found =
        imageWindowOf({source, shape, result, spread.strides, spread.dilations, ops::numbers(spread.padsBefore),
                       ops::numbers(spread.padsAfter)});
    const bool isDepthwise = groups == source[1] && groups == result[1];
    const int64_t pixels = elementCount(source) / source[1];
    const int64_t columns = elementCount(shape) / shape[0];
    if (!found || (!isDepthwise && pixels * groups * columns > kMostTapsForAResult * elementCount(result)))
        return false;
    ImageWindow window = *found;
    window.channels = result[1];

    const Shape channelsLast = channelsLastOrder(std::ssize(source));
    const View input = builder.denseIn(channelsLast, node.operand(0));
    const View weights = builder.view(node.operand(1));
    const View output = builder.result(node.result(), channelsLast);
    const View bias = builder.rowMajor(node.operand(2));
    const bool overlaps = isDepthwise || columns != shape[1] || ops::spatial(source) != ops::spatial(result) ||
                          window.down.padBefore != 0 || window.across.padBefore != 0 ||
                          window.down.stride * window.across.stride != 1;
    View taps = input;
    View byTap;
    if (isDepthwise) {
        byTap = builder.constant(
            denseCopy(builder.constantFloats(weights), weights.reshaped({groups, columns}).value().permuted({1, 0})));
    } else {
        const int64_t depth = source[1] / groups;
        taps = overlaps ? builder.scratch(pixels * groups * columns) : output;
        addProduct(builder, {.kernelName = "Transposed convolution",
                             .left = input,
                             .leftOffsets = {offsetsOf({pixels}, {source[1]}), offsetsOf({depth}, {1})},
                             .right = weights,
                             .rightDepthOffsets = offsetsOf({depth}, {columns}),
                             .columns = columns,
                             .groups = groups,
                             .leftGroupStride = depth,
                             .rightGroupStride = depth * columns,
                             .bias = overlaps ? View{} : bias,
                             .result = taps,
                             .rework = {"by taps", [&](const float* from) {
                                            return denseCopy(from, weights.permuted(channelsLast));
                                        }}});
    }
    if (overlaps)
        builder.add("Overlap", {taps, byTap, bias, output},
                    [window, groups = isDepthwise ? 1 : groups](const Arguments& at) {
                        overlapTaps(window, groups, at[0], at[1], at[2], at[3]);
                    });
    builder.guardHalves(node, output);
    return true;
}

} // namespace tensorloom::cpu
