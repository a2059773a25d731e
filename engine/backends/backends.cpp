#include "engine/backends/backends.h"

#include "engine/backends/popart/popart_backend.h"
#include "engine/ipu/ipu_backend.h"

namespace tensorloom {

std::span<const BackendEntry> allBackends() {
    static const std::array kBackends{BackendEntry{"cpu", "CPU", &cpuBackend()},
                                      BackendEntry{"cpu-bfloat16", "CPU, bfloat16", &bfloat16Backend()},
                                      BackendEntry{"ipu", "IPU model", &ipuBackend()},
                                      BackendEntry{"popart", "PopART", &popartBackend(), canImportPopart}};
    return kBackends;
}

} // namespace tensorloom
