#include "engine/targets/cpu/fast/fused_body.h"

#include "engine/graph/literals.h"
#include "engine/graph/op_copier.h"
#include "engine/graph/queries.h"

namespace tensorloom::cpu {

FusedBody::FusedBody(const NodeGraph& graph, OpId owner, GraphId body, const Backend& backend)
    : m_outer(graph.program().model), m_body(body), m_backend(backend) {
    for (const TensorId tensor : capturedBy(*m_outer, owner)) {
        const Stored literal = graph.isConstant(tensor) ? literalValue(*m_outer, tensor) : nullptr;
        m_captured[tensor] = literal || !graph.isConstant(tensor) ? literal : store(graph.constant(tensor));
    }
}

void FusedBody::open() {
    ModelEdit edit(emptyModel());
    edit.changeModel().opsets = m_outer->opsets;
    const GraphId main = edit.model().mainGraph;
    TensorMap tensors;
    for (const auto& [tensor, constant] : m_captured) {
        const TensorId copy = tensors[tensor] = edit.addTensor(main, edit.uniqueTensorName((*m_outer)[tensor].name));
        if (constant) {
            edit.setData(copy, constant);
        } else {
            edit.addInput(main, copy, {});
            m_lent.emplace_back(tensor, copy);
        }
    }
    OpCopier(edit, *m_outer).copyContents(m_body, main, tensors);
    for (const Declaration& input : (*m_outer)[m_body].inputs)
        edit.addInput(main, m_inputs.emplace_back(tensors.at(input.tensor)), {});
    for (const Declaration& output : (*m_outer)[m_body].outputs)
        m_outputs.push_back(tensors.at(output.tensor));
    m_session.emplace(edit.finish(), m_backend);
}

std::optional<std::vector<Value>> FusedBody::run(const std::vector<Value>& inputs, const Slots& outside,
                                                 const RunControl& control) {
    constexpr int64_t kFreePlans = 3;
    constexpr int64_t kRunsWorthAPlan = 16;
    if (m_hasGivenUp)
        return {};
    if (!m_session)
        open();
    RunRequest request{.wanted = m_outputs};
    for (const auto& [tensor, value] : std::views::zip(m_inputs, inputs))
        request.given[tensor] = value;
    for (const auto& [outer, own] : m_lent)
        request.given[own] = outside.values[outer.index];
    const Result<RunResult> result =
        m_outputs.empty() ? failure("It gives nothing.") : m_session->run(request, control);
    m_plans += result && std::exchange(m_lastProgram, &result->program()) != &result->program() ? 1 : 0;
    m_hasGivenUp = result ? m_plans > kFreePlans + ++m_runs / kRunsWorthAPlan : !control.stop.stop_requested();
    if (!result)
        return {};
    std::vector<Value> outputs;
    for (const TensorId output : m_outputs)
        outputs.push_back(orFail(result->value(output)));
    return outputs;
}

} // namespace tensorloom::cpu
