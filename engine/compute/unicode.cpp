#include "engine/compute/unicode.h"

#include <algorithm>
#include <array>
#include <bit>
#include <limits>
#include <locale>

namespace tensorloom {
namespace {

// Stray bytes borrow the surrogates, which no valid text holds.
constexpr char32_t kStrayBytes = 0xDC00;
constexpr std::array<char32_t, 5> kFirstOfLength{0, 0, 0x80, 0x800, 0x10000};

bool isSurrogate(char32_t character) {
    return character >= 0xD800 && character < 0xE000;
}

const std::ctype<wchar_t>& characterTable() {
    static const std::locale kLocale = [] {
        for (const char* name : {"C.UTF-8", "en_US.UTF-8"}) {
            try {
                return std::locale(name);
            } catch (const std::runtime_error&) {
                continue;
            }
        }
        return std::locale::classic();
    }();
    return std::use_facet<std::ctype<wchar_t>>(kLocale);
}

bool fitsWideChar(char32_t character) {
    return character <= static_cast<char32_t>(std::numeric_limits<wchar_t>::max());
}

} // namespace

std::u32string decodeUtf8(std::string_view bytes) {
    std::u32string characters;
    while (!bytes.empty()) {
        const auto lead = static_cast<unsigned char>(bytes.front());
        const size_t length = std::countl_one(lead);
        bool isValid = length >= 2 && length <= 4 && length <= bytes.size();
        char32_t character = lead & (0x7FU >> length);
        for (size_t next = 1; isValid && next < length; ++next) {
            isValid = (bytes[next] & 0xC0) == 0x80;
            character = character << 6 | (bytes[next] & 0x3F);
        }
        isValid = isValid && character >= kFirstOfLength[length] && !isSurrogate(character);
        characters.push_back(isValid || length == 0 ? character : kStrayBytes + lead);
        bytes.remove_prefix(isValid ? length : 1);
    }
    return characters;
}

std::string encodeUtf8(std::u32string_view characters) {
    std::string bytes;
    for (const char32_t character : characters) {
        if (character < 0x80 || isSurrogate(character)) {
            bytes.push_back(static_cast<char>(character & 0xFF));
            continue;
        }
        const int length = character < kFirstOfLength[3] ? 2 : character < kFirstOfLength[4] ? 3 : 4;
        bytes.push_back(static_cast<char>(0xFF00U >> length | character >> 6 * (length - 1)));
        for (int rest = length - 2; rest >= 0; --rest)
            bytes.push_back(static_cast<char>(0x80 | (character >> 6 * rest & 0x3F)));
    }
    return bytes;
}

std::string validUtf8(std::string_view bytes) {
    std::u32string characters = decodeUtf8(bytes);
    std::ranges::replace_if(characters, isSurrogate, U'\uFFFD');
    return encodeUtf8(characters);
}

char32_t lowerCaseOf(char32_t character) {
    return fitsWideChar(character) ? static_cast<char32_t>(characterTable().tolower(static_cast<wchar_t>(character)))
                                   : character;
}

char32_t upperCaseOf(char32_t character) {
    return fitsWideChar(character) ? static_cast<char32_t>(characterTable().toupper(static_cast<wchar_t>(character)))
                                   : character;
}

} // namespace tensorloom
