#pragma once

#include "engine/tensor/array.h"

namespace tensorloom {

// Steps through all indices of a shape in row-major order:
//
//     for (Odometer at(shape); at; ++at) use(at[0], at.flat());
class Odometer {
public:
    explicit Odometer(Shape shape)
        : m_shape(std::move(shape)), m_index(m_shape.size()), m_count(elementCount(m_shape)) {}

    explicit operator bool() const { return m_flat < m_count; }
    int64_t operator[](size_t axis) const { return m_index[axis]; }
    const Shape& index() const { return m_index; }
    int64_t flat() const { return m_flat; }

    int64_t offset(std::span<const int64_t> strides) const {
        int64_t total = 0;
        for (size_t axis = 0; axis < m_index.size(); ++axis)
            total += m_index[axis] * strides[axis];
        return total;
    }

    Odometer& operator++() {
        ++m_flat;
        for (size_t axis = m_shape.size(); axis-- > 0;) {
            if (++m_index[axis] < m_shape[axis])
                break;
            m_index[axis] = 0;
        }
        return *this;
    }

    void seek(int64_t flat) {
        m_flat = flat;
        for (size_t axis = m_shape.size(); axis-- > 0 && m_count > 0; flat /= m_shape[axis])
            m_index[axis] = flat % m_shape[axis];
    }

private:
    Shape m_shape;
    Shape m_index;
    int64_t m_count;
    int64_t m_flat = 0;
};

// Strides that read an array of shape `from` as if it were broadcast to `to`.
Shape broadcastStrides(std::span<const int64_t> from, std::span<const int64_t> to);

// Drops axes of size 1 and merges neighbours that every list of strides steps through evenly. One axis remains
// at least.
void mergeAxes(Shape& shape, std::span<Shape> strides);

// Fills `target`, seen as having `shape`, with `source[first + index · strides]`. Any element type.
void copyStrided(Array& target, Shape shape, const Array& source, int64_t first, Shape strides);

Array transposed(const Array& source, std::span<const int64_t> permutation);
Array broadcastTo(const Array& source, const Shape& shape);

} // namespace tensorloom
