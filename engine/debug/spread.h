#pragma once

#include "engine/tensor/value.h"

#include <functional>
#include <limits>
#include <optional>

namespace tensorloom::debug {

// The range of a value's finite elements, and a count of the others.
struct Spread {
    double low = std::numeric_limits<double>::infinity();
    double high = -std::numeric_limits<double>::infinity();
    int64_t nans = 0;
    int64_t plusInfinities = 0;
    int64_t minusInfinities = 0;
    int64_t firstNonFinite = -1; // in row-major order

    bool hasRange() const { return low <= high; }
    bool isFinite() const { return firstNonFinite < 0; }
    // Infinite where any element is not finite.
    double magnitude() const;
    // Whether it holds a NaN, or an infinity of some sign, where `other` has none.
    bool isWorseThan(const Spread& other) const;
    void add(const Spread& other);
    std::string faultsText() const; // "1 NaN and 2 infinities"
};

// Over all the items of a sequence. Text has none.
Spread spreadOf(const Value& value);

bool holdsNumbers(const Array& array);
// Hands over the elements in runs, converted, each with the index of its first.
void forEachRun(const Array& array, const std::function<void(int64_t first, std::span<const double>)>& use);
double numberAt(const Array& array, int64_t index);

// Four significant digits, as values are written on wires and in formulas.
std::string numberText(double number);
std::string elementText(const Array& array, int64_t index);
// "0.5", "[1, 2]" or "[[1, 2], [3, 4]]"; nothing for a value of more than a few elements.
std::optional<std::string> briefText(const Value& value);
// "[0, 2]", or no text in a scalar.
std::string indexText(const Shape& shape, int64_t index);

} // namespace tensorloom::debug
