#include "engine/graph/typed_text.h"

#include "engine/base/limits.h"

#include <charconv>
#include <ranges>

namespace tensorloom {
namespace {

std::string_view trimmed(std::string_view typed) {
    const size_t first = typed.find_first_not_of(" \t");
    return first == std::string_view::npos ? "" : typed.substr(first, typed.find_last_not_of(" \t") - first + 1);
}

// Whether the first character is a bracket that only the last one closes.
bool isBracketed(std::string_view typed) {
    if (!typed.starts_with('['))
        return false;
    int depth = 0;
    for (size_t i = 0; i < typed.size(); ++i) {
        depth += (typed[i] == '[') - (typed[i] == ']');
        if (depth == 0)
            return i + 1 == typed.size();
    }
    return false;
}

// Splits at the commas and × that lie outside inner brackets.
std::vector<std::string> itemsOf(std::string_view typed) {
    constexpr std::string_view kTimes = "×";
    typed = trimmed(typed);
    if (isBracketed(typed))
        typed = trimmed(typed.substr(1, typed.size() - 2));
    std::vector<std::string> items;
    int depth = 0;
    size_t start = 0;
    for (size_t i = 0; i < typed.size(); ++i) {
        depth += (typed[i] == '[' || typed[i] == '(') - (typed[i] == ']' || typed[i] == ')');
        const size_t separator = typed[i] == ',' ? 1 : typed.substr(i).starts_with(kTimes) ? kTimes.size() : 0;
        if (depth == 0 && separator > 0) {
            items.emplace_back(trimmed(typed.substr(start, i - start)));
            start = i + separator;
        }
    }
    if (start < typed.size())
        items.emplace_back(trimmed(typed.substr(start)));
    return items;
}

// As itemsOf, but also takes "3x3" and "3 3".
std::vector<std::string> sizesOf(std::string_view typed) {
    std::string plain(trimmed(typed));
    if (plain.find_first_not_of("0123456789x ") != std::string::npos || plain.starts_with('x'))
        return itemsOf(typed);
    std::ranges::replace_if(plain, [](char c) { return c == 'x' || c == ' '; }, ',');
    std::vector<std::string> items = itemsOf(plain);
    std::erase(items, "");
    return items;
}

template <class Number>
Number readNumber(std::string_view typed, std::string_view expected) {
    typed = trimmed(typed);
    Number number{};
    const char* const last = std::to_address(typed.end());
    const auto [end, error] = std::from_chars(std::to_address(typed.begin()), last, number);
    if (error != std::errc{} || end != last)
        fail("'{}' is not {}.", typed, expected);
    return number;
}

float readFloat(std::string_view typed) {
    return readNumber<float>(typed, "a number");
}

template <class Read>
auto readEach(const std::vector<std::string>& items, Read read) {
    std::vector<decltype(read(items[0]))> values;
    std::ranges::transform(items, std::back_inserter(values), read);
    return values;
}

int64_t readElement(std::string_view typed, ElementType type) {
    if (type == ElementType::Bool) {
        if (typed != "true" && typed != "false" && typed != "0" && typed != "1")
            fail("'{}' is neither true nor false.", typed);
        return typed == "true" || typed == "1";
    }
    const int64_t number = readInteger(typed);
    if (const IntegerRange range = rangeOf(type); number < range.lowest || number > range.highest)
        fail("{} does not fit in {}.", number, nameOf(type));
    return number;
}

void checkRank(size_t rank) {
    if (rank > limits::kAxes)
        fail("A tensor can have at most {} axes.", limits::kAxes);
}

} // namespace

int64_t readInteger(std::string_view typed) {
    return readNumber<int64_t>(typed, "a whole number");
}

double readDouble(std::string_view typed) {
    return readNumber<double>(typed, "a number");
}

Dims readDims(std::string_view typed) {
    const std::vector<std::string> items = sizesOf(typed);
    checkRank(items.size());
    return readEach(items, [](const std::string& item) {
        const std::optional<Dim> dim = item == "?" ? Dim() : parseDim(item);
        if (!dim || dim->number().value_or(0) < 0)
            fail("'{}' is not a size. Type a number, a name such as batch, or ?.", item);
        return *dim;
    });
}

Shape readShape(std::string_view typed) {
    const std::optional<Shape> shape = toShape(readDims(typed));
    if (!shape)
        fail("The shape of weights must be all numbers, and '{}' is not.", typed);
    return *shape;
}

Array readArray(std::string_view typed, ElementType type) {
    std::vector<std::string> items{std::string(trimmed(typed))};
    if (!isBracketed(items[0]) && itemsOf(typed).size() > 1)
        items[0] = "[" + items[0] + "]";
    Shape shape;
    while (!items.empty() && isBracketed(items[0])) {
        checkRank(shape.size() + 1);
        shape.push_back(std::ssize(itemsOf(items[0])));
        std::vector<std::string> inner;
        for (const std::string& item : items) {
            const std::vector<std::string> row = itemsOf(item);
            if (!isBracketed(item) || row.size() != shape.back())
                fail("Every row must have {}, and '{}' does not.", counted(shape.back(), "item"), item);
            inner.insert(inner.end(), row.begin(), row.end());
        }
        items = std::move(inner);
    }
    if (type == ElementType::String)
        return Array::of(shape, items);
    if (isInteger(type) || type == ElementType::Bool)
        return Array::of(shape, readEach(items, [&](const std::string& item) { return readElement(item, type); }))
            .as(type);
    return Array::of(shape, readEach(items, readDouble)).as(type);
}

AttributeValue readAttribute(std::string_view typed, AttributeKind kind) {
    switch (kind) {
    case AttributeKind::Int: return readInteger(typed);
    case AttributeKind::Float: return readFloat(typed);
    case AttributeKind::String: return std::string(typed);
    case AttributeKind::Ints: return readEach(sizesOf(typed), readInteger);
    case AttributeKind::Floats: return readEach(itemsOf(typed), readFloat);
    case AttributeKind::Strings: return itemsOf(typed);
    case AttributeKind::Tensor: return store(readArray(typed, ElementType::Float32));
    default: fail("This attribute is {}, which cannot be typed.", describe(kind));
    }
}

bool isTypable(const Stored& data) {
    constexpr int64_t kMostElements = 32;
    return data && data->size() <= kMostElements && data->load();
}

std::string typedText(std::span<const Dim> dims) {
    std::vector<std::string> items;
    for (const Dim& dim : dims)
        items.push_back(dim.text());
    return joined(items);
}

std::string typedText(const Array& array) {
    if (array.size() == 0)
        return "[]";
    std::vector<std::string> items;
    for (int64_t i = 0; i < array.size(); ++i)
        items.push_back(array.elementText(i));
    for (const int64_t size : array.shape() | std::views::reverse) {
        std::vector<std::string> rows;
        for (size_t first = 0; first < items.size(); first += size)
            rows.push_back("[" + joined(std::span(items).subspan(first, size)) + "]");
        items = std::move(rows);
    }
    return items[0];
}

} // namespace tensorloom
