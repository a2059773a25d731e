#pragma once

#include "engine/base/diagnostic.h"
#include "engine/graph/model_edit.h"
#include "engine/graph/origins.h"

#include <map>
#include <set>
#include <vector>

namespace tensorloom {

struct GradientRequest {
    std::vector<TensorId> losses; // all their elements add up; where empty, the tensors marked as losses
    std::vector<TensorId> of;     // any tensors of the main graph; where empty, the parameters
    bool isOfAll = false;         // also of every floating-point input and result that leads to a loss
    std::vector<TensorId>
        alsoOf; // extras, like those of isOfAll: an op without a gradient ends their path, and is no error
    // Results whose gradient is shared with no other tensor, so that a run can be given it.
    std::set<TensorId> apart;
};

// The chain rule at one forward op.
struct BackwardStep {
    OpId forward;
    std::vector<OpId> ops;                   // those that apply it; none where it only hands a gradient on
    std::vector<TensorId> seeds;             // by result: the whole gradient, if the result has one
    std::vector<TensorId> contributions;     // by operand: what this op adds to its gradient, if anything
    std::map<TensorId, TensorId> toCaptured; // likewise, for what its bodies read from outside
};

// A model with its backward pass. Forward ops and tensors keep their ids, and the outputs are unchanged. But the
// opset may be raised, and calls, loops and ops without a rule of their own are expanded where a gradient passes
// through them: their results keep their ids, and the ops that stand for them are new.
struct Gradients {
    Snapshot model;
    std::vector<TensorId> losses;
    std::map<TensorId, TensorId> of; // for each tensor that has one, inner ones too; it has that tensor's type
    std::vector<BackwardStep> steps; // from the loss backwards
    Origins origins;                 // of the forward ops; in a training step, of all
};

// The tensors of the main graph that are marked as losses, and its parameters.
std::vector<TensorId> markedLosses(const Model& model);
std::vector<TensorId> parametersOf(const Model& model);

// Reverse mode. Fails, naming the op, where one on the path has no gradient. Linear in the ops.
Result<Gradients> differentiate(const Snapshot& model, const GradientRequest& request = {});

// The model with an output NAME.grad added for each floating-point initializer that reaches a loss through
// differentiable operands, unless it is frozen.
Result<Snapshot> withGradientOutputs(const Snapshot& model, std::vector<TensorId> losses);

// Adds an output of this very name that holds `gradient`. Throws Error where another tensor has the name.
void addGradientOutput(ModelEdit& edit, TensorId of, TensorId gradient);

} // namespace tensorloom
