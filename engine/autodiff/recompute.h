#pragma once

#include "engine/autodiff/gradients.h"
#include "engine/tensor/dim.h"

#include <stop_token>

namespace tensorloom {

// What recomputing saves and costs, with the ops in the order of the file and in-place sharing on.
struct Recomputation {
    std::vector<OpId> ops; // the forward ops that run twice
    int64_t peakBytesBefore = 0;
    int64_t peakBytes = 0;
    int64_t multiplyAddsBefore = 0;
    int64_t multiplyAdds = 0;
    Snapshot stepBefore; // for whoever shows another order
};

// One sentence on the bytes saved and the work added.
std::string describe(const Recomputation& figures);

struct RecomputeOptions {
    std::optional<int64_t> budgetBytes; // for the peak; where it is out of reach, the peak is made as low as we can
    Bindings sizes;                     // the others are those of previews
    std::stop_token stop;
};

struct Recomputed {
    Snapshot model;
    Recomputation figures; // all empty where there is no mark and no budget
};

// Lets the backward pass of `step` read results that are made again, in place of those of the forward pass: for the
// ops that are marked so, and then for as many more as the budget needs. What a marked op reads is made again too, back
// to tensors that are kept anyway. A random draw is always kept, so its op repeats it in any runtime.
Result<Recomputed> recompute(const Snapshot& step, const RecomputeOptions& options);

Snapshot markRecomputed(const Snapshot& model, std::span<const OpId> ops, std::optional<bool> recomputes);

} // namespace tensorloom
