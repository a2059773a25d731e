#pragma once

#include "engine/targets/ipu/program.h"

namespace tensorloom::ipu {

// Gives each task its IPU and its stage, and sorts the tasks by stage. Gradients run where their forward ops do, and
// updates where their gradients arrive. Throws Error for an op that is placed on an IPU which does not exist.
// Forward ops that are among `earlier` stay where they were then.
void shard(DeviceProgram& program, std::span<const Task> earlier = {});

} // namespace tensorloom::ipu
