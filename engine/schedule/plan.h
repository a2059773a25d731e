#pragma once

#include "engine/shapes/inference.h"

#include <stop_token>
#include <vector>

namespace tensorloom {

// A result is live from its producer's step through its last reader's, or to the end where it is wanted.
// Inputs and weights are not planned.
struct Lifetime {
    static constexpr int64_t kOutsideArena = -1;

    TensorId tensor;
    int first = 0;
    int last = 0;
    int64_t bytes = 0;
    int64_t offset = kOutsideArena; // as for a view of an input or of weights
    TensorId sharesWith;            // the operand that it is a view of, or overwrites
};

// An order of execution, one op a step, with the memory that it takes.
struct Plan {
    std::vector<OpId> order;
    std::vector<Lifetime> lifetimes;    // by first step
    std::vector<TensorId> unknownSizes; // results that no figure here includes
    std::vector<int64_t> liveBytes;     // by step; a shared buffer counts once
    int64_t peakBytes = 0;
    int peakStep = 0;
    int64_t lowerBoundBytes = 0; // no order has a lower peak
    int64_t arenaBytes = 0;

    bool isOptimal() const { return unknownSizes.empty() && peakBytes == lowerBoundBytes; }
    std::vector<Lifetime> liveAt(int step) const;
};

enum class Policy {
    Memory,   // the lowest peak that we can find
    Creation, // of the ready ops, the earliest created
};

struct PlanOptions {
    Policy policy = Policy::Memory;
    bool sharesBuffers = true; // views and in-place ops
    std::vector<TensorId> given;
    std::vector<TensorId> wanted; // only the ops that these need are planned; without any, all of the main graph
    std::stop_token stop;
};

// `shapes` should have the symbols bound: a size that is still a formula is unknown. Fails on a cycle.
Result<Plan> planSchedule(const Model& model, const Shapes& shapes, const PlanOptions& options = {});

} // namespace tensorloom
