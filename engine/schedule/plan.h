#pragma once

#include "engine/graph/ordering.h"
#include "engine/shapes/inference.h"

#include <chrono>
#include <functional>
#include <optional>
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
    int64_t offset = kOutsideArena; // as for a constant, or a view of an input or of weights
    TensorId sharesWith;            // the operand that it is a view of, or overwrites
    int buffer = -1;                // in Plan::buffers; -1 outside the arena
};

// A piece of the arena. It holds one result, then that result's views and the results that overwrite it.
struct Buffer {
    int first = 0;
    int last = 0;
    int64_t bytes = 0;
    int64_t offset = 0;
    TensorId tensor; // the first that it holds
};

struct Unfolded;

// An order of execution, one op a step, with the memory that it takes. A call is the steps of its function's ops. An op
// with bodies is a step that sets its results aside, and then the steps of each body once.
struct Plan {
    Policy policy = Policy::Memory;
    bool sharesBuffers = true;
    std::vector<OpId> order;     // of the main graph
    std::vector<int> firstSteps; // by place in `order`; and last, the number of steps

    // Where there are calls, the steps and all tensors below are those of this model.
    std::shared_ptr<const Unfolded> unfolded;
    std::shared_ptr<const Shapes> unfoldedShapes;

    std::vector<OpId> steps;
    std::vector<Lifetime> lifetimes;    // by first step
    std::vector<Buffer> buffers;        // by first step
    std::vector<TensorId> unknownSizes; // results that no figure here includes
    std::vector<int64_t> liveBytes;     // by step; a shared buffer counts once
    int64_t peakBytes = 0;
    int peakStep = 0;
    int64_t lowerBoundBytes = 0; // no order that obeys the rules has a lower peak
    int64_t arenaBytes = 0;
    int64_t alignment = 1; // of every offset

    bool isOptimal() const { return unknownSizes.empty() && peakBytes == lowerBoundBytes; }
    int64_t unitsOf(const Buffer& buffer) const { return (buffer.bytes + alignment - 1) / alignment; }
    std::vector<Lifetime> liveAt(int step) const;

    const Model& modelOfSteps(const Model& drawn) const;
    int placeOf(int step) const; // in `order`
    // By place in `order`: the most that is live during that op.
    std::vector<int64_t> bytesByPlace() const;
    // The drawn ops that lead to the step: calls and ops with bodies, outermost first, and then its own.
    std::vector<OpId> pathTo(const Model& drawn, int step) const;
    // `order`, and then the ops of those functions and bodies that run in another order than the file's.
    std::vector<OpId> wholeOrder(const Model& drawn) const;
    // Brings the lifetimes and the arena in line with the buffers' offsets.
    void adoptOffsets();
};

class Footprints;

struct PlanOptions {
    Policy policy = Policy::Memory;
    bool sharesBuffers = true; // views and in-place ops, and constants stay with the weights
    std::vector<TensorId> given;
    std::vector<TensorId> wanted; // only the ops that these need are planned; without any, all of the main graph
    std::stop_token stop;         // ends the search, and the best plan so far is returned

    // Without these two the plan takes about linear time. With either, a search for a lower peak and a smaller arena
    // goes on until both are proved or the first limit is reached. Effort counts work, about a second to the unit,
    // so the same effort always gives the same plan.
    double effort = 0;
    std::optional<std::chrono::duration<double>> timeLimit;
    std::function<void(const Plan&)> onBetterPlan; // during the search, on its thread

    // An order to start from, such as that of an earlier plan: the memory policy returns no higher peak, and the
    // others this very order. Ops that it lacks or misplaces run where wires and rules allow. It may name the ops of
    // functions and bodies too.
    std::vector<OpId> startingOrder;
    const Footprints* footprints = nullptr; // for these options and a model that isFlat(), where they are at hand
};

// Whether it has neither functions nor bodies, so that the steps of its plans are the ops of its main graph.
bool isFlat(const Model& model);

// `shapes` should have the symbols bound: a size that is still a formula is unknown. Fails on a cycle.
// checkPlan() has passed whatever is returned.
Result<Plan> planSchedule(const Model& model, const Shapes& shapes, const PlanOptions& options = {});

// Gives the buffers their offsets at once, without a search.
void packQuickly(Plan& plan);

// The plan for a run that follows `shown`: its order, and its offsets too unless other sizes, or other given and wanted
// tensors, have changed the buffers.
Result<Plan> followPlan(const Model& model, const Shapes& shapes, const Plan& shown, PlanOptions options);

} // namespace tensorloom
