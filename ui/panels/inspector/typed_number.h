#pragma once

#include "engine/base/diagnostic.h"
#include "ui/widgets/controls.h"

#include <charconv>
#include <optional>

namespace tensorloom::ui {

// Nothing for an empty field. Throws Error for what is no such number.
template <class Number>
std::optional<Number> numberIn(const std::string& typed) {
    const std::string digits = qs(typed).trimmed().toStdString();
    if (digits.empty())
        return std::nullopt;
    Number number{};
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), number);
    if (error != std::errc() || end != digits.data() + digits.size())
        fail("'{}' is not a {}.", digits, std::is_integral_v<Number> ? "whole number" : "number");
    return number;
}

} // namespace tensorloom::ui
