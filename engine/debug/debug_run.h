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

// The backward pass through the main graph, or through one call, branch or iteration, told by the drawn ops.
struct BackwardRun {
    // One part of a drawn tensor's gradient.
    struct Flow {
        TensorId tensor;
        TensorId part; // in the step's model
        int turn = 0;  // of its stop
    };
    // The chain rule at one drawn op. The first stop has none, and starts from the loss or the outputs.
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
    int frame = 0;                     // of the forward recording
    int firstTurn = 0;                 // a turn is a place among the stops of all the passes of a run
    int lastTurn = 0;

    const Sample* sampleOf(TensorId inStep) const;
    // Null unless all its parts have arrived within `done` turns.
    const Sample* gradientOf(TensorId tensor, int done) const;
};

// A run as the debugger walks it. Position 0 is before the first op, then comes one position after each forward
// step, and then one after each backward stop. Either way, what is inside a call comes before the call.
struct DebugRun {
    DebugRequest request;
    Recording forward;
    std::unique_ptr<const BackwardRun> backward;
    std::optional<Diagnostic> backwardProblem;
    std::vector<std::unique_ptr<const BackwardRun>> inner;
    std::vector<std::pair<const BackwardRun*, const BackwardRun::Stop*>> turns;

    const Model& model() const { return *forward.model; }
    int end() const { return forward.size() + static_cast<int>(turns.size()); }
    int stepsDoneAt(int position) const { return std::min(position, forward.size()); }
    int stopsDoneAt(int position) const { return position - stepsDoneAt(position); }
    int frameAt(int position) const;
    int depthAt(int position) const { return frameAt(position) == 0 ? 0 : forward.frames[frameAt(position)].depth; }
    // These two are for a position in the backward pass.
    const BackwardRun& passAt(int position) const { return *turns[stopsDoneAt(position) - 1].first; }
    const BackwardRun::Stop& stopAt(int position) const { return *turns[stopsDoneAt(position) - 1].second; }
    // The last pass through that graph, inside that op, that has begun within `done` turns; or null.
    const BackwardRun* innerPass(GraphId graph, OpId through, int done) const;
    OpId opAt(int position) const;
    // The tensor that is first to hold a kind of non-finite number there; at position 0, an input or weights.
    std::optional<Probe> spoiledAt(int position, const std::set<TensorId>& excused) const;
};

// Ops that `earlier` has run on the same operands do not run again.
Result<DebugRun> runForDebugging(const Snapshot& model, const DebugRequest& request, const DebugRun* earlier = nullptr,
                                 const std::stop_token& stop = {});

} // namespace tensorloom::debug
