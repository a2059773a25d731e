#pragma once

#include "engine/debug/spread.h"
#include "engine/runtime/backend.h"

#include <unordered_map>

namespace tensorloom::debug {

// A tensor's value at one moment of a run.
struct Sample {
    Value value;
    Spread spread;
    int step = -1;          // that made it; -1 for an input or weights
    bool isDropped = false; // for want of memory: only the spread is left
};

using Samples = std::unordered_map<TensorId, const Sample*>;

// One run with every op's values, so that stepping through it, in either direction, computes nothing.
struct Recording {
    static constexpr int kMostSteps = 200'000;

    // One op, once. The steps inside a call or a loop come before that op's own.
    struct Step {
        OpId op;
        int frame = 0;
        std::vector<Value> operands; // empty once dropped
        std::vector<Sample> results;
        int spoiledResult = -1; // the first to hold a kind of non-finite number that no operand has
        size_t key = 0;         // equal for steps that compute the same; 0 where it cannot be reused
        bool wasReused = false;
    };

    // The main graph, or one call, branch or iteration.
    struct Frame {
        GraphId graph;
        OpId through;
        int parent = -1;
        int depth = 0;
        int iteration = 0;
        int firstStep = 0;
        std::vector<int> steps;
        std::unordered_map<TensorId, Sample> sources; // its inputs; in the main graph, all weights that are read too
    };

    Snapshot model;
    Values given;
    std::vector<Step> steps;
    std::vector<Frame> frames;
    std::optional<Diagnostic> problem; // why some ops have not run

    int size() const { return static_cast<int>(steps.size()); }
    int depthOf(int step) const { return frames[steps[step].frame].depth; }
    // The last frame of `graph` that has begun within the first `done` steps, through that op if any is named; or -1.
    int frameOf(GraphId graph, OpId through, int done) const;
    // What a frame and those around it hold after `done` steps.
    Samples samplesIn(int frame, int done) const;
    // The calls and iterations that a step lies in: "Loop 'steps', iteration 3". Empty in the main graph.
    std::string placeOf(int step) const;
};

struct RecordOptions {
    Values given;                 // every input that is read, and any other tensors of the main graph
    std::vector<TensorId> wanted; // without any, every op runs
    std::vector<OpId> order;      // is followed as far as the wires allow
    // An op that one of these has run on the same operands does not run again.
    std::vector<const Recording*> earlier;
    // Past this, large values are dropped, those furthest from the step `focus` first. A sixteenth of the machine's
    // memory where it is 0.
    int64_t mostBytes = 0;
    int focus = 0;
    uint64_t seed = 0; // of random ops
    std::stop_token stop;
};

// Runs on the CPU, op by op, with each result rounded to its own type. A broken op, or one that fails, is no failure
// of the recording: that holds what could run, and names the problem.
Result<Recording> record(const Snapshot& model, const RecordOptions& options);

} // namespace tensorloom::debug
