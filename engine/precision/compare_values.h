#pragma once

#include "engine/rewrite/diff.h"
#include "engine/runtime/backend.h"

#include <span>

namespace tensorloom {

struct ValueDifference {
    TensorPair tensors;
    std::string mismatch; // why the two cannot be compared, as "f32 2×3 → f32 2×4"; empty where they can
    double largest = 0;   // of the elements' absolute differences; infinite where only one is NaN
    double scale = 0;     // the largest finite magnitude in the first model's value

    bool isWithin(double tolerance) const { return mismatch.empty() && largest <= tolerance * std::max(scale, 1.0); }
};

struct CompareOptions {
    Bindings sizes;
    uint64_t seed = 0;
    std::stop_token stop;
    std::vector<TensorPair> bridges; // the second model is given the first one's values of these
};

// Runs both models on the CPU, on one seeded random input, and compares the pairs' values. `pairs` are some or all
// of a Diff's tensors; the inputs among them get the same values in both models.
Result<std::vector<ValueDifference>> compareValues(const Snapshot& before, const Snapshot& after,
                                                   std::span<const TensorPair> pairs,
                                                   const CompareOptions& options = {});

// Runs the model on the CPU and on `device`, and compares its outputs. Inputs that are not `given` are random.
Result<std::vector<ValueDifference>> compareWithCpu(const Snapshot& model, const Backend& device, Values given,
                                                    const CompareOptions& options = {});

// The pairs of a diff, and then the outputs that share a name although different ops make them.
std::vector<TensorPair> comparableTensors(const Model& before, const Model& after, const Diff& diff);

// What the unchanged ops read from changed or added ones. With these as bridges, only a hidden change makes a
// difference.
std::vector<TensorPair> bridgesOverChanges(const Model& before, const Model& after, const Diff& diff);

} // namespace tensorloom
