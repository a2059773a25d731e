#pragma once

#include "engine/ops/op_view.h"
#include "engine/tensor/value.h"

#include <optional>
#include <span>

namespace tensorloom {

// Sees each of the model's own ops as it runs, those inside calls and bodies too, on the thread that runs. Arrays
// that lie in a plan's arena are overwritten later, so an observer of such a run copies what it keeps.
// Throwing Error ends the run.
class RunObserver {
public:
    virtual ~RunObserver() = default;

    // Results that are returned here stand for the op's own, and it does not run. `seed` is that of a random op.
    virtual std::optional<std::vector<Value>> starting(const ResolvedOp&, std::span<const Value> /*operands*/,
                                                       uint64_t /*seed*/) {
        return std::nullopt;
    }
    // Around each call, branch and iteration of the op that started last.
    virtual void entered(GraphId, std::span<const Value> /*inputs*/) {}
    virtual void left() {}
    virtual void finished(const ResolvedOp&, std::span<const Value> results) = 0;
};

} // namespace tensorloom
