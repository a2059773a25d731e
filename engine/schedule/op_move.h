#pragma once

#include "engine/schedule/graph_workload.h"

namespace tensorloom {

// One op of a plan, on its way to another step while the rest keep their order. Wires, rules, phases and stages limit
// it; pins and priorities, which only guide the policies, do not.
class OpMove {
public:
    // `plan` must be of the whole main graph, and `model` must outlive the move. About linear.
    static Result<OpMove> begin(const Model& model, const Shapes& shapes, const Plan& plan, int step,
                                bool sharesBuffers);

    int earliest() const { return m_earliest; }
    int latest() const { return m_latest; }

    // Names the op that stands in the way; nothing for a step from earliest() to latest().
    std::optional<Diagnostic> obstacleAt(int step) const;
    // With the op as near to `step` as it may be. The arena is not packed. Linear.
    Plan planAt(int step) const;

private:
    OpMove(const Model& model, scheduling::GraphWorkload graph) : m_model(&model), m_graph(std::move(graph)) {}

    const Model* m_model;
    scheduling::GraphWorkload m_graph;
    scheduling::Order m_order; // without borders
    int m_step = 0;
    int m_earliest = 0;
    int m_latest = 0;
};

} // namespace tensorloom
