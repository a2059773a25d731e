#include "engine/targets/cpu/fast/lowering.h"
#include "engine/targets/cpu/fast/passes.h"

namespace tensorloom::cpu {
namespace {

// With fewer, a lane of four would not be filled, or most of the time would go on finding the terms.
constexpr int64_t kTermsInALane = 4;
constexpr int64_t kFewestIntegerChannels = 8;

bool holdsBytes(const NodeGraph& graph, TensorId tensor) {
    return graph.isFixed(tensor) &&
           (graph.element(tensor) == ElementType::Int8 || graph.element(tensor) == ElementType::UInt8);
}

bool dequantises(const Node& node) {
    return node.is(Trait::Quantises) && node.op.op->reads(OperandRole::QuantisedWeights, 0);
}

// The nodes that hand `bytes` on or dequantise it. Nothing unless those are all that see it.
std::optional<std::vector<Node*>> nodesOnlyRestoring(NodeGraph& graph, TensorId bytes, const Grid& grid) {
    std::vector<Node*> found;
    for (std::vector open{bytes}; !open.empty();) {
        const TensorId tensor = open.back();
        open.pop_back();
        if (graph.isWanted(tensor))
            return {};
        for (const int place : graph.readers(tensor)) {
            Node& reader = graph.nodes()[place];
            if (!graph.isFixed(reader) || reader.operand(0) != tensor || !reader.hasOneResult())
                return {};
            found.push_back(&reader);
            if (dequantises(reader) && gridOf(graph, reader) == grid)
                continue;
            const bool handsOn = (keepsOrderOfElements(graph, reader) && !reader.is(Trait::Converts)) ||
                                 graph.match(reader.result(), "Transpose"_pattern) || isFastPool(graph, reader);
            if (!handsOn)
                return {};
            open.push_back(reader.result());
        }
    }
    return found;
}

void keepAsFloats(NodeGraph& graph, Node& quantiser) {
    const Grid grid = gridOf(graph, quantiser);
    const auto later = grid ? nodesOnlyRestoring(graph, quantiser.result(), grid) : std::nullopt;
    if (!later)
        return;
    graph.putOnGrid(quantiser.result(), grid);
    graph.replace(quantiser, {.kind = Node::Kind::Activation,
                              .op = quantiser.op,
                              .operands = {quantiser.operand(0)},
                              .activation = {.grid = grid}});
    for (Node* node : *later) {
        graph.putOnGrid(node->result(), grid);
        if (dequantises(*node))
            graph.replace(*node, {.kind = Node::Kind::Identity, .op = node->op, .operands = {node->operand(0)}});
    }
}

// Empty unless it is a constant with one value, or with one for each column.
template <class T>
std::vector<T> byColumn(const NodeGraph& graph, TensorId tensor, int64_t columns) {
    if (!tensor)
        return std::vector<T>(columns);
    if (!graph.isConstant(tensor) || graph.rank(tensor) > 1)
        return {};
    const std::vector<T> values = graph.constant(tensor).toVector<T>();
    return values.size() == 1              ? std::vector<T>(columns, values.front())
           : std::ssize(values) == columns ? values
                                           : std::vector<T>();
}

// The axis of the weights along which the results lie; nothing where an integer product does not suit the node.
std::optional<int64_t> columnAxisOf(const NodeGraph& graph, const Node& node, TensorId weights) {
    if (!graph.isConstant(weights) || !holdsBytes(graph, weights))
        return {};
    const Shape& shape = graph.shape(weights);
    const OpView op(node.op);
    if (node.is(Trait::Convolves))
        return op.integer("group", 1) == 1 && shape[1] % kTermsInALane == 0 && shape[1] >= kFewestIntegerChannels &&
                       hasModestPadding(graph, node)
                   ? std::optional(0)
                   : std::nullopt;
    const int64_t axis = op.flag("transB") ? 0 : 1;
    return shape.size() == 2 && shape[1 - axis] % kTermsInALane == 0 && !op.flag("transA") &&
                   graph.rank(node.operand(0)) >= 2
               ? std::optional(axis)
               : std::nullopt;
}

void takeDequantisedWeights(NodeGraph& graph, Node& node) {
    const Node* restorer = graph.producer(node.operand(1));
    if (!restorer || !dequantises(*restorer) || !graph.grid(node.operand(0)) || graph.isHalf(node.result()) ||
        OpView(restorer->op).flag("block_size"))
        return;
    const TensorId weights = restorer->operand(0);
    const std::optional<int64_t> axis = columnAxisOf(graph, node, weights);
    const auto suitsAxis = [&](TensorId part) {
        return !part || elementCount(graph.shape(part)) == 1 ||
               normalAxis(OpView(restorer->op).integer("axis", 1), graph.rank(weights)) == axis;
    };
    if (!axis || !suitsAxis(restorer->operand(1)) || !suitsAxis(restorer->operand(2)) ||
        (node.operand(2) && node.is(Trait::Convolves) && !graph.isConstant(node.operand(2))))
        return;
    const int64_t columns = graph.shape(weights)[*axis];
    Node fused = node;
    fused.operands[1] = weights;
    fused.quantised = {byColumn<float>(graph, restorer->operand(1), columns),
                       byColumn<int32_t>(graph, restorer->operand(2), columns)};
    if (!fused.quantised->scales.empty() && !fused.quantised->zeros.empty())
        graph.replace(node, std::move(fused));
}

void takeIntegerProduct(NodeGraph& graph, Node& cast) {
    const Node* product = graph.producer(cast.operand(0));
    if (!product || !graph.match(cast.operand(0), "MatMulInteger|ConvInteger"_pattern) ||
        !graph.soleReader(cast.operand(0)) || graph.storedElement(cast.result()) != ElementType::Float32 ||
        !holdsBytes(graph, product->operand(0)) ||
        (product->operand(2) && elementCount(graph.shape(product->operand(2))) != 1))
        return;
    const TensorId weights = product->operand(1);
    const std::optional<int64_t> axis = columnAxisOf(graph, *product, weights);
    std::vector<int32_t> zeros =
        axis ? byColumn<int32_t>(graph, product->operand(3), graph.shape(weights)[*axis]) : std::vector<int32_t>();
    if (!zeros.empty())
        graph.replace(cast, {.op = product->op,
                             .operands = {product->operand(0), weights},
                             .quantised = {{.zeros = std::move(zeros), .inputZero = product->operand(2)}}});
}

void takeNibbles(NodeGraph& graph, Node& node) {
    enum Operand { Input, Weights, Scales, Zeros, Groups, Bias };
    const OpView op(node.op);
    if (op.integer("bits") == 4 && op.integer("block_size") % 8 == 0 && graph.isFloat(node.operand(Input)) &&
        !node.operand(Groups) && graph.isConstant(node.operand(Weights)) && graph.isConstant(node.operand(Scales)) &&
        (!node.operand(Zeros) || graph.isConstant(node.operand(Zeros))))
        graph.replace(node, {.op = node.op,
                             .operands = {node.operand(Input), node.operand(Weights), node.operand(Bias)},
                             .quantised = {{.blockScales = node.operand(Scales), .blockZeros = node.operand(Zeros)}}});
}

} // namespace

Grid gridOf(const NodeGraph& graph, const Node& node) {
    const TensorId bytes = dequantises(node) ? node.operand(0) : node.result();
    const TensorId floats = dequantises(node) ? node.result() : node.operand(0);
    const std::optional<float> step = graph.scalar(node.operand(1));
    if (!node.is(Trait::Quantises) || !step || !std::isnormal(*step) || *step < 0 || !holdsBytes(graph, bytes) ||
        !graph.isFloat(floats) || graph.isHalf(floats) || graph.isHalf(node.operand(1)) ||
        OpView(node.op).flag("precision") || OpView(node.op).flag("block_size"))
        return {};
    const std::vector<int32_t> zero = byColumn<int32_t>(graph, node.operand(2), 1);
    return zero.empty() ? Grid{}
                        : Grid{*step, zero.front(), static_cast<int32_t>(rangeOf(graph.element(bytes)).lowest)};
}

void recogniseQuantisation(NodeGraph& graph) {
    for (Node& node : graph.nodes()) {
        if (node.kind != Node::Kind::Op || !graph.isFixed(node))
            continue;
        if (dequantises(node)) {
            if (const Grid grid = gridOf(graph, node))
                graph.putOnGrid(node.result(), grid);
        } else if (node.is(Trait::Quantises)) {
            keepAsFloats(graph, node);
        } else if (node.is(Trait::Converts)) {
            takeIntegerProduct(graph, node);
        } else if (isFastProduct(graph, node) || isFastConvolution(graph, node)) {
            takeDequantisedWeights(graph, node);
        } else if (node.is(Trait::Product)) {
            takeNibbles(graph, node);
        }
    }
    graph.foldDequantisedWeights();
}

} // namespace tensorloom::cpu
