#pragma once

#include "engine/schedule/graph_workload.h"

namespace tensorloom {

// One op of the main graph, with all the steps inside it, on its way to another place while the rest keep their order.
// Wires, rules, phases and stages limit it; pins and priorities, which only guide the policies, do not. Steps are those
// of the plan that it began with.
class OpMove {
public:
    // `plan` must be of the whole main graph. It and `model` must outlive the move. About linear.
    static Result<OpMove> begin(const Model& model, const Shapes& shapes, const Plan& plan, int step);

    int earliest() const { return m_plan->firstSteps[m_earliest]; }
    int latest() const { return m_plan->firstSteps[m_latest + 1] - 1; }
    // In the order, as near to `step` as the op may go.
    int placeNear(int step) const { return std::clamp(m_plan->placeOf(step), m_earliest, m_latest); }

    // Names the op that stands in the way; nothing for a step from earliest() to latest().
    std::optional<Diagnostic> obstacleAt(int step) const;
    // With the op at placeNear(step). The arena is not packed. Linear.
    Plan planAt(int step) const;

private:
    OpMove(const Model& model, const Plan& plan, Footprints footprints)
        : m_model(&model), m_plan(&plan), m_footprints(std::move(footprints)) {}

    const Model* m_model;
    const Plan* m_plan;
    Footprints m_footprints; // of the model of the steps
    int m_place = 0;
    int m_earliest = 0;
    int m_latest = 0;
};

} // namespace tensorloom
