#include "engine/backends/backends.h"

namespace tensorloom {

std::span<const BackendEntry> allBackends() {
    static const std::array kBackends{BackendEntry{"cpu", "CPU", &cpuBackend()}};
    return kBackends;
}

} // namespace tensorloom
