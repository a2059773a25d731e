#pragma once

#include "engine/targets/ipu/program.h"
#include "engine/targets/ipu/report.h"

namespace tensorloom::ipu {

// Lowers the program, and adds up each tile's memory and the cycles of a run. Ops and tensors are the program's own,
// and what concerns the drawn model and its sizes is left open. Throws Error once stopped.
Report accountFor(const DeviceProgram& program);

} // namespace tensorloom::ipu
