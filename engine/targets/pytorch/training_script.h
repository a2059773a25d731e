#pragma once

#include "engine/training/data_set.h"

namespace tensorloom::pytorch {

// train.py with the model's settings, and its examples as they reach the model, in the order of the first epoch.
// `frozen` are keys of the module's state. Throws Error.
void writeTrainingScript(const Snapshot& model, const DataOptions& data, std::span<const std::string> frozen,
                         const std::filesystem::path& folder);

} // namespace tensorloom::pytorch
