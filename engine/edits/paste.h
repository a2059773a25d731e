#pragma once

#include "engine/edits/parts.h"
#include "engine/rewrite/merge.h"

namespace tensorloom {

enum class PastedInputs { Unwired, JoinedByName };

// Adds the ops and weights of `copied`'s main graph to `graph`, under names that are free. Its inputs and outputs
// are not added: what read an input is left unwired, or reads the graph's tensor of that name.
Result<Made> paste(const Snapshot& model, GraphId graph, const Snapshot& copied, PastedInputs inputs);

} // namespace tensorloom
