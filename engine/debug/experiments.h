#pragma once

// What can be tried on a recorded run.

#include "engine/debug/debug_run.h"
#include "engine/edits/parts.h"
#include "engine/graph/calls.h"

namespace tensorloom::debug {

// One element moved a little, and what that does to the loss.
struct Nudge {
    double before = 0;
    double after = 0;
    double lossBefore = 0;
    double lossAfter = 0;
    double gradient = 0; // by the backward pass

    double slope() const { return (lossAfter - lossBefore) / (after - before); }
};

// Both need the run's backward pass.
Result<Nudge> nudge(const DebugRun& run, TensorId tensor, int64_t element, const std::stop_token& stop = {});
// One step of plain gradient descent on the run's model.
Result<Snapshot> descend(const DebugRun& run, double rate);

// The float16 weights that reach ±65,504, which is where converters clamp larger ones. A mask's do not count.
std::vector<TensorId> clampedWeights(const Model& model);

// Runs a float32 twin of the model on the same inputs. For each forward step: the largest difference from the twin,
// as a share of the twin's largest magnitude. It is NaN where a value was dropped, or the twin took another way.
Result<std::vector<double>> errorsAgainstFloat32(const DebugRun& run, const std::stop_token& stop = {});

// The ops among `parts` as a model of their own, which holds as constants what `samples` has for their operands.
Result<Snapshot> makeReproducer(const Snapshot& model, const Parts& parts, const CallPath& calls,
                                const Samples& samples);
// The same for the ops that compute the gradients of those.
Result<Snapshot> makeGradientReproducer(const DebugRun& run, const Parts& parts);

} // namespace tensorloom::debug
