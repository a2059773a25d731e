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

} // namespace tensorloom
