#pragma once

#include "engine/debug/recording.h"
#include "engine/debug/scope.h"
#include "engine/graph/training_setup.h"
#include "engine/training/training_step.h"

#include <set>

namespace tensorloom::debug {

// What the added loss compares with, in a model that has none of its own.
struct Targets {
    Array values;
    TrainingSetup::Loss loss = TrainingSetup::Loss::Automatic;
};

struct DebugRequest {
    Values inputs; // the others are random
    Scope scope;
    bool hasBackward = false;
    std::optional<Targets> targets; // random where there are none
    std::vector<OpId> order;
    int64_t mostBytes = 0;
    int focus = 0; // of the forward and of the backward recording; see RecordOptions
    int backwardFocus = 0;
    uint64_t seed = 0; // of random ops
};

// The backward pass, told by the drawn ops.
struct BackwardRun {
    // One part of a drawn tensor's gradient.
    struct Flow {
        TensorId tensor;
        TensorId part; // in the step's model
        int stop = 0;
    };
    // The chain rule at one drawn op. The first stop has none, and starts from the loss.
    struct Stop {
        OpId op;
        std::vector<Flow> flows;
        int spoiledStep = -1; // the first step of the recording, within this stop, that has a spoiled result
    };

    TrainingStep step;
    Recording recording;
    Samples samples; // of that recording, at its end
    std::vector<Stop> stops;
    std::unordered_map<TensorId, std::vector<Flow>> flowsInto;
    std::set<TensorId> givenGradients; // by the drawn tensor

    const Sample* sampleOf(TensorId inStep) const;
    // Null unless all its parts have arrived within `done` stops.
    const Sample* gradientOf(TensorId tensor, int done) const;
};

// A run as the debugger walks it. Position 0 is before the first op, then comes one position after each forward
// step, and then one after each backward stop.
struct DebugRun {
    DebugRequest request;
    Recording forward;
    std::unique_ptr<const BackwardRun> backward;
    std::optional<Diagnostic> backwardProblem;

    const Model& model() const { return *forward.model; }
    int end() const { return forward.size() + (backward ? static_cast<int>(backward->stops.size()) : 0); }
    int stepsDoneAt(int position) const { return std::min(position, forward.size()); }
    int stopsDoneAt(int position) const { return position - stepsDoneAt(position); }
    int depthAt(int position) const;
    OpId opAt(int position) const;
    // The tensor that is first to hold a kind of non-finite number there; at position 0, an input or weights.
    std::optional<Probe> spoiledAt(int position, const std::set<TensorId>& excused) const;
};

// Ops that `earlier` has run on the same operands do not run again.
Result<DebugRun> runForDebugging(const Snapshot& model, const DebugRequest& request, const DebugRun* earlier = nullptr,
                                 const std::stop_token& stop = {});

} // namespace tensorloom::debug
