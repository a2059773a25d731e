#include "engine/backends/backends.h"

#include "engine/ipu/ipu_backend.h"

namespace tensorloom {

std::span<const BackendEntry> allBackends() {
    static const std::array kBackends{BackendEntry{"cpu", "CPU", &cpuBackend()},
                                      BackendEntry{"cpu-bfloat16", "CPU, bfloat16", &bfloat16Backend()},
                                      BackendEntry{"ipu", "IPU model", &ipuBackend()}};
    return kBackends;
}

} // namespace tensorloom
