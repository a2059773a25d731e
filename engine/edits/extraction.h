#pragma once

#include "engine/edits/parts.h"
#include "engine/graph/calls.h"

namespace tensorloom {

// The ops among `parts` as a model of their own: what they read becomes its inputs, and what others read from
// them its outputs. Ops of a function get the types and weights that `calls` give them.
Result<Snapshot> extractParts(const Snapshot& model, const Parts& parts, const CallPath& calls = {});

} // namespace tensorloom
