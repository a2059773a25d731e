#pragma once

#include "engine/schedule/graph_workload.h"

namespace tensorloom {

// One op, with all the steps inside it, on its way to another place in its graph while the rest keep their order. In
// a function it moves for all calls. Wires, rules, phases and stages limit it; pins and priorities, which only guide
// the policies, do not. Steps are those of the plan that it began with.
class OpMove {
public:
    // Of the op that is so deep on the plan's path to `step`, or else of the innermost. `plan` must be of the whole
    // main graph. It and `model` must outlive the move. About linear.
    static Result<OpMove> begin(const Model& model, const Shapes& shapes, const Plan& plan, int step, size_t depth = 0);

    int earliest() const { return m_firstSteps[m_earliest]; }
    int latest() const { return m_firstSteps[m_latest + 1] - 1; }
    // Among the ops of its graph, as near to `step` as it may go.
    int placeNear(int step) const;
    // The first step of the op that is so many places on, as far as there is one.
    int stepAfter(int places) const;

    // Names what stands in the way; nothing for a step from earliest() to latest().
    std::optional<Diagnostic> obstacleAt(int step) const;
    // With the op at placeNear(step). The arena need not be packed. About linear.
    Plan planAt(int step) const;

private:
    OpMove(const Model& model, const Shapes& shapes, const Plan& plan)
        : m_model(&model), m_shapes(shapes), m_plan(&plan) {}

    void beginInMainGraph(int step);
    void beginInside(std::span<const OpId> path, int step);

    const Model* m_model;
    Shapes m_shapes;
    const Plan* m_plan;
    std::optional<Footprints> m_footprints; // of the model of the steps, for a move in the main graph
    std::vector<OpId> m_ops;                // of its graph, in order
    std::vector<int> m_firstSteps;          // by place among those; and last, the step after them
    int m_place = 0;
    int m_earliest = 0;
    int m_latest = 0;
};

} // namespace tensorloom
