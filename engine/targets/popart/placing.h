#pragma once

#include "engine/graph/ipu_settings.h"
#include "engine/tensor/dim.h"

#include <stop_token>

namespace tensorloom::popart {

struct Placed {
    Snapshot model;
    int stages = 1; // of the forward pass, where it is pipelined
    int phases = 1;
};

// Turns the ops' marks into the attributes that PopART reads. It wants an IPU, a stage or a phase on all ops or on
// none, so an op without one follows its neighbours. Throws Error for a placement that PopART would refuse.
Placed withPlacementAttributes(const Snapshot& model, const IpuSettings& settings);

// Gives each op that does work the IPU and the stage or phase that the IPU report has for it. `model` has no calls.
Snapshot placedAsReported(const Snapshot& model, const Bindings& sizes, const std::stop_token& stop);

} // namespace tensorloom::popart
