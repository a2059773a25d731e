#pragma once

#include "engine/edits/parts.h"

namespace tensorloom {

// Removes ops with the weights that only they read, inputs, outputs and wires. Readers are left unwired, and an
// output whose op goes stays, waiting for a new wire.
Result<Snapshot> removeParts(const Snapshot& model, const Parts& parts);

// As removeParts, but what read an op's first result now reads that op's main operand.
Result<Snapshot> removeAndReconnect(const Snapshot& model, const Parts& parts);

} // namespace tensorloom
