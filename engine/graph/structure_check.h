#pragma once

#include "engine/graph/change_set.h"
#include "engine/graph/model.h"

namespace tensorloom {

// Faults that no single op shows: cycles, names defined twice, unwired outputs, and weights that cannot be read.
// A cycle through a tensor of `cut` does not count.
std::vector<Diagnostic> structureProblems(const Model& model, std::span<const TensorId> cut = {});

// Whether a model without cycles, which had no such fault before the changes, may have one now.
bool mayAddStructureProblems(const Model& model, const ChangeSet& changes);

// Refuses functions that call themselves, and calls that nest or expand past the limits.
Result<void> checkCalls(const Model& model);

} // namespace tensorloom
