#include "engine/base/text.h"

#include <array>
#include <cmath>
#include <ranges>

namespace tensorloom {
namespace {

// Three significant digits at most, without trailing zeros.
std::string scaled(double value, double step, std::span<const std::string_view> units) {
    size_t unit = 0;
    while (std::abs(value) >= step - 0.5 && unit + 1 < units.size()) {
        value /= step;
        ++unit;
    }
    const std::string number = std::abs(value) >= 99.95 ? text("{:.0f}", value) : text("{:.3g}", value);
    return units[unit].empty() ? number : text("{} {}", number, units[unit]);
}

} // namespace

std::string formatArguments(std::string_view pattern, std::format_args arguments) {
    return std::vformat(pattern, arguments);
}

std::string joined(std::span<const std::string> parts, std::string_view separator) {
    std::string result;
    for (size_t i = 0; i < parts.size(); ++i) {
        if (i > 0)
            result += separator;
        result += parts[i];
    }
    return result;
}

std::vector<std::string> splitAt(std::string_view whole, char separator) {
    return whole | std::views::split(separator) | std::ranges::to<std::vector<std::string>>();
}

std::string listed(std::span<const std::string> parts, std::string_view conjunction, size_t most) {
    if (parts.size() <= 1)
        return joined(parts);
    if (parts.size() > most)
        return text("{} {} {} more", joined(parts.first(most)), conjunction, parts.size() - most);
    return text("{} {} {}", joined(parts.first(parts.size() - 1)), conjunction, parts.back());
}

std::string counted(int64_t count, std::string_view noun, std::string_view plural) {
    if (count == 1)
        return text("1 {}", noun);
    return plural.empty() ? text("{} {}s", withSeparators(count), noun) : text("{} {}", withSeparators(count), plural);
}

std::string withSeparators(int64_t number) {
    std::string digits = std::to_string(number);
    const int firstDigit = number < 0 ? 1 : 0;
    for (int at = static_cast<int>(digits.size()) - 3; at > firstDigit; at -= 3)
        digits.insert(at, ",");
    return digits;
}

std::string countText(double count) {
    static constexpr std::array<std::string_view, 6> kUnits{"", "k", "M", "G", "T", "P"};
    return scaled(count, 1000, kUnits);
}

std::string bytesText(int64_t bytes) {
    static constexpr std::array<std::string_view, 7> kUnits{"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    return scaled(static_cast<double>(bytes), 1024, kUnits);
}

std::string lowerCase(std::string_view ascii) {
    std::string result(ascii);
    for (char& letter : result)
        if (letter >= 'A' && letter <= 'Z')
            letter += 'a' - 'A';
    return result;
}

std::string_view withoutByteOrderMark(std::string_view utf8) {
    constexpr std::string_view kMark = "\xef\xbb\xbf";
    return utf8.substr(utf8.starts_with(kMark) ? kMark.size() : 0);
}

} // namespace tensorloom
