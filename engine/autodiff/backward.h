#pragma once

#include "engine/autodiff/activity.h"
#include "engine/autodiff/rule.h"

namespace tensorloom::autodiff {

// The backward pass through one graph: the main one, or a body that is run again inside its gradient op.
// Tensors are known by their ids in `forward`.
class Backward {
public:
    Backward(const Model& forward, const Activity& activity, Builder& builder, TensorMap copies = {})
        : m_forward(forward), m_activity(activity), m_builder(builder), m_copies(std::move(copies)) {}

    const Model& forward() const { return m_forward; }
    Builder& builder() const { return m_builder; }
    const TensorMap& copies() const { return m_copies; }
    const std::map<TensorId, Term>& gradients() const { return m_gradients; }

    bool needs(TensorId tensor) const { return m_activity.isOnPath(tensor); }
    // Nothing where no gradient has arrived, or none may pass on.
    Term seedOf(TensorId tensor) const;
    void add(TensorId tensor, const Term& gradient);
    // The same, for what the bodies of the op in hand read from outside.
    void addToCaptured(TensorId tensor, const Term& gradient);

    // Copies `body` into the graph being built, and returns the pass through that copy. `inputs` stand for its own.
    Backward runAgain(GraphId body, const Terms& inputs) const;
    Term copyOf(TensorId tensor) const;
    Term gradientOrZeros(TensorId tensor) const;

    // Applies the rule of each op of `graph`, the last first. Throws Error on the op that has none.
    // For `apart`, see GradientRequest.
    std::vector<BackwardStep> propagate(GraphId graph, const std::set<TensorId>& apart = {});

private:
    BackwardStep applyRule(const ResolvedOp& op);

    const Model& m_forward;
    const Activity& m_activity;
    Builder& m_builder;
    TensorMap m_copies;
    std::map<TensorId, Term> m_gradients;
    std::map<TensorId, TensorId> m_toCaptured; // by the op in hand
};

} // namespace tensorloom::autodiff
