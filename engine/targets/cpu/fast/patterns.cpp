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
        const auto matches = [&](const Pattern& pattern) {
            return tensor == kept || depth == 0 ? std::nullopt : graph.match(tensor, pattern);
        };
        if (const auto product = matches("Mul(a, b)"_pattern)) {
            add(graph, (*product)["a"], kept, divides, depth - 1);
            add(graph, (*product)["b"], kept, divides, depth - 1);
        } else if (const auto quotient = matches("Div(a, b)"_pattern)) {
            add(graph, (*quotient)["a"], kept, divides, depth - 1);
            add(graph, (*quotient)["b"], kept, !divides, depth - 1);
        } else if (const auto reciprocal = matches("Reciprocal(x)"_pattern)) {
            add(graph, (*reciprocal)["x"], kept, !divides, depth - 1);
        } else if (const auto power = matches("Pow(x, #n)"_pattern);
                   power && (power->number("n") == 2 || power->number("n") == 3)) {
            (divides ? divisors : factors)
                .append_range(Tensors(static_cast<size_t>(power->number("n")), (*power)["x"]));
        } else {
            (divides ? divisors : factors).push_back(tensor);
        }
    }
};

// Where `tensor` is another one times or over a constant number, those two; else itself and 1.
std::pair<TensorId, float> asScaled(const NodeGraph& graph, TensorId tensor) {
    const auto keepsShape = [&](const Found& found) { return graph.shape(found["x"]) == graph.shape(tensor); };
    if (const auto product = graph.match(tensor, "Mul(x, #factor)"_pattern, keepsShape))
        return {(*product)["x"], product->number("factor")};
    if (const auto quotient = graph.match(tensor, "Div(x, #divisor)"_pattern, keepsShape))
        return {(*quotient)["x"], 1 / static_cast<float>(quotient->number("divisor"))};
    return {tensor, 1};
}

std::optional<Node> activationOf(TensorId x, const Activation& activation) {
    return Node{.kind = Node::Kind::Activation, .operands = {x}, .activation = activation};
}

std::optional<Node> plainActivation(const NodeGraph& graph, const Node& node) {
    static const ByOpType<Function> kFunctions{
        {"Relu|Clip", Function::Clamp}, {"LeakyRelu", Function::LeakyRelu}, {"HardSigmoid", Function::HardSigmoid},
        {"Gelu", Function::Gelu},       {"Swish", Function::Silu},          {"Sigmoid", Function::Sigmoid},
        {"Tanh", Function::Tanh},       {"HardSwish", Function::HardSwish},
    };
    const OpView op(node.op);
    const Function* function = kFunctions.find(*node.op.op);
    if (!function || (*function == Function::Silu && op.number("alpha") != 1))
        return {};
    if (*function == Function::Clamp) {
        const float least = op.reads(OperandRole::Setting, 1) ? -Activation::kInfinity : 0;
        const auto low = node.operand(1) ? graph.scalar(node.operand(1)) : op.number("min", least);
        const auto high = node.operand(2) ? graph.scalar(node.operand(2)) : op.number("max", Activation::kInfinity);
        return low && high && *low <= *high ? activationOf(node.operand(0), {Function::Clamp, *low, *high})
                                            : std::nullopt;
    }
    return activationOf(node.operand(0), {op.string("approximate") == "tanh" ? Function::GeluByTanh : *function,
                                          op.number("alpha"), op.number("beta")});
}

// Where `gate` is what an activation multiplies its operand by: that operand, and the activation.
std::pair<TensorId, Function> gatedBy(const NodeGraph& graph, TensorId gate) {
    if (const auto sigmoid = graph.match(gate, "Sigmoid(x)"_pattern))
        return {(*sigmoid)["x"], Function::Silu};
    if (const auto erf = graph.match(gate, "Add(Erf(scaled), 1)"_pattern)) {
        const auto [x, scale] = asScaled(graph, (*erf)["scaled"]);
        return {isNear(scale, std::numbers::sqrt2 / 2) ? x : TensorId{}, Function::Gelu};
    }
    const auto tanh = graph.match(gate, "Add(Tanh(scaled), 1)"_pattern);
    const auto [inner, scale] = asScaled(graph, tanh ? (*tanh)["scaled"] : TensorId{});
    const auto sum = graph.match(inner, "Add(x, cubic)"_pattern, [&](const Found& found) {
        return Product(graph, found["cubic"], found["x"]).is(0.044715, Tensors(3, found["x"]));
    });
    return {sum && isNear(scale, std::numbers::sqrt2 * std::numbers::inv_sqrtpi) ? (*sum)["x"] : TensorId{},
            Function::GeluByTanh};
}

std::optional<Node> spelledOutActivation(const NodeGraph& graph, const Node& node) {
    if (!graph.match(node.result(), "Mul|Div"_pattern))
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
    static const ByOpType<bool> kIsCentred{{"LayerNormalization", true}, {"RMSNormalization", false}};
    const bool* isCentred = kIsCentred.find(*node.op.op);
    if (!isCentred)
        return {};
    const OpView op(node.op);
    const Shape& shape = graph.shape(node.result());
    const int64_t length = elementCount(std::span(shape).subspan(normalAxis(op.integer("axis"), std::ssize(shape))));
    for (const int index : {1, 2})
        if (node.operand(index) && !spansLastAxes(graph.shape(node.operand(index)), shape, length))
            return {};
    return Node{.kind = Node::Kind::Norm,
                .operands = {node.operand(0), node.operand(1), node.operand(2)},
                .norm = {op.number("epsilon"), *isCentred},
                .rowLength = length};
}

// Where `mean` is taken over the last axes of a tensor and keeps them: that tensor, and how many elements each covers.
std::pair<TensorId, int64_t> asRowMean(const NodeGraph& graph, TensorId mean) {
    const auto found = graph.match(mean, "ReduceMean(x, _)"_pattern);
    if (!found || graph.rank(mean) != graph.rank((*found)["x"]))
        return {};
    const Shape& from = graph.shape((*found)["x"]);
    const auto [rest, ones] = std::ranges::mismatch(from, graph.shape(mean));
    if (elementCount(std::span(ones, graph.shape(mean).end())) != 1)
        return {};
    return {(*found)["x"], elementCount(std::span(rest, from.end()))};
}

// Squares of float16 overflow early, so those are left to be rounded one by one.
std::optional<Node> spelledOutNorm(const NodeGraph& graph, const Node& node) {
    if (!graph.match(node.result(), "Mul|Div"_pattern))
        return {};
    const Product whole(graph, node.result());
    for (const TensorId spread : whole.divisors) {
        const auto root = graph.match(spread, "Sqrt(Add(variance, #epsilon))"_pattern);
        const auto [squares, length] = asRowMean(graph, root ? (*root)["variance"] : TensorId{});
        const Node* square = graph.producer(squares);
        const TensorId x = square ? square->operand(0) : TensorId{};
        if (!x || graph.isHalf(squares) || graph.shape(x) != graph.shape(node.result()) ||
            graph.shape(x) != graph.shape(squares) || !Product(graph, squares, x).is(1, {x, x}) ||
            !Product(graph, node.result(), x).is(1, {x}, {spread}))
            continue;
        const auto centring = graph.match(x, "Sub(raw, mean)"_pattern, [&](const Found& found) {
            return asRowMean(graph, found["mean"]) == std::pair(found["raw"], length);
        });
        return Node{.kind = Node::Kind::Norm,
                    .operands = {centring ? (*centring)["raw"] : x, {}, {}},
                    .norm = {static_cast<float>(root->number("epsilon")), centring.has_value()},
                    .rowLength = length};
    }
    return {};
}

// PyTorch writes Where(IsNaN(weights), 0, weights) for rows that are masked out entirely.
TensorId beforeNaNGuard(NodeGraph& graph, TensorId tensor) {
    const auto guard = graph.match(tensor, "Where(IsNaN(weights), 0, weights)"_pattern);
    return guard && graph.shape((*guard)["weights"]) == graph.shape(tensor) ? (*guard)["weights"] : tensor;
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

// Where `heads` are fewer ones with each repeated, those, with an axis of 1 for the repeats.
TensorId beforeRepeatOfHeads(NodeGraph& graph, TensorId heads, const Shape& result) {
    const auto repeat = graph.match(beforeIdleOps(graph, heads), "Reshape(wide=Expand(few, _), _)"_pattern);
    if (!repeat || result.size() != 4 || graph.rank(heads) != 4 || graph.rank((*repeat)["few"]) != 5 ||
        graph.rank((*repeat)["wide"]) != 5)
        return heads;
    const Shape& few = graph.shape((*repeat)["few"]);
    const Shape& many = graph.shape(heads);
    const Shape wide{result[0], few[1], result[1] / few[1], many[2], many[3]};
    const bool isRepeat = many[0] == result[0] && many[1] == result[1] && graph.shape((*repeat)["wide"]) == wide &&
                          few == Shape{wide[0], wide[1], 1, wide[3], wide[4]};
    return isRepeat ? (*repeat)["few"] : heads;
}

void shareHeads(NodeGraph& graph, Node& attention, const Shape& result) {
    attention.operands[2] = beforeRepeatOfHeads(graph, attention.operand(2), result);
    const Node* turn =
        graph.match(attention.operand(1), "Transpose"_pattern) ? graph.producer(attention.operand(1)) : nullptr;
    if (turn && OpView(turn->op).integers("perm") == Shape{0, 1, 3, 2}) {
        attention.operands[1] = beforeRepeatOfHeads(graph, turn->operand(0), result);
        attention.hasKeysAsRows = true;
    }
}

std::optional<Node> attention(NodeGraph& graph, const Node& node) {
    if (!graph.match(node.result(), "MatMul"_pattern))
        return {};
    const TensorId guarded = beforeIdleOps(graph, node.operand(0));
    const TensorId weights = beforeNaNGuard(graph, guarded);
    const bool isGuarded = weights != guarded;
    const Node* softmax = graph.producer(weights);
    if (!softmax || !isSoftmaxOfRows(graph, *softmax) || !graph.soleReader(guarded) || graph.isWanted(weights) ||
        graph.readers(weights).size() > (isGuarded ? 2 : 1))
        return {};
    const TensorId masked = beforeIdleOps(graph, softmax->operand(0));
    if (!graph.soleReader(masked))
        return {};
    const auto sum = graph.match(masked, "Add(a, b)"_pattern);
    for (const auto& [side, otherSide] : {std::pair{"a", "b"}, {"b", "a"}}) {
        const auto [scaled, scale] = asScaled(graph, sum ? (*sum)[side] : masked);
        const TensorId scores = beforeIdleOps(graph, scaled);
        const auto product = graph.match(scores, "MatMul(queries, keys)"_pattern);
        if (!product || !graph.soleReader(scores) || graph.shape(scores) != graph.shape(weights))
            continue;
        const auto [queries, queryScale] = asScaled(graph, (*product)["queries"]);
        const auto [keys, keyScale] = asScaled(graph, (*product)["keys"]);
        if (std::min({graph.rank(queries), graph.rank(keys), graph.rank(node.operand(1))}) < 2)
            return {};
        Node fused{.kind = Node::Kind::Attention,
                   .operands = {queries, keys, node.operand(1), sum ? (*sum)[otherSide] : TensorId{}},
                   .softmax = {scale * queryScale * keyScale, isGuarded}};
        shareHeads(graph, fused, graph.shape(node.result()));
        return fused;
    }
    return {};
}

} // namespace

void recognisePatterns(NodeGraph& graph) {
    for (Node& node : graph.nodes()) {
        if (node.kind != Node::Kind::Op || !node.op.def || node.quantised || !graph.isAllFloat(node) ||
            !node.hasOneResult())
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
