#pragma once

#include "engine/runtime/session.h"
#include "engine/targets/cpu/fast/node_graph.h"

namespace tensorloom::cpu {

// The body of an If, a Loop or a Scan as a model of its own, so that its ops are fused like any. What it reads from
// outside becomes its weights where that is constant, and further inputs otherwise.
class FusedBody {
public:
    FusedBody(const NodeGraph& graph, OpId owner, GraphId body, const Backend& backend);

    // Nothing where the body is better run op by op: its sizes keep changing, or it fails and has to say where.
    std::optional<std::vector<Value>> run(const std::vector<Value>& inputs, const Slots& outside,
                                          const RunControl& control);

private:
    void open();

    Snapshot m_outer;
    GraphId m_body;
    const Backend& m_backend;
    std::map<TensorId, Stored> m_captured; // with null for those that change
    std::optional<Session> m_session;
    std::vector<TensorId> m_inputs; // these are of its own model
    std::vector<TensorId> m_outputs;
    std::vector<std::pair<TensorId, TensorId>> m_lent;
    const Program* m_lastProgram = nullptr;
    int64_t m_runs = 0;
    int64_t m_plans = 0;
    bool m_hasGivenUp = false;
};

} // namespace tensorloom::cpu
