#pragma once

#include "engine/targets/ipu/program.h"
#include "engine/targets/ipu/report.h"

namespace tensorloom::ipu {

struct Lowered {
    // Its steps, supersteps, allocations, crossings, outlining and stashes. Ops and tensors are the program's.
    Report report;
    int64_t hiddenHostCycles = 0; // of one slice: prefetching that goes on beside compute
};

// Maps each tensor to tiles, and turns each task into supersteps.
Lowered lower(const DeviceProgram& program);

} // namespace tensorloom::ipu
