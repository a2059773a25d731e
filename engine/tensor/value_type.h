#pragma once

#include "engine/tensor/dim.h"
#include "engine/tensor/value.h"

#include <optional>
#include <span>
#include <vector>

namespace tensorloom {

using Dims = std::vector<Dim>;

Dims toDims(std::span<const int64_t> shape);
std::optional<Shape> toShape(std::span<const Dim> dims); // where all are numbers
Dim product(std::span<const Dim> dims);
std::string dimsText(std::span<const Dim> dims); // batch×3×((height + 1) // 2), or "scalar"

// The type of a wire. For a sequence, `element` and `dims` describe its items.
struct ValueType {
    enum class Kind { Tensor, Sequence, Map, SequenceOfMaps, Other };

    ElementType element = ElementType::Undefined;
    std::optional<Dims> dims; // nothing where the rank is unknown
    Kind kind = Kind::Tensor;
    bool isOptional = false;
    ElementType key = ElementType::Undefined; // of maps

    static ValueType of(const Value& value);

    bool isKnown() const { return element != ElementType::Undefined; }
    bool isTensor() const { return kind == Kind::Tensor && !isOptional; }
    std::optional<Shape> shape() const { return dims ? toShape(*dims) : std::nullopt; }

    // The memory that it takes in a run; unknown for strings and for all but tensors.
    Dim bytes() const;

    std::string text() const; // "f32 batch×3", "sequence of f32 3×?"

    bool operator==(const ValueType&) const = default;
};

// What holds for a value that has one type or the other.
ValueType either(const ValueType& a, const ValueType& b);

} // namespace tensorloom
