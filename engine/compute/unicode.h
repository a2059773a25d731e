#pragma once

#include <string>
#include <string_view>

namespace tensorloom {

// A byte that is not valid UTF-8 becomes a code point of its own, which encodeUtf8 turns back into that byte.
std::u32string decodeUtf8(std::string_view bytes);
std::string encodeUtf8(std::u32string_view characters);
// With U+FFFD in the place of each such byte.
std::string validUtf8(std::string_view bytes);

// Beyond ASCII, these need the system to have a UTF-8 locale.
char32_t lowerCaseOf(char32_t character);
char32_t upperCaseOf(char32_t character);

} // namespace tensorloom
