#include "engine/backends/backends.h"

#include "engine/ipu/ipu_backend.h"

namespace tensorloom {

std::span<const BackendEntry> allBackends() {
    static const std::array kBackends{BackendEntry{"cpu", "CPU", &cpuBackend()},
                                      BackendEntry{"ipu", "IPU model", &ipuBackend()}};
    return kBackends;
}

} // namespace tensorloom
