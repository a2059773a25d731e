#pragma once

#include "engine/runtime/backend.h"

#include <filesystem>

namespace tensorloom {

struct Trial {
    bool hasFailed = false; // it does not load there, or does not agree
    std::string message;
};

// Runs a file that was exported from `model` in ONNX Runtime, beside the model on our CPU. Inputs that are not `given`
// are random.
Trial tryInOnnxRuntime(const Snapshot& model, const std::filesystem::path& file, Values given = {},
                       const std::stop_token& stop = {});

} // namespace tensorloom
