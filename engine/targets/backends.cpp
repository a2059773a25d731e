#include "engine/targets/backends.h"

#include "engine/targets/cpu/cpu_backend.h"
#include "engine/targets/ipu/ipu_backend.h"
#include "engine/targets/onnxruntime/onnxruntime_backend.h"
#include "engine/targets/popart/popart_backend.h"

namespace tensorloom {

std::span<const BackendEntry> allBackends() {
    static const std::array kBackends{BackendEntry{"cpu", "CPU", &cpuBackend()},
                                      BackendEntry{"cpu-bfloat16", "CPU, bfloat16", &bfloat16Backend()},
                                      BackendEntry{"onnxruntime", "ONNX Runtime", &onnxRuntimeBackend()},
                                      BackendEntry{"ipu", "IPU model", &ipuBackend()},
                                      BackendEntry{"popart", "PopART", &popartBackend(), canImportPopart}};
    return kBackends;
}

} // namespace tensorloom
