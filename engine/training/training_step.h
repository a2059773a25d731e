#pragma once

#include "engine/autodiff/gradients.h"
#include "engine/autodiff/recompute.h"
#include "engine/tensor/value.h"

namespace tensorloom {

struct StepOptions {
    bool hasOptimiser = true;
    bool isOfAll = false;     // see GradientRequest
    std::set<TensorId> apart; // likewise
    Bindings sizes;           // that a memory budget is met at; those of previews where absent
    std::stop_token stop;
};

// Weights or optimiser state that one step hands to the next. `before` has the first step's value as its data.
struct StateUpdate {
    TensorId before;
    TensorId after;
};

// A pure graph from weights, optimiser state and one batch to new ones. Its outputs are the loss, then each
// updated tensor's `after` or, without the optimiser, each parameter's gradient. Every op has its OpRole.
struct TrainingStep {
    Gradients gradients; // its model is the whole step
    TensorId loss;
    TensorId predictions; // see predictionsOf()
    TensorId targets;     // the input that the set-up's loss adds; nothing where the graph has a loss of its own
    TensorId rate;        // a constant that a run may override; nothing without the optimiser
    std::vector<TensorId> parameters;
    std::vector<StateUpdate> updates;

    Recomputation recomputation;

    const Snapshot& model() const { return gradients.model; }
};

// Exporters store equal weights once, and hand them to each reader through an Identity. Running statistics are equal
// only until training starts, so each of those Identity ops becomes weights. Tensors keep their ids.
Snapshot withOwnStatistics(const Snapshot& model);

// The forward pass as a step with the optimiser runs it. It is `model` itself where no op has a training mode.
Result<Snapshot> inTrainingMode(const Snapshot& model);

// Follows the model's TrainingSetup, or the defaults: where no tensor is marked as a loss, one is added after the
// first output. With the optimiser, Dropout and BatchNormalization are in training mode. Ops are recomputed as their
// marks and the set-up's memory budget say.
Result<TrainingStep> makeTrainingStep(const Snapshot& model, const StepOptions& options = {});

// The value of each updated tensor's `before` at the first step. Throws Error where weights cannot be read.
std::map<TensorId, Value> firstState(const TrainingStep& step);

// As a model for other tools: the weights and the optimiser's state are inputs that default to their first values,
// and the output NAME.new holds the successor of each. Without the optimiser, the outputs are named NAME.grad.
Snapshot forExport(const TrainingStep& step);

} // namespace tensorloom
