#pragma once

#include "engine/graph/model.h"

namespace tensorloom {

// One kernel's turn in a run.
struct ProfileStep {
    std::string kernel;
    std::vector<OpId> ops; // those that it came from, in their order; several where they were fused
    OpId mainOp;           // the one that names it
    double start = 0;      // in seconds from the start of the run
    double seconds = 0;
    int64_t multiplyAdds = 0; // as the ops define them, whatever the kernel saves
    int64_t bytes = 0;        // read and written
    std::string reason;       // why it is run by the op's own, slower kernel, if it is

    double gigaflops() const { return seconds > 0 ? 2e-9 * static_cast<double>(multiplyAdds) / seconds : 0; }
};

// An op that is in no step took no time: it became strides, or was computed once from constants.
struct Profile {
    std::vector<ProfileStep> steps;
    int threads = 0;
    int64_t packedBytes = 0; // of weights that had to be packed for these sizes, as no other run held them
    std::string reason;      // why the run went op by op, and has no steps

    double seconds() const { return steps.empty() ? 0 : steps.back().start + steps.back().seconds; }
    double shareOf(const ProfileStep& step) const { return seconds() > 0 ? step.seconds / seconds() : 0; }
};

} // namespace tensorloom
