#pragma once

#include "engine/base/diagnostic.h"

#include <filesystem>

namespace tensorloom {

// From UTF-8, or the encoding that a byte order mark names. The answer lies in `bytes` or in `storage`. Throws Error.
std::string_view asUtf8(std::string_view bytes, std::string& storage);
// The same, with every line ending in \n.
Result<std::string> readText(const std::filesystem::path& path);

} // namespace tensorloom
