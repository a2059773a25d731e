#pragma once

#include <charconv>
#include <cstdint>
#include <format>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tensorloom {

std::string formatArguments(std::string_view pattern, std::format_args arguments);

// As std::format, whose machinery would otherwise add seconds to every file that calls it.
template <class... Args>
std::string text(std::format_string<const Args&...> pattern, const Args&... arguments) {
    return formatArguments(pattern.get(), std::make_format_args(arguments...));
}

std::string joined(std::span<const std::string> parts, std::string_view separator = ", ");
// Empty parts are kept, but no text has no parts.
std::vector<std::string> splitAt(std::string_view whole, char separator);

// "a, b and c". Past `most` parts, the rest are counted.
std::string listed(std::span<const std::string> parts, std::string_view conjunction = "and", size_t most = 12);

// "1 op", "1,200 ops"; `plural` is for nouns that do not take an s.
std::string counted(int64_t count, std::string_view noun, std::string_view plural = {});

std::string withSeparators(int64_t number); // 9,834
std::string countText(double count);        // 3.5 M
std::string bytesText(int64_t bytes);       // 1.5 MiB
std::string lowerCase(std::string_view ascii);
std::string_view withoutByteOrderMark(std::string_view utf8);

// Nothing unless the text is one number of that type, and no more.
template <class Number>
std::optional<Number> numberFrom(std::string_view digits) {
    Number number{};
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number);
    return error == std::errc{} && end == digits.end() ? std::optional(number) : std::nullopt;
}

} // namespace tensorloom
