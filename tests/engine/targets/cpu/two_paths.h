#pragma once

#include "engine/runtime/session.h"

#include <set>

namespace tensorloom::test {

// The first wanted tensor in which the fast path differs from the op-by-op path, on the second of two runs. The names
// of its kernels are added to `kernels`.
std::string disagreement(const Snapshot& model, const RunRequest& request, int threads, std::set<std::string>& kernels);

// With random weights for every input but the first. Bytes are at most `reach` from the middle of their range.
std::string disagreementWithWeights(const std::string& graph, std::set<std::string>& kernels,
                                    int64_t opset = kNewDocumentOpset, int reach = 127);
Snapshot withRandomWeights(const Snapshot& open, int reach = 127);

} // namespace tensorloom::test
