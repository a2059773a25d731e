#pragma once

#include "engine/autodiff/gradients.h"
#include "engine/shapes/inference.h"

namespace tensorloom::autodiff {

// Which tensors lie on a path from what is differentiated to a loss, in the main graph and its bodies.
class Activity {
public:
    Activity(const Model& model, const Shapes& shapes, const GradientRequest& request);

    bool isOnPath(TensorId tensor) const { return levelOf(tensor) != Level::None && m_isUseful[tensor.index]; }
    // Whether a gradient comes back through one of its results, and goes on to something that it reads.
    bool isOnPath(OpId op) const;
    // Whether that gradient was asked for, and is more than an extra.
    bool isRequired(OpId op) const { return levelOf(op) == Level::Required; }

private:
    enum class Level : uint8_t { None, Extra, Required };

    Level levelOf(TensorId tensor) const { return tensor ? m_levels[tensor.index] : Level::None; }
    Level levelOf(OpId op) const;
    bool leadsToLoss(OpId op) const;
    std::vector<TensorId> differentiableReads(OpId op) const;
    void raise(TensorId tensor, Level level);
    void spreadForwards(GraphId graph);
    void spreadBackwards(GraphId graph);

    const Model& m_model;
    const Shapes& m_shapes;
    std::vector<Level> m_levels; // by tensor index
    std::vector<bool> m_isUseful;
};

bool stopsGradient(const Tensor& tensor);

} // namespace tensorloom::autodiff
