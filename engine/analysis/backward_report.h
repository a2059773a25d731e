#pragma once

#include "engine/analysis/shape_report.h"
#include "engine/graph/loss_relation.h"
#include "engine/training/training_step.h"

namespace tensorloom {

// The stage of analysis that finds the backward pass of the drawn model.
struct BackwardReport {
    Snapshot drawn;
    Result<TrainingStep> step;
    std::shared_ptr<const ShapeReport> shapes; // of that step; null where there is none
    std::map<OpId, LossRelation> relations;
    Bindings sizes; // these two are what it was asked for
    bool hasOptimiser = false;
};

BackwardReport reportBackward(const Snapshot& model, const Bindings& sizes, const std::stop_token& stop,
                              bool hasOptimiser = false);

// The bytes of the weights, the gradients and the optimiser's state, and which of them a schedule counts.
std::string describeState(const TrainingStep& step);

} // namespace tensorloom
