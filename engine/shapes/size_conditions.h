#pragma once

// What a model asks of the sizes of its inputs, and a search for sizes that meet it.

#include "engine/shapes/symbols.h"

namespace tensorloom {

struct SizeCondition {
    enum class Kind { Equal, EqualOrOne, Less };

    Dim left;
    Dim right;
    Kind kind;

    // Not where it depends on a symbol that has no value.
    bool isBrokenBy(const Bindings& values) const;
    bool operator==(const SizeCondition&) const = default;
};

// The equalities that inference found, and for the ops of `limiting`: that positions stay within their tables, that a
// window has room, and that a new shape has as many elements as the old.
std::vector<SizeCondition> conditionsOf(const Model& model, const Shapes& shapes, std::span<const OpId> limiting);

// Mends each broken condition in turn by moving one assumed symbol, where it can without breaking another. It may leave
// some broken: it never moves two symbols at once, and gives up after a few dozen moves.
void meetConditions(std::span<const SizeCondition> conditions, const std::map<std::string, Interval>& ranges,
                    PreviewSizes& sizes);

} // namespace tensorloom
