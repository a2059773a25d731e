#pragma once

#include "engine/targets/ipu/program.h"

namespace tensorloom::ipu {

// The sharded program's model, with the recompute marks that its settings ask for on the forward ops that have none.
// The very same snapshot where they ask for none.
Snapshot markCheckpoints(const DeviceProgram& program);

} // namespace tensorloom::ipu
