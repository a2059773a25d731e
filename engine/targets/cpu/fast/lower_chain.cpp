#include "engine/compute/element_program.h"
#include "engine/compute/strided_walk.h"
#include "engine/targets/cpu/fast/lowering.h"

namespace tensorloom::cpu {
namespace {

using enum ElementOp;

struct SingleInstruction {
    ElementOp op;
    size_t operands;
    bool swaps = false;
    bool startsFromOne = false; // the instruction's first operand is 1
};

const SingleInstruction* singleInstructionFor(const Node& node) {
    static const ByOpType<SingleInstruction> kInstructions{
        {"Add|Sum", {Add, 2}},
        {"Sub", {Subtract, 2}},
        {"Mul|And", {Multiply, 2}},
        {"Div", {Divide, 2}},
        {"Max|Or", {Larger, 2}},
        {"Min", {Smaller, 2}},
        {"Greater", {Greater, 2}},
        {"Less", {Greater, 2, true}},
        {"GreaterOrEqual", {AtLeast, 2}},
        {"LessOrEqual", {AtLeast, 2, true}},
        {"Equal", {Equal, 2}},
        {"PRelu", {Leak, 2}},
        {"Where", {Select, 3}},
        {"Neg", {Negate, 1}},
        {"Abs", {Absolute, 1}},
        {"Sqrt", {Root, 1}},
        {"Exp", {Exponential, 1}},
        {"Erf", {Erf, 1}},
        {"IsNaN", {IsNaN, 1}},
        {"Reciprocal", {.op = Divide, .operands = 1, .startsFromOne = true}},
        {"Not", {.op = Subtract, .operands = 1, .startsFromOne = true}},
    };
    const SingleInstruction* found = node.rowIn(kInstructions);
    return found && found->operands == node.operands.size() ? found : nullptr;
}

class ChainWriter {
public:
    ChainWriter(Builder& builder, const Node& chain)
        : m_builder(builder), m_graph(builder.graph()), m_shape(m_graph.shape(chain.result())),
          m_order(orderFor(chain)), m_program(permuted(m_shape, m_order)) {
        for (const Node& member : chain.members) {
            const int value = write(member);
            m_values[member.result()] = m_graph.isHalf(member.result()) ? apply(RoundToHalf, value, value) : value;
        }
        for (const TensorId result : chain.results)
            m_program.output(argument(builder.result(result, m_order)), m_values.at(result), isBool(result));
    }

    void addStep() && {
        m_builder.add("Element-wise", std::move(m_views),
                      [program = std::move(m_program)](const Arguments& at) { program.run(at.pointers); });
    }

private:
    bool isBool(TensorId tensor) const { return m_graph.element(tensor) == ElementType::Bool; }

    // Results lie as the first operand of their size does, unless they are to be handed over.
    Shape orderFor(const Node& chain) {
        if (std::ranges::none_of(chain.results, [&](TensorId result) { return m_graph.isWanted(result); }))
            for (const TensorId operand : chain.operands)
                if (const View view = m_builder.view(operand);
                    view.shape == m_shape && view.bytes() == view.size() * bytesOf(view.element))
                    return view.order();
        return rowMajorOrder(std::ssize(m_shape));
    }

    int argument(View view) {
        m_views.push_back(std::move(view));
        return static_cast<int>(m_views.size()) - 1;
    }

    int input(const View& view) {
        return m_program.input(argument(view), view.broadcastTo(m_shape).permuted(m_order).strides,
                               view.element == ElementType::Bool);
    }

    int number(float value) { return input(m_builder.constant(Array::scalar(value))); }

    int byChannel(const std::vector<float>& values) {
        Shape shape(m_shape.size() - 1, 1);
        shape[0] = m_shape[1];
        return input(m_builder.constant(Array::of(shape, values)));
    }

    int valueOf(TensorId tensor) {
        const auto found = m_values.find(tensor);
        return found != m_values.end() ? found->second : m_values[tensor] = input(m_builder.view(tensor));
    }

    int apply(ElementOp op, int a, int b) { return m_program.apply(op, {a, b, b}); }

    int write(const Node& node) {
        const int x = valueOf(node.operand(0));
        if (node.kind == Node::Kind::Activation)
            return m_program.apply(Activate, {x, x, x}, node.activation);
        if (const SingleInstruction* single = singleInstructionFor(node)) {
            if (single->startsFromOne)
                return apply(single->op, number(1), x);
            const int y = single->operands > 1 ? valueOf(node.operand(1)) : x;
            return single->swaps ? apply(single->op, y, x)
                                 : m_program.apply(single->op, {x, y, valueOf(node.operands.back())});
        }
        if (const auto affine = affineOfBatchNorm(m_graph, node))
            return m_program.apply(MultiplyAdd, {x, byChannel(affine->gains), byChannel(affine->shifts)});
        if (node.is(Trait::Converts)) // of truth, or to float16
            return x;
        const int square = apply(Multiply, x, x);
        return m_graph.scalar(node.operand(1)) == 2 ? square : apply(Multiply, square, x);
    }

    Builder& m_builder;
    const NodeGraph& m_graph;
    Shape m_shape;
    Shape m_order;
    ElementProgram m_program;
    std::vector<View> m_views;
    std::unordered_map<TensorId, int> m_values;
};

} // namespace

std::optional<ChannelAffine> affineOfBatchNorm(const NodeGraph& graph, const Node& node) {
    if (node.kind != Node::Kind::Op || !node.op.op->reads(OperandRole::Statistic) || !graph.isAllFloat(node) ||
        !node.hasOneResult() || graph.rank(node.result()) < 2 || OpView(node.op).flag("training_mode"))
        return {};
    const Shape channels{graph.shape(node.result())[1]};
    for (const int index : {1, 2, 3, 4})
        if (!graph.isConstant(node.operand(index)) || graph.shape(node.operand(index)) != channels)
            return {};
    const auto values = [&](int index) { return graph.constant(node.operand(index)).toVector<float>(); };
    const float epsilon = OpView(node.op).number("epsilon");
    ChannelAffine affine;
    for (const auto [scale, bias, mean, variance] : std::views::zip(values(1), values(2), values(3), values(4))) {
        affine.gains.push_back(scale / std::sqrt(variance + epsilon));
        affine.shifts.push_back(bias - mean * affine.gains.back());
    }
    return affine;
}

bool broadcastsAsNumPy(const Node& node) {
    return !OpView(node.op).hasAttribute("axis");
}

bool isElementwise(const NodeGraph& graph, const Node& node) {
    if (node.kind == Node::Kind::Activation)
        return true;
    const auto suits = [&](TensorId tensor) {
        return graph.isFloat(tensor) || (graph.isFixed(tensor) && graph.element(tensor) == ElementType::Bool);
    };
    if (node.kind != Node::Kind::Op || !graph.isFixed(node) || !suits(node.result()) ||
        !std::ranges::all_of(node.operands, suits) || !broadcastsAsNumPy(node))
        return false;
    if (const auto power = graph.match(node.result(), "Pow(x, #n)"_pattern))
        return power->number("n") == 2 || power->number("n") == 3;
    if (node.is(Trait::Converts))
        return graph.isFloat(node.result()) && !keepsOrderOfElements(graph, node);
    // Before opset 7, PRelu's slopes lie along the channels.
    if (const SingleInstruction* single = singleInstructionFor(node); single && single->op == Leak)
        return node.op.opset >= 7;
    return singleInstructionFor(node) || affineOfBatchNorm(graph, node);
}

bool lowerChain(Builder& builder, const Node& node) {
    if (node.kind == Node::Kind::Chain)
        ChainWriter(builder, node).addStep();
    return node.kind == Node::Kind::Chain;
}

} // namespace tensorloom::cpu
