#pragma once

#include "engine/targets/ipu/report.h"

#include <functional>

namespace tensorloom::ipu {

struct Candidate {
    IpuSettings settings;
    Verdict verdict;
};

struct Fit {
    std::vector<Candidate> tried;      // on the given number of IPUs
    std::optional<Candidate> onFewest; // IPUs, where those are not the given number
    bool isComplete = false;           // the search has come to its end

    // The fastest that fits, or else the one that comes closest. Null before the first.
    const Candidate* best() const;
    // Those that fit and that no other beats in both speed and room, the fastest first. The fastest that is not
    // marginal is among them.
    std::vector<Candidate> front(size_t most) const;
};

// Searches the settings that leave the chip, the number of IPUs, the mode and the stored types as they are. Once
// stopped, it returns what it has. Fails where the model has no report with any of them.
Result<Fit> findFit(const Snapshot& model, const ReportOptions& options,
                    const std::function<void(const Fit&)>& onProgress = {});

// "2 replicas, pipelined in 8 micro-batches, recomputation"
std::string describeChoices(const IpuSettings& settings);

} // namespace tensorloom::ipu
