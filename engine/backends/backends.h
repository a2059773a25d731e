#pragma once

#include "engine/runtime/backend.h"

#include <span>
#include <string_view>

namespace tensorloom {

struct BackendEntry {
    std::string_view name;  // as typed after --backend
    std::string_view label; // as shown in the editor
    const Backend* backend;
    // Null for a device that is always there. It may take seconds.
    bool (*isPresent)(const std::stop_token&) = nullptr;
};

std::span<const BackendEntry> allBackends();
// The fast path, which fuses ops. A run that has an observer or measures memory goes op by op.
const Backend& cpuBackend();
// The same, with the factors of matrix products and convolutions rounded to bfloat16.
const Backend& bfloat16Backend();
// One drawn op at a time, in the plan's order and at its offsets.
const Backend& opByOpBackend();

} // namespace tensorloom
