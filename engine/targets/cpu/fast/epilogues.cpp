#include "engine/targets/cpu/fast/lowering.h"
#include "engine/targets/cpu/fast/passes.h"

namespace tensorloom::cpu {
namespace {

// The operand of a sum or product of two that `maker` does not make, provided that it does not enlarge the result.
TensorId otherOperand(const NodeGraph& graph, const Node& maker, const Node& reader, const Pattern& pattern) {
    if (!graph.match(reader.result(), pattern) || !graph.isAllFloat(reader) || !broadcastsAsNumPy(reader) ||
        graph.shape(reader.result()) != graph.shape(maker.result()))
        return {};
    return reader.operand(reader.operand(0) == maker.result() ? 1 : 0);
}

// Of a constant that varies along the channels at most.
std::vector<float> byChannel(const NodeGraph& graph, TensorId tensor, const Shape& images) {
    if (!graph.isConstant(tensor))
        return {};
    if (const auto number = graph.scalar(tensor))
        return std::vector(images[1], *number);
    Shape shape = graph.shape(tensor);
    shape.insert(shape.begin(), images.size() - shape.size(), 1);
    return shape[1] == elementCount(shape) ? graph.constant(tensor).toVector<float>() : std::vector<float>{};
}

bool foldIntoFilters(const NodeGraph& graph, Node& convolution, const Node& reader) {
    if (!graph.isConstant(convolution.operand(1)) ||
        (convolution.operand(2) && !graph.isConstant(convolution.operand(2))))
        return false;
    const Shape& shape = graph.shape(convolution.result());
    ChannelAffine affine =
        affineOfBatchNorm(graph, reader)
            .value_or(ChannelAffine{
                byChannel(graph, otherOperand(graph, convolution, reader, "Mul(a, b)"_pattern), shape),
                byChannel(graph, otherOperand(graph, convolution, reader, "Add|Sum(a, b)"_pattern), shape)});
    if (affine.gains.empty() && affine.shifts.empty())
        return false;
    if ((convolution.scales && !affine.gains.empty()) ||
        !std::ranges::all_of(affine.gains, [](float gain) { return std::isfinite(gain); }))
        return false;
    for (auto* gains : {&affine.gains, &convolution.gains})
        gains->resize(shape[1], 1);
    for (auto* shifts : {&affine.shifts, &convolution.shifts})
        shifts->resize(shape[1], 0);
    for (int64_t filter = 0; filter < shape[1]; ++filter) {
        convolution.gains[filter] *= affine.gains[filter];
        convolution.shifts[filter] = convolution.shifts[filter] * affine.gains[filter] + affine.shifts[filter];
    }
    return true;
}

bool absorbIntoNorm(const NodeGraph& graph, Node& norm, const Node& reader) {
    for (const int index : {1, 2}) {
        const TensorId other =
            otherOperand(graph, norm, reader, index == 1 ? "Mul(a, b)"_pattern : "Add|Sum(a, b)"_pattern);
        if (other && !norm.operand(index) && !norm.operand(2) &&
            spansLastAxes(graph.shape(other), graph.shape(norm.result()), norm.rowLength)) {
            norm.operands[index] = other;
            return true;
        }
    }
    return false;
}

// Whether `next` can follow `activation` as a part of it.
bool join(Activation& activation, const Activation& next) {
    if (activation.grid || (activation && next.kind != Activation::Kind::None))
        return false;
    activation = activation ? activation : next;
    activation.grid = next.grid;
    return true;
}

// What dynamic quantisation multiplies its sums by.
bool absorbScales(const NodeGraph& graph, Node& fused, const Node& reader) {
    const TensorId other = otherOperand(graph, fused, reader, "Mul(a, b)"_pattern);
    if (!other || !fused.quantised->scales.empty() || fused.scales || fused.bias || fused.residual ||
        fused.activation || !fused.gains.empty())
        return false;
    const Shape& shape = graph.shape(fused.result());
    const int64_t columns = std::ssize(fused.quantised->zeros);
    const Shape& sizes = graph.shape(other);
    const bool isByColumn = fused.is(Trait::Convolves) ? sizes.size() + 1 >= shape.size() &&
                                                             sizes[sizes.size() + 1 - shape.size()] == columns &&
                                                             elementCount(sizes) == columns
                                                       : spansLastAxes(sizes, shape, columns);
    fused.scales = isByColumn || elementCount(sizes) == 1 ? other : TensorId{};
    return bool(fused.scales);
}

// In a quantised residual block, the sum comes between two roundings.
bool absorbLate(const NodeGraph& graph, Node& fused, const Node& reader) {
    if (fused.lateResidual)
        return reader.kind == Node::Kind::Activation && reader.activation.onlyClamps() && !graph.makesHalves(reader) &&
               join(fused.lateActivation, reader.activation);
    const TensorId other = otherOperand(graph, fused, reader, "Add|Sum(a, b)"_pattern);
    if (!other || !fused.activation.onlyClamps() || graph.makesHalves(reader) ||
        graph.shape(other) != graph.shape(fused.result()))
        return false;
    fused.lateResidual = other;
    return true;
}

// Whether `fused`, a copy of the node that `reader` reads, could take on the reader's work.
bool absorb(const NodeGraph& graph, Node& fused, const Node& reader) {
    // Products and norms write row-major results, whatever their shape.
    if (keepsOrderOfElements(graph, reader) &&
        (!fused.is(Trait::Convolves) || reader.kind == Node::Kind::Identity || reader.is(Trait::Converts)))
        return true;
    if (fused.kind == Node::Kind::Norm)
        return absorbIntoNorm(graph, fused, reader);
    if (fused.hasIntegerSums() && absorbScales(graph, fused, reader))
        return true;
    if (reader.kind == Node::Kind::Activation && !fused.lateResidual)
        return join(fused.activation, reader.activation);
    if (fused.activation)
        return fused.hasIntegerSums() && absorbLate(graph, fused, reader);
    if (fused.is(Trait::Convolves) && !fused.residual && foldIntoFilters(graph, fused, reader))
        return true;
    const TensorId other = otherOperand(graph, fused, reader, "Add|Sum(a, b)"_pattern);
    if (!other)
        return false;
    const Shape& shape = graph.shape(fused.result());
    if (!fused.is(Trait::Convolves) && !fused.bias && !fused.operand(2) &&
        spansLastAxes(graph.shape(other), shape, graph.shape(fused.op.op->result(0)).back())) {
        fused.bias = other;
        return true;
    }
    if (fused.residual || graph.shape(other) != shape)
        return false;
    fused.residual = other;
    return true;
}

} // namespace

void fuseEpilogues(NodeGraph& graph) {
    for (const Node& node : graph.nodes()) {
        if (node.kind != Node::Kind::Norm && !isFastProduct(graph, node) && !isFastConvolution(graph, node))
            continue;
        // The fused node takes its reader's place, where this loop meets it again.
        Node* reader = graph.soleReader(node.result());
        if (Node fused = node; reader && absorb(graph, fused, *reader))
            graph.replace(*reader, std::move(fused));
    }
}

} // namespace tensorloom::cpu
