// The gradient ops of convolutions, pools and norms. Where oneDNN lacks a form, the op runs by its definition.

#include "engine/compute/backward.h"
#include "engine/ops/families/gradient_ops.h"
#include "engine/targets/cpu/fast/lowering.h"

namespace tensorloom::cpu {
namespace {

void addKernel(Builder& builder, const Node& node, std::vector<View> views, BackwardKernel kernel) {
    views.push_back(builder.scratch(kernel.scratchBytes / bytesOf(ElementType::Float32) + 1));
    builder.add(node.op.op->type, std::move(views),
                [run = std::move(kernel.run)](const Arguments& at) { run(at.pointers); });
}

template <bool IsOfInput>
bool lowerConvolutionGradient(Builder& builder, const Node& node) {
    const NodeGraph& graph = builder.graph();
    const TensorId source = IsOfInput ? node.result() : node.operand(0);
    const TensorId weights = IsOfInput ? node.operand(1) : node.result();
    const TensorId seed = node.operand(IsOfInput ? 0 : 1);
    const ConvolutionProblem problem =
        slidingProblem(node, graph.shape(source), graph.shape(weights), graph.shape(seed));
    if (problem.strides.size() > 3 || !everyWindowMeetsSource(problem))
        return false;
    BackwardKernel kernel = IsOfInput ? convolutionInputGradient(problem) : convolutionWeightGradient(problem);
    if (!kernel)
        return false;
    const Shape order = channelsLastOrder(graph.rank(source));
    const View seeds = builder.denseIn(order, seed);
    if (IsOfInput)
        addKernel(builder, node, {seeds, builder.rowMajor(weights), builder.result(source, order)}, std::move(kernel));
    else
        addKernel(builder, node, {builder.denseIn(order, source), seeds, builder.result(weights)}, std::move(kernel));
    return true;
}

// With ceil_mode, the last window may reach past the padding. ONNX does not count those taps, and oneDNN does.
bool overhangsPadding(const ConvolutionProblem& problem) {
    return std::ranges::any_of(rowMajorOrder(std::ssize(problem.strides)), [&](int64_t axis) {
        return (problem.result[axis + 2] - 1) * problem.strides[axis] +
                   (problem.weights[axis] - 1) * problem.dilations[axis] >=
               problem.padsBefore[axis] + problem.source[axis + 2] + problem.padsAfter[axis];
    });
}

template <bool IsOfLargest>
bool lowerPoolGradient(Builder& builder, const Node& node) {
    const NodeGraph& graph = builder.graph();
    const OpView op(node.op);
    const TensorId seed = node.operand(IsOfLargest ? 1 : 0);
    const ConvolutionProblem problem =
        slidingProblem(node, graph.shape(node.result()), op.integers("kernel_shape"), graph.shape(seed));
    if (problem.strides.size() > 3 || !everyWindowMeetsSource(problem) ||
        (op.flag("count_include_pad") && overhangsPadding(problem)))
        return false;
    BackwardKernel kernel =
        IsOfLargest ? maxPoolGradient(problem) : averagePoolGradient(problem, op.flag("count_include_pad"));
    if (!kernel)
        return false;
    const Shape order = channelsLastOrder(graph.rank(seed));
    std::vector views{builder.denseIn(order, seed), builder.result(node.result(), order)};
    if (IsOfLargest)
        views.insert(views.begin(), builder.denseIn(order, node.operand(0)));
    addKernel(builder, node, std::move(views), std::move(kernel));
    return true;
}

template <bool IsOfBatch>
bool lowerNormGradient(Builder& builder, const Node& node) {
    const NodeGraph& graph = builder.graph();
    const OpView op(node.op);
    const Shape& shape = graph.shape(node.result());
    const int64_t rank = std::ssize(shape);
    const int64_t columns =
        IsOfBatch ? shape[1] : elementCount(std::span(shape).subspan(normalAxis(op.integer("axis"), rank)));
    const int64_t rows = elementCount(shape) / columns;
    const auto make = IsOfBatch ? batchNormGradient : op.flag("centred") ? layerNormGradient : rmsNormGradient;
    BackwardKernel kernel = make(rows, columns, op.number("epsilon"));
    if (!kernel)
        return false;
    const Shape order = IsOfBatch ? channelsLastOrder(rank) : rowMajorOrder(rank);
    std::vector views{builder.denseIn(order, node.operand(0)),
                      node.operand(1) ? builder.rowMajor(node.operand(1))
                                      : builder.constant(Array::list(std::vector(columns, 1.0F))),
                      builder.denseIn(order, node.operand(2)), builder.result(node.result(), order)};
    for (const int index : {1, 2})
        views.push_back(op.wants(index) ? builder.result(node.results[index]) : builder.scratch(columns));
    addKernel(builder, node, std::move(views), std::move(kernel));
    return true;
}

} // namespace

bool lowerGradient(Builder& builder, const Node& node) {
    static const ByOpType<Lowering> kLowerings{
        {"tensorloom.ConvInputGrad", lowerConvolutionGradient<true>},
        {"tensorloom.ConvWeightGrad", lowerConvolutionGradient<false>},
        {"tensorloom.MaxPoolGrad", lowerPoolGradient<true>},
        {"tensorloom.AveragePoolGrad", lowerPoolGradient<false>},
        {"tensorloom.BatchNormGrad", lowerNormGradient<true>},
        {"tensorloom.LayerNormGrad", lowerNormGradient<false>},
    };
    const Lowering* lower = node.rowIn(kLowerings);
    return lower && builder.graph().isFloat(node.result()) && (*lower)(builder, node);
}

} // namespace tensorloom::cpu
