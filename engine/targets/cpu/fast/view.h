#pragma once

#include "engine/tensor/array.h"

#include <optional>

namespace tensorloom::cpu {

// Where a tensor's elements lie. Offset and strides count elements.
struct View {
    int buffer = -1;
    ElementType element = ElementType::Float32;
    Shape shape;
    Shape strides;
    int64_t offset = 0;

    explicit operator bool() const { return buffer >= 0; }
    auto operator<=>(const View&) const = default;
    int64_t rank() const { return std::ssize(shape); }
    int64_t size() const { return elementCount(shape); }
    // What it covers, with a broadcast element counted once.
    int64_t bytes() const;

    // An order lists the axes from the slowest to the fastest.
    Shape order() const;
    bool isDenseIn(const Shape& order) const;

    View permuted(const Shape& axes) const;
    View broadcastTo(const Shape& target) const;
    View sliced(int64_t axis, int64_t first, int64_t count, int64_t step = 1) const;
    // Nothing where strides cannot express it.
    std::optional<View> reshaped(const Shape& target) const;
};

Shape rowMajorOrder(int64_t rank);
Shape channelsLastOrder(int64_t rank);
Shape stridesIn(const Shape& order, const Shape& shape);

} // namespace tensorloom::cpu
