#pragma once

#include "engine/graph/model.h"

#include <stop_token>

namespace tensorloom {

// Removes the ops, weights and functions that no output depends on. Keeps the inputs.
Snapshot removeUnused(const Snapshot& model);

// Folds constants and shape arithmetic, merges BatchNormalization into Conv, and removes identities, duplicates
// and what is unused. Inputs and outputs keep their names and types. Refuses a model that has errors.
Result<Snapshot> simplify(const Snapshot& model, std::stop_token stop = {});

} // namespace tensorloom
