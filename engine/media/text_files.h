#pragma once

#include "engine/base/diagnostic.h"

#include <filesystem>

namespace tensorloom {

// From UTF-8, or the encoding that a byte order mark names. The answer lies in `bytes` or in `storage`. Throws Error.
std::string_view asUtf8(std::string_view bytes, std::string& storage);
// The same, with every line ending in \n.
std::string textIn(std::string_view bytes);
Result<std::string> readText(const std::filesystem::path& path);

// With each letter and its accents as one character, where Unicode has one.
std::string composed(std::string_view utf8);
// Equal for words that differ only in case, width or the way that their accents are stored.
std::string foldedWord(std::string_view utf8);

} // namespace tensorloom
