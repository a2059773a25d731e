// RNN, GRU and LSTM, written as a Scan for each direction.

#include "engine/autodiff/body_builder.h"
#include "engine/autodiff/rule.h"
#include "engine/ops/families/named_activation.h"

namespace tensorloom::autodiff {
namespace {

enum Operand { Input, Weights, Recurrence, Bias, Lengths, InitialHidden, InitialCell, Peepholes };

class Direction {
public:
    Direction(OpTerms& op, int64_t index) : m_op(op), m_index(index), m_isBatchFirst(op.flag("layout")) {
        const std::optional<int64_t> size = op.x(Recurrence).dims()[2].number();
        m_size = op.integer("hidden_size", size.value_or(0));
        if (m_size == 0)
            fail("Its gradient needs hidden_size.");
        m_gates = ops::gateCountOf(op);
        m_activations = ops::recurrentActivations(op, index);
        m_recurrence = own(Recurrence, 0);
        m_peepholes = op.has(Peepholes) ? own(Peepholes, 0) : Term{};
        if (op.has(Bias))
            m_stateBias = part(own(Bias, 0), 0, m_gates * m_size, INT64_MAX);
    }

    // The state at every step, then the last hidden state and an LSTM's last memory.
    Terms run() {
        const Term x = m_op.x();
        const Term steps = m_isBatchFirst ? transpose(x, {1, 0, 2}) : x;
        Term fromInput = call("MatMul", {steps, transpose(own(Weights, 0), {1, 0})});
        if (m_op.has(Bias))
            fromInput = fromInput + part(own(Bias, 0), 0, 0, m_gates * m_size);
        Terms operands{initial(InitialHidden)};
        if (m_gates == 4)
            operands.push_back(initial(InitialCell));
        const size_t carried = operands.size();
        operands.push_back(fromInput);
        if (m_op.has(Lengths))
            operands.push_back(call("Less", {unsqueeze(positions(x.size(m_isBatchFirst ? 1 : 0)), {1, 2}),
                                             unsqueeze(cast(m_op.x(Lengths), ElementType::Int64), {1})}));
        const int64_t backwards = m_index == 1 || m_op.string("direction") == "reverse" ? 1 : 0;
        Terms results = m_op.builder().add("Scan", operands,
                                           {{"body", body(operands, carried)},
                                            whole("num_scan_inputs", static_cast<int64_t>(operands.size() - carried)),
                                            {"scan_input_directions", Shape(operands.size() - carried, backwards)},
                                            {"scan_output_directions", Shape{backwards}}},
                                           std::vector(carried + 1, x.element));
        std::ranges::rotate(results, results.end() - 1);
        return results;
    }

private:
    Term own(int operand, int64_t axis) const {
        return call("Gather", {m_op.x(operand), m_op.x().integer(m_index)}, {whole("axis", axis)});
    }

    Term initial(int operand) const {
        const Term x = m_op.x();
        return m_op.has(operand) ? own(operand, m_isBatchFirst ? 1 : 0)
                                 : filled(join({x.size(m_isBatchFirst ? 0 : 1), x.integers({m_size})}), x.element, 0);
    }

    // A sequence that has ended keeps its state, and gives zeros.
    GraphId body(const Terms& operands, size_t carried) const {
        BodyBuilder body(m_op.builder(), "cell");
        Terms inputs;
        for (const Term& operand : operands)
            inputs.push_back(body.input(operand.element));
        const Terms next = m_gates == 4   ? lstm(inputs[2], inputs[0], inputs[1])
                           : m_gates == 3 ? Terms{gru(inputs[1], inputs[0])}
                                          : Terms{activated(0, inputs[1] + fromState(inputs[0], 0, 1))};
        for (size_t index = 0; index < carried; ++index)
            body.output(m_op.has(Lengths) ? where(inputs.back(), next[index], inputs[index]) : next[index]);
        body.output(m_op.has(Lengths) ? masked(inputs.back(), next[0]) : next[0]);
        return body.graph();
    }

    Term gatesOf(const Term& all, int64_t axis, int64_t first, int64_t end) const {
        return end - first == m_gates ? all : part(all, axis, first * m_size, end * m_size);
    }

    Term fromState(const Term& state, int64_t firstGate, int64_t end) const {
        return call("Gemm",
                    {state, gatesOf(m_recurrence, 0, firstGate, end),
                     m_stateBias ? gatesOf(m_stateBias, 0, firstGate, end) : Term{}},
                    {whole("transB", 1)});
    }

    Terms split(const Term& all, int64_t count) const {
        return m_op.builder().add("Split", {all}, {whole("axis", -1), whole("num_outputs", count)},
                                  std::vector(count, all.element));
    }

    Term activated(int which, Term x, bool isClipped = true) const {
        using Kind = ops::NamedActivation::Kind;
        if (isClipped && m_op.hasAttribute("clip"))
            x = call("Clip", {x, x.number(-m_op.number("clip")), x.number(m_op.number("clip"))});
        const ops::NamedActivation& activation = m_activations[which];
        if (activation.kind() == Kind::Affine)
            return x * activation.alpha() + activation.beta();
        if (activation.kind() == Kind::ScaledTanh)
            return call("Tanh", {x * activation.beta()}) * activation.alpha();
        Attributes attributes;
        const OpSchema& schema = *findSchema({}, activation.name(), kNewDocumentOpset);
        for (const auto& [name, value] : {std::pair{"alpha", activation.alpha()}, {"beta", activation.beta()}})
            if (schema.attribute(name))
                attributes.push_back({name, static_cast<float>(value)});
        return call(activation.name(), {x}, attributes);
    }

    Term gru(const Term& fromInput, const Term& hidden) const {
        const Terms gates = split(activated(0, gatesOf(fromInput, 1, 0, 2) + fromState(hidden, 0, 2)), 2);
        const Term remembered =
            m_op.flag("linear_before_reset") ? gates[1] * fromState(hidden, 2, 3) : fromState(gates[1] * hidden, 2, 3);
        const Term candidate = activated(1, gatesOf(fromInput, 1, 2, 3) + remembered);
        return candidate + gates[0] * (hidden - candidate);
    }

    Terms lstm(const Term& fromInput, const Term& hidden, const Term& memory) const {
        const Terms gates = split(fromInput + fromState(hidden, 0, 4), 4);
        const auto opened = [&](int64_t gate, const Term& seen) {
            return activated(0,
                             m_peepholes ? gates[gate] + gatesOf(m_peepholes, 0, gate, gate + 1) * seen : gates[gate]);
        };
        const Term input = opened(0, memory);
        const Term next =
            (m_op.flag("input_forget") ? 1 - input : opened(2, memory)) * memory + input * activated(1, gates[3]);
        return {opened(1, next) * activated(2, next, false), next};
    }

    OpTerms& m_op;
    int64_t m_index;
    bool m_isBatchFirst;
    int64_t m_size = 0;
    int64_t m_gates = 0;
    std::vector<ops::NamedActivation> m_activations;
    Term m_recurrence;
    Term m_stateBias;
    Term m_peepholes;
};

Terms lowerRecurrent(OpTerms& op) {
    std::vector<Terms> directions{Direction(op, 0).run()};
    if (op.string("direction") == "bidirectional")
        directions.push_back(Direction(op, 1).run());
    Terms results(op.resultCount());
    for (int index = 0; index < op.resultCount(); ++index) {
        if (!op.wants(index))
            continue;
        const int64_t axis = index == 0 || op.flag("layout") ? 1 : 0;
        Terms parts;
        for (const Terms& direction : directions)
            parts.push_back(unsqueeze(direction[index], {axis}));
        results[index] = concat(parts, axis);
        if (index == 0 && op.flag("layout"))
            results[0] = transpose(results[0], {2, 0, 1, 3});
    }
    return results;
}

} // namespace

std::vector<Rule> recurrentRules() {
    return {{.type = "RNN", .lower = lowerRecurrent},
            {.type = "GRU", .lower = lowerRecurrent},
            {.type = "LSTM", .lower = lowerRecurrent}};
}

} // namespace tensorloom::autodiff
