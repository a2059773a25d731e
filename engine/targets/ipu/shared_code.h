#pragma once

// Which tasks share their code: the calls of the model's functions or, where the settings outline, all repeated runs.

#include "engine/targets/ipu/program.h"

namespace tensorloom::ipu {

struct SharedCode {
    struct Call {
        std::vector<int> tasks; // ascending
        bool isStored = false;  // else it lies inside a call whose code is another's
    };

    int blocks = 0;
    std::vector<Call> calls;
    std::vector<bool> isStored; // by task
};

SharedCode findSharedCode(const DeviceProgram& program);

} // namespace tensorloom::ipu
