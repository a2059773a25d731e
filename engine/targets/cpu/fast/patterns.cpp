#include "engine/targets/cpu/fast/lowering.h"
#include "engine/targets/cpu/fast/passes.h"

#include <numbers>

namespace tensorloom::cpu {
namespace {

using Function = Activation::Kind;
using Tensors = std::vector<TensorId>;

bool isNear(double value, double expected) {
    return std::abs(value - expected) <= 1e-6 * std::abs(expected);
}

// A tree of Mul, Div, Reciprocal and small powers, flattened. This makes patterns blind to the order of factors.
struct Product {
    double coefficient = 1;
    Tensors factors;
    Tensors divisors;

    // `kept` is not looked into.
    Product(const NodeGraph& graph, TensorId tensor, TensorId kept = {}) { add(graph, tensor, kept, false, 4); }

    bool is(double number, const Tensors& above, const Tensors& below = {}) const {
        return isNear(coefficient, number) && std::ranges::is_permutation(factors, above) && divisors == below;
    }

private:
    void add(const NodeGraph& graph, TensorId tensor, TensorId kept, bool divides, int depth) {
        if (const auto number = graph.scalar(tensor)) {
            coefficient *= divides ? 1.0 / *number : *number;
            return;
        }
        const Node* node = tensor == kept || depth == 0 ? nullptr : graph.producer(tensor);
        const float power = node && node->is("Pow") ? graph.scalar(node->operand(1)).value_or(0) : 0;
        if (node && (node->is("Mul") || node->is("Div"))) {
            add(graph, node->operand(0), kept, divides, depth - 1);
            add(graph, node->operand(1), kept, divides != node->is("Div"), depth - 1);
        } else if (node && node->is("Reciprocal")) {
            add(graph, node->operand(0), kept, !divides, depth - 1);
        } else if (power == 2 || power == 3) {
            (divides ? divisors : factors).append_range(Tensors(static_cast<size_t>(power), node->operand(0)));
        } else {
            (divides ? divisors : factors).push_back(tensor);
        }
    }
};

// Where `sum` is a tensor plus a constant number, those two.
std::pair<TensorId, float> asShifted(const NodeGraph& graph, TensorId sum) {
    if (const Node* add = graph.producer(sum, "Add"))
        for (const int side : {0, 1})
            if (const auto number = graph.scalar(add->operand(side)))
                return {add->operand(1 - side), *number};
    return {};
}

// Where `tensor` is another one times or over a constant number, those two; else itself and 1.
std::pair<TensorId, float> asScaled(const NodeGraph& graph, TensorId tensor) {
    const Node* node = graph.producer(tensor);
    for (const int side : {1, 0}) {
        if (!node || !(node->is("Mul") || (node->is("Div") && side == 1)))
            break;
        const auto number = graph.scalar(node->operand(side));
        if (number && graph.shape(node->operand(1 - side)) == graph.shape(tensor))
            return {node->operand(1 - side), node->is("Div") ? 1 / *number : *number};
    }
    return {tensor, 1};
}

std::optional<Node> activationOf(TensorId x, const Activation& activation) {
    return Node{.kind = Node::Kind::Activation, .operands = {x}, .activation = activation};
}

std::optional<Node> plainActivation(const NodeGraph& graph, const Node& node) {
    const OpView op(node.op);
    const TensorId x = node.operand(0);
    if (node.is("Relu"))
        return activationOf(x, {Function::Clamp, 0, Activation::kInfinity});
    if (node.is("LeakyRelu"))
        return activationOf(x, {Function::LeakyRelu, op.number("alpha")});
    if (node.is("HardSigmoid"))
        return activationOf(x, {Function::HardSigmoid, op.number("alpha"), op.number("beta")});
    if (node.is("Gelu"))
        return activationOf(x, {op.string("approximate") == "tanh" ? Function::GeluByTanh : Function::Gelu});
    if (node.is("Swish") && op.number("alpha") == 1)
        return activationOf(x, {Function::Silu});
    for (const auto& [type, function] :
         {std::pair{"Sigmoid", Function::Sigmoid}, {"Tanh", Function::Tanh}, {"HardSwish", Function::HardSwish}})
        if (node.is(type))
            return activationOf(x, {function});
    if (!node.is("Clip"))
        return {};
    const auto low = node.operand(1) ? graph.scalar(node.operand(1)) : op.number("min", -Activation::kInfinity);
    const auto high = node.operand(2) ? graph.scalar(node.operand(2)) : op.number("max", Activation::kInfinity);
    return low && high && *low <= *high ? activationOf(x, {Function::Clamp, *low, *high}) : std::nullopt;
}

// Where `gate` is what an activation multiplies its operand by: that operand, and the activation.
std::pair<TensorId, Function> gatedBy(const NodeGraph& graph, TensorId gate) {
    if (const Node* sigmoid = graph.producer(gate); sigmoid && sigmoid->is(Function::Sigmoid))
        return {sigmoid->operand(0), Function::Silu};
    const auto [squashed, shift] = asShifted(graph, gate);
    const Node* squash = shift == 1 ? graph.producer(squashed) : nullptr;
    if (!squash || !(squash->is("Erf") || squash->is(Function::Tanh)))
        return {};
    const auto [inner, scale] = asScaled(graph, squash->operand(0));
    if (squash->is("Erf"))
        return {isNear(scale, std::numbers::sqrt2 / 2) ? inner : TensorId{}, Function::Gelu};
    const Node* sum = graph.producer(inner, "Add");
    for (const int side : {0, 1}) {
        const TensorId x = sum ? sum->operand(side) : TensorId{};
        if (x && isNear(scale, std::numbers::sqrt2 * std::numbers::inv_sqrtpi) &&
            Product(graph, sum->operand(1 - side), x).is(0.044715, {x, x, x}))
            return {x, Function::GeluByTanh};
    }
    return {};
}

std::optional<Node> spelledOutActivation(const NodeGraph& graph, const Node& node) {
    if (!node.is("Mul") && !node.is("Div"))
        return {};
    const Product product(graph, node.result());
    for (const TensorId gate : product.factors) {
        const auto [x, function] = gatedBy(graph, gate);
        if (x && graph.shape(x) == graph.shape(node.result()) &&
            Product(graph, node.result(), x).is(function == Function::Silu ? 1 : 0.5, {x, gate}))
            return activationOf(x, {function});
    }
    return {};
}

std::optional<Node> plainNorm(const NodeGraph& graph, const Node& node) {
    if (!node.is("LayerNormalization") && !node.is("RMSNormalization"))
        return {};
    const OpView op(node.op);
    const Shape& shape = graph.shape(node.result());
    const int64_t length = elementCount(std::span(shape).subspan(normalAxis(op.integer("axis"), std::ssize(shape))));
    for (const int index : {1, 2})
        if (node.operand(index) && !spansLastAxes(graph.shape(node.operand(index)), shape, length))
            return {};
    return Node{.kind = Node::Kind::Norm,
                .operands = {node.operand(0), node.operand(1), node.operand(2)},
                .norm = {op.number("epsilon"), node.is("LayerNormalization")},
                .rowLength = length};
}

// Where `mean` is taken over the last axes of a tensor and keeps them: that tensor, and how many elements each covers.
std::pair<TensorId, int64_t> asRowMean(const NodeGraph& graph, TensorId mean) {
    const Node* node = graph.producer(mean, "ReduceMean");
    if (!node || graph.rank(mean) != graph.rank(node->operand(0)))
        return {};
    const Shape& from = graph.shape(node->operand(0));
    const auto [rest, ones] = std::ranges::mismatch(from, graph.shape(mean));
    if (elementCount(std::span(ones, graph.shape(mean).end())) != 1)
        return {};
    return {node->operand(0), elementCount(std::span(rest, from.end()))};
}

std::optional<Node> spelledOutNorm(const NodeGraph& graph, const Node& node) {
    if (!node.is("Mul") && !node.is("Div"))
        return {};
    const Product whole(graph, node.result());
    for (const TensorId spread : whole.divisors) {
        const Node* root = graph.producer(spread, "Sqrt");
        const auto [variance, epsilon] = asShifted(graph, root ? root->operand(0) : TensorId{});
        const auto [squares, length] = asRowMean(graph, variance);
        const Node* square = graph.producer(squares);
        const TensorId x = square ? square->operand(0) : TensorId{};
        if (!x || graph.shape(x) != graph.shape(node.result()) || graph.shape(x) != graph.shape(squares) ||
            !Product(graph, squares, x).is(1, {x, x}) || !Product(graph, node.result(), x).is(1, {x}, {spread}))
            continue;
        const Node* less = graph.producer(x, "Sub");
        const bool isCentred = less && asRowMean(graph, less->operand(1)) == std::pair(less->operand(0), length);
        return Node{.kind = Node::Kind::Norm,
                    .operands = {isCentred ? less->operand(0) : x, {}, {}},
                    .norm = {epsilon, isCentred},
                    .rowLength = length};
    }
    return {};
}

// PyTorch writes Where(IsNaN(weights), 0, weights) for rows that are masked out entirely.
TensorId beforeNaNGuard(NodeGraph& graph, TensorId tensor) {
    const Node* guard = graph.producer(tensor, "Where");
    const Node* test = guard ? graph.producer(guard->operand(0), "IsNaN") : nullptr;
    const bool guards = test && test->operand(0) == guard->operand(2) && graph.scalar(guard->operand(1)) == 0 &&
                        graph.shape(test->operand(0)) == graph.shape(tensor);
    return guards ? test->operand(0) : tensor;
}

// Looks through ops that change nothing, which definitions are full of.
TensorId beforeIdleOps(NodeGraph& graph, TensorId tensor) {
    for (const Node* node = graph.producer(tensor); node && graph.soleReader(tensor); node = graph.producer(tensor)) {
        if (!keepsOrderOfElements(graph, *node) || graph.shape(node->operand(0)) != graph.shape(tensor))
            break;
        tensor = node->operand(0);
    }
    return tensor;
}

std::optional<Node> attention(NodeGraph& graph, const Node& node) {
    if (!node.is("MatMul"))
        return {};
    const TensorId guarded = beforeIdleOps(graph, node.operand(0));
    const TensorId weights = beforeNaNGuard(graph, guarded);
    const bool isGuarded = weights != guarded;
    const Node* softmax = graph.producer(weights, "Softmax");
    if (!softmax || !isSoftmaxOfRows(graph, *softmax) || !graph.soleReader(guarded) || graph.isWanted(weights) ||
        graph.readers(weights).size() > (isGuarded ? 2 : 1))
        return {};
    const TensorId masked = beforeIdleOps(graph, softmax->operand(0));
    if (!graph.soleReader(masked))
        return {};
    const Node* sum = graph.producer(masked, "Add");
    for (const int side : {0, 1}) {
        const auto [scaled, scale] = asScaled(graph, sum ? sum->operand(side) : masked);
        const TensorId scores = beforeIdleOps(graph, scaled);
        const Node* product = graph.producer(scores, "MatMul");
        if (!product || !graph.soleReader(scores) || graph.shape(scores) != graph.shape(weights))
            continue;
        const auto [queries, queryScale] = asScaled(graph, product->operand(0));
        const auto [keys, keyScale] = asScaled(graph, product->operand(1));
        if (std::min({graph.rank(queries), graph.rank(keys), graph.rank(node.operand(1))}) < 2)
            return {};
        return Node{.kind = Node::Kind::Attention,
                    .operands = {queries, keys, node.operand(1), sum ? sum->operand(1 - side) : TensorId{}},
                    .softmax = {scale * queryScale * keyScale, isGuarded}};
    }
    return {};
}

} // namespace

void recognisePatterns(NodeGraph& graph) {
    for (Node& node : graph.nodes()) {
        if (node.kind != Node::Kind::Op || !node.op.def || !graph.isAllFloat(node) || !node.hasOneResult())
            continue;
        std::optional<Node> found = attention(graph, node);
        for (const auto pattern : {plainActivation, spelledOutActivation, plainNorm, spelledOutNorm})
            if (!found)
                found = pattern(graph, node);
        if (found) {
            found->op = node.op;
            graph.replace(node, std::move(*found));
        }
    }
}

} // namespace tensorloom::cpu
