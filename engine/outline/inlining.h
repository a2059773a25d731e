#pragma once

#include "engine/base/diagnostic.h"
#include "engine/graph/model.h"

#include <span>

namespace tensorloom {

struct Inlined {
    Snapshot model;
    std::vector<OpId> ops; // those that stand where the calls stood
};

// Puts its function's ops in the place of each call, one level deep. They get back the names and rules that the
// call remembers. A function that loses its last call is removed.
Result<Inlined> inlineCalls(const Snapshot& model, std::span<const OpId> calls);

// Expands every call, at every depth, and removes all functions.
Result<Snapshot> inlineAll(const Snapshot& model);

// Where a function cannot say the same for all its calls at that opset, the calls are expanded first.
Result<Snapshot> changeOpsetInliningIfNeeded(const Snapshot& model, int64_t opset);

} // namespace tensorloom
