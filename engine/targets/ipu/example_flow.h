#pragma once

// Whether a model gives the same values for the slices of a batch, put together again, as for the whole of it.

#include "engine/ops/op_view.h"
#include "engine/shapes/inference.h"

namespace tensorloom::ipu {

// Follows the examples through the forward ops that `wanted` needs. The main graph must have no calls.
class ExampleFlow {
public:
    ExampleFlow(const Model& model, const Shapes& shapes, std::span<const std::string> batchSymbols,
                std::span<const TensorId> wanted);

    // A warning on each op that lets one example change another's values, or that pools them in a way that the slices'
    // results do not add up to.
    const std::vector<Diagnostic>& mixing() const { return m_mixing; }
    // False also where it cannot be told, as for the body of a loop or for indices that are computed from the batch.
    bool isProvedSeparable() const { return m_mixing.empty() && !m_hasDoubts; }
    // For a tensor without the examples' axis: whether it is their sum, and not their mean.
    bool isSum(TensorId tensor) const { return m_states[tensor.index].kind == Kind::Sum; }

private:
    enum class Kind {
        Independent,
        Size, // depends only on how many examples there are
        Along,
        Mean,
        Sum,
        Unknown
    };

    // Along its axis, each example has `run` neighbouring items.
    struct State {
        Kind kind = Kind::Independent;
        int axis = 0;
        Dim run = 1;
    };

    std::vector<int> batchAxesOf(TensorId tensor) const;
    const Dim& sizeAlong(TensorId tensor, int axis) const { return (*m_shapes.type(tensor).dims)[axis]; }
    std::optional<State> follow(const OpView& op, TensorId result);
    std::optional<State> followExamples(const OpView& op, TensorId result);
    std::optional<State> followPooled(const OpView& op) const;
    State followSizes(const OpView& op, TensorId result);
    State doubt();

    const Model& m_model;
    const Shapes& m_shapes;
    std::span<const std::string> m_symbols;
    std::vector<State> m_states; // by tensor index
    std::vector<Diagnostic> m_mixing;
    bool m_hasDoubts = false;
};

} // namespace tensorloom::ipu
