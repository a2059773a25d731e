// The gradient of an op with a body is an op of the same kind. Its body runs the forward one again, then backwards.
// A loop first learns to record the state that each iteration starts from.

#include "engine/autodiff/backward.h"
#include "engine/autodiff/body_builder.h"
#include "engine/graph/queries.h"

namespace tensorloom::autodiff {
namespace {

// The outer tensors that the op's bodies read, and that a gradient goes on to.
std::vector<TensorId> neededCaptures(const Chain& op) {
    std::vector<TensorId> captured = capturedBy(op.backward().forward(), op.resolved().id);
    std::erase_if(captured, [&](TensorId tensor) { return !op.backward().needs(tensor); });
    return captured;
}

void requireTensor(const Term& term) {
    if (!term.facts().type.isTensor())
        fail("A gradient passes through a sequence in a body only where the branch, or the number of iterations, is "
             "known before the run.");
}

void branch(Chain& op) {
    const Model& forward = op.backward().forward();
    const std::vector<TensorId> captured = neededCaptures(op);
    Attributes branches;
    for (const char* name : {"then_branch", "else_branch"}) {
        BodyBuilder body(op.builder(), name);
        Backward inner = op.backward().runAgain(op.body(name), {});
        for (int index = 0; index < op.resultCount(); ++index)
            if (op.hasSeed(index))
                inner.add(forward[op.body(name)].outputs[index].tensor, op.seed(index));
        inner.propagate(op.body(name));
        for (const TensorId tensor : captured)
            body.output(inner.gradientOrZeros(tensor));
        branches.push_back({name, body.graph()});
    }
    std::vector<ElementType> elements;
    for (const TensorId tensor : captured) {
        requireTensor(op.term(tensor));
        elements.push_back(op.term(tensor).element);
    }
    const Terms gradients = op.builder().add("If", {op.x()}, branches, elements);
    for (size_t index = 0; index < captured.size(); ++index)
        op.backward().addToCaptured(captured[index], gradients[index]);
}

// What Loop and Scan have in common. A Loop's body has two more inputs in front, and one more output.
class Iterations {
public:
    explicit Iterations(Chain& op)
        : m_op(op), m_forward(op.backward().forward()), m_body(m_forward[op.body("body")]),
          m_lead(op.opType() == "Loop" ? 2 : 0), m_scanned(static_cast<int>(op.integer("num_scan_inputs"))),
          m_carried(op.operandCount() - m_lead - m_scanned), m_captured(neededCaptures(op)) {}

    void differentiate() {
        recordStates();
        for (int index = 0; index < m_carried; ++index)
            if (isFloat(m_op.x(m_lead + index).element))
                m_state.push_back(m_op.wants(index) ? m_op.seed(index) : zerosLike(m_op.x(m_lead + index)));
        for (const TensorId tensor : m_captured)
            m_state.push_back(zerosLike(m_op.term(tensor)));
        for (int index = 0; index < m_scanned; ++index)
            scan(m_op.x(m_carried + index), setting("scan_input_axes", index), setting("scan_input_directions", index));
        for (int index = m_carried; index < m_op.resultCount(); ++index)
            if (m_op.hasSeed(index))
                scan(m_op.seed(index), setting("scan_output_axes", index - m_carried),
                     setting("scan_output_directions", index - m_carried));
        handOut(m_lead == 0 ? runBackwards(backwardBody()) : runBackwardsUnlessEmpty());
    }

private:
    int64_t setting(std::string_view name, int index) const {
        const Shape values = m_op.integers(name);
        return values.empty() ? 0 : values[index];
    }

    TensorId bodyOutput(int result) const { return m_body.outputs[m_lead / 2 + result].tensor; }

    void scan(const Term& stack, int64_t axis, int64_t forwardDirection) {
        m_stacks.push_back(stack);
        m_axes.push_back(axis);
        m_directions.push_back(forwardDirection == 0 ? 1 : 0);
    }

    void recordStates() {
        Builder& builder = m_op.builder();
        ModelEdit& edit = builder.edit();
        const auto someResult = std::ranges::find_if(m_op.resolved().op->results, [](TensorId id) { return bool(id); });
        const OpId loop = edit.model()[m_op.term(*someResult).id].producer.op;
        const GraphId body = bodiesOf(edit.model()[loop]).front();
        for (int index = 0; index < m_lead + m_carried; ++index) {
            const Term original = builder.term(m_body.inputs[index].tensor);
            requireTensor(original);
            const Builder::Site outer = std::exchange(builder.site, {body, builder.site.stem});
            const Term state =
                call("Identity", {{&builder, edit.model()[body].inputs[index].tensor, original.element}});
            edit.addOutput(body, state.id, {state.element});
            builder.site.graph = edit.model()[loop].graph;
            scan(builder.newTerm(state.element, "states"), 0, 0);
            builder.site = outer;
            edit.setResult(loop, m_op.resultCount() + index, m_stacks.back().id);
        }
        for (const char* name : {"scan_output_axes", "scan_output_directions"}) {
            Shape values = m_op.integers(name);
            values.resize(m_op.resultCount());
            if (m_op.hasAttribute(name))
                edit.setAttribute(loop, name, values);
        }
    }

    GraphId backwardBody() const {
        BodyBuilder body(m_op.builder(), "backward");
        Terms state;
        Terms items;
        for (const Term& term : m_state)
            state.push_back(body.input(term.element));
        for (const Term& stack : m_stacks)
            items.push_back(body.input(stack.element));
        auto seed = items.begin() + std::ssize(m_body.inputs);
        Backward inner = m_op.backward().runAgain(m_op.body("body"), {items.begin(), seed});

        auto carried = state.begin();
        for (int index = 0; index < m_op.resultCount(); ++index)
            if (index < m_carried ? isFloat(m_op.x(m_lead + index).element) : m_op.hasSeed(index))
                inner.add(bodyOutput(index), index < m_carried ? *carried++ : *seed++);
        inner.propagate(m_op.body("body"));

        for (int index = m_lead; index < m_lead + m_carried; ++index)
            if (isFloat(m_op.x(index).element))
                body.output(inner.gradientOrZeros(m_body.inputs[index].tensor));
        for (const TensorId tensor : m_captured)
            body.output(*carried++ + inner.gradientOrZeros(tensor));
        for (int index = m_carried; index < m_carried + m_scanned; ++index)
            if (m_op.needs(index))
                body.output(inner.gradientOrZeros(m_body.inputs[index].tensor));
        return body.graph();
    }

    Terms runBackwards(GraphId body) const {
        std::vector<ElementType> elements;
        for (const Term& term : m_state)
            elements.push_back(term.element);
        Shape axes;
        Shape directions;
        for (int index = m_carried; index < m_carried + m_scanned; ++index) {
            if (m_op.needs(index)) {
                elements.push_back(m_op.x(index).element);
                axes.push_back(m_axes[index]);
                directions.push_back(m_directions[index]);
            }
        }
        Attributes attributes{{"body", body},
                              whole("num_scan_inputs", std::ssize(m_stacks)),
                              {"scan_input_axes", m_axes},
                              {"scan_input_directions", m_directions}};
        if (!axes.empty())
            attributes.append_range(Attributes{{"scan_output_axes", axes}, {"scan_output_directions", directions}});
        Terms operands = m_state;
        operands.append_range(m_stacks);
        return m_op.builder().add("Scan", operands, attributes, elements);
    }

    // A Loop may run no times, and ONNX Runtime cannot scan what is then empty.
    Terms runBackwardsUnlessEmpty() const {
        Builder& builder = m_op.builder();
        const Term trips = call("Size", {m_stacks.front()});
        const Term hasRun = call("Greater", {trips, trips.integer(0)});
        Attributes branches;
        for (const bool runs : {true, false}) {
            const char* name = runs ? "then_branch" : "else_branch";
            BodyBuilder branch(builder, name);
            for (const Term& gradient : runs ? runBackwards(backwardBody()) : m_state)
                branch.output(gradient);
            branches.push_back({name, branch.graph()});
        }
        return builder.add("If", {hasRun}, branches,
                           m_state | std::views::transform(&Term::element) | std::ranges::to<std::vector>());
    }

    void handOut(const Terms& gradients) {
        auto next = gradients.begin();
        for (int index = m_lead; index < m_lead + m_carried; ++index)
            if (isFloat(m_op.x(index).element))
                m_op.add(index, *next++);
        for (const TensorId tensor : m_captured)
            m_op.backward().addToCaptured(tensor, *next++);
        for (int index = m_carried; index < m_carried + m_scanned; ++index)
            if (m_op.needs(index))
                m_op.add(index, *next++);
    }

    Chain& m_op;
    const Model& m_forward;
    const Graph& m_body;
    int m_lead;
    int m_scanned;
    int m_carried;
    std::vector<TensorId> m_captured;

    // Of the backward Scan. Its state is the gradients of the carried values, then sums for the captured ones. It scans
    // what the forward body was given, then the seeds of what that body stacked.
    Terms m_state;
    Terms m_stacks;
    Shape m_axes;
    Shape m_directions;
};

void iterate(Chain& op) {
    Iterations(op).differentiate();
}

} // namespace

std::vector<Rule> controlFlowRules() {
    return {{"If", branch}, {"Loop", iterate}, {"Scan", iterate}, {"ai.graphcore.Detach", [](Chain&) {}, 0}};
}

} // namespace tensorloom::autodiff
