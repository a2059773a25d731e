#pragma once

#include "engine/base/diagnostic.h"
#include "engine/graph/model.h"

#include <span>
#include <unordered_map>

namespace tensorloom {

struct Inlined {
    Snapshot model;
    std::vector<OpId> ops; // those that stand where the calls stood
};

// Puts its function's ops in the place of each call, one level deep. They get back the names and rules that the
// call remembers. A function that loses its last call is removed.
Result<Inlined> inlineCalls(const Snapshot& model, std::span<const OpId> calls);

// A model with every call written out, and the way back.
struct Unfolded {
    struct Origin {
        OpId op;       // in `source`; nothing for a view that stands for an argument or a result
        int call = -1; // the innermost that it lies in
    };

    Snapshot source; // the drawn model, with its functions at its own opset
    Snapshot model;
    std::vector<Origin> calls;                // each before those within it
    std::unordered_map<OpId, Origin> origins; // of the ops that came out of calls

    Origin originOf(OpId op) const { return origins.contains(op) ? origins.at(op) : Origin{op}; }
};

Result<Unfolded> unfold(const Snapshot& model);

// Expands every call, at every depth, and removes all functions.
Result<Snapshot> inlineAll(const Snapshot& model);

// Where a function cannot say the same for all its calls at that opset, the calls are expanded first.
Result<Snapshot> changeOpsetInliningIfNeeded(const Snapshot& model, int64_t opset);

} // namespace tensorloom
