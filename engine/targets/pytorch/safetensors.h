#pragma once

#include "engine/tensor/array.h"

#include <filesystem>
#include <vector>

namespace tensorloom::pytorch {

// Throws Error.
void writeSafetensors(const std::filesystem::path& path, const std::vector<std::pair<std::string, Array>>& arrays);

} // namespace tensorloom::pytorch
