#pragma once

#include "engine/targets/ipu/program.h"

namespace tensorloom::ipu {

// Adds the copies between IPUs, the transfers to and from the host and streaming memory, and the steps by which
// gradients reach the update. The tasks have their IPUs and stages.
void insertTransfers(DeviceProgram& program);

} // namespace tensorloom::ipu
