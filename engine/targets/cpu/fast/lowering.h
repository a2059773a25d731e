#pragma once

// From nodes to steps. A lowering is offered only fixed nodes, and returns false, having added nothing, for one that
// is not its own.

#include "engine/compute/convolution.h"
#include "engine/compute/simd/windows.h"
#include "engine/targets/cpu/fast/builder.h"

namespace tensorloom::cpu {

using Lowering = bool (*)(Builder& builder, const Node& node);

// lower_chain.cpp

struct ChannelAffine {
    std::vector<float> gains;
    std::vector<float> shifts;
};
// Of a BatchNormalization whose statistics and parameters are constant.
std::optional<ChannelAffine> affineOfBatchNorm(const NodeGraph& graph, const Node& node);
// Before opset 7, an attribute could line the operands up otherwise.
bool broadcastsAsNumPy(const Node& node);
bool isElementwise(const NodeGraph& graph, const Node& node);
bool lowerChain(Builder& builder, const Node& node);

// lower_movement.cpp

// Whether the result is the first operand's elements in the same row-major order.
bool keepsOrderOfElements(const NodeGraph& graph, const Node& node);
bool lowerMovement(Builder& builder, const Node& node);

// lower_indexing.cpp
bool lowerIndexing(Builder& builder, const Node& node);

// quantised_nodes.cpp: of a node that quantises or dequantises floats with one constant scale; else none.
Grid gridOf(const NodeGraph& graph, const Node& node);

// lower_quantised.cpp
bool lowerQuantised(Builder& builder, const Node& node);

// lower_recurrent.cpp: it is offered any node, since it may lack its first result.
bool lowerRecurrent(Builder& builder, const Node& node);

// lower_product.cpp

Shape offsetsAlong(const View& view, int64_t firstAxis, int64_t endAxis);
// The node's, with a guard where it works in float16.
Activation activationOf(const NodeGraph& graph, const Node& node);

// How constant weights are changed before they are packed, if at all.
struct Rework {
    std::string name; // tells it from any other
    std::function<Array(const float* weights)> apply;
};

// A matrix product for each of `groups`, whose results lie side by side in the rows of `result`.
struct ProductStep {
    std::string kernelName;
    View left;
    Offsets leftOffsets;
    View right;
    Shape rightDepthOffsets;
    int64_t rightColumnStride = 1;
    int64_t columns = 0; // of one group
    int64_t groups = 1;
    int64_t leftGroupStride = 0;
    int64_t rightGroupStride = 0;
    View bias;
    View residual;
    Activation activation;
    View result;
    Rework rework;
};
void addProduct(Builder& builder, ProductStep step);
bool isFastProduct(const NodeGraph& graph, const Node& node);
bool lowerProduct(Builder& builder, const Node& node);

// lower_attention.cpp
bool lowerAttention(Builder& builder, const Node& node);

// lower_window.cpp

// For a pool, `weights` and the answer's are just the window's sizes.
ConvolutionProblem slidingProblem(const Node& node, const Shape& source, const Shape& weights, const Shape& result);
// Nothing for more than two spatial axes.
std::optional<ImageWindow> imageWindowOf(const ConvolutionProblem& problem);
bool everyWindowMeetsSource(const ConvolutionProblem& problem);
// Where each tap of each window lies, in `source` with its padding written out. Taps have their channels last.
// The padding is zeros, or `filler`.
std::pair<View, Offsets> windowsOver(Builder& builder, View source, const ConvolutionProblem& problem,
                                     const View& filler = {});
ConvolutionProblem convolutionOf(const NodeGraph& graph, const Node& node);
bool hasModestPadding(const NodeGraph& graph, const Node& convolution);
// With the node's gains and shifts folded in.
View biasOf(Builder& builder, const Node& convolution);
bool isFastConvolution(const NodeGraph& graph, const Node& node);
bool lowerConvolution(Builder& builder, const Node& node);
bool isFastPool(const NodeGraph& graph, const Node& node);
bool lowerPool(Builder& builder, const Node& node);

// lower_spreading.cpp
bool lowerSpreading(Builder& builder, const Node& node);

// lower_rows.cpp

// Whether `part` is the last axes of `whole` that hold `length` elements, but for leading sizes of 1.
bool spansLastAxes(const Shape& part, const Shape& whole, int64_t length);
bool isSoftmaxOfRows(const NodeGraph& graph, const Node& node);
bool lowerRows(Builder& builder, const Node& node);
bool lowerReduction(Builder& builder, const Node& node);

// lower_gradient.cpp
bool lowerGradient(Builder& builder, const Node& node);

// lower_own_kernel.cpp: any op, as the op-by-op path runs it.
void lowerToOwnKernel(Builder& builder, const Node& node);

} // namespace tensorloom::cpu
