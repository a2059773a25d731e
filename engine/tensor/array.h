#pragma once

#include "engine/tensor/element_type.h"

#include <algorithm>
#include <cassert>
#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace tensorloom {

using Shape = std::vector<int64_t>;

// Throws Error for a negative size or a product that overflows.
int64_t elementCount(std::span<const int64_t> shape);
Shape rowMajorStrides(std::span<const int64_t> shape);
std::string shapeText(std::span<const int64_t> shape); // 2×3, or "scalar"

// Dense, row-major data. Copies share their elements; only the maker of an array writes to it.
class Array {
public:
    Array() = default;
    // Numbers start undefined. Throws Error where the machine's memory cannot hold the array.
    Array(ElementType type, Shape shape);
    // Over memory that `owner` keeps alive.
    Array(ElementType type, Shape shape, std::shared_ptr<const void> owner, const void* data);

    static Array zeros(ElementType type, Shape shape);

    template <class T>
    static Array of(Shape shape, const std::vector<T>& values) {
        Array array(elementTypeOf<T>(), std::move(shape));
        assert(array.size() == static_cast<int64_t>(values.size()));
        std::copy(values.begin(), values.end(), array.writable<T>().begin());
        return array;
    }
    template <class T>
    static Array list(const std::vector<T>& values) {
        return of<T>({static_cast<int64_t>(values.size())}, values);
    }
    template <class T>
    static Array scalar(T value) {
        return of<T>({}, {std::move(value)});
    }

    ElementType type() const { return m_type; }
    const Shape& shape() const { return m_shape; }
    int64_t rank() const { return static_cast<int64_t>(m_shape.size()); }
    int64_t size() const { return m_size; }
    int64_t byteSize() const { return m_size * bytesOf(m_type); }

    const std::byte* bytes() const { return m_data; }
    std::byte* writableBytes() { return m_data; }

    template <class T>
    std::span<const T> values() const {
        assert(m_type == elementTypeOf<T>());
        return {reinterpret_cast<const T*>(m_data), static_cast<size_t>(m_size)};
    }
    template <class T>
    std::span<T> writable() {
        assert(m_type == elementTypeOf<T>());
        return {reinterpret_cast<T*>(m_data), static_cast<size_t>(m_size)};
    }

    // Converts as ONNX's Cast does, and shares the elements where the type is already right.
    Array as(ElementType type) const;
    template <class T>
    std::vector<T> toVector() const {
        const Array converted = as(elementTypeOf<T>());
        return {converted.values<T>().begin(), converted.values<T>().end()};
    }

    Array reshaped(Shape shape) const;                   // shares
    Array part(int64_t firstElement, Shape shape) const; // shares a run of elements
    Array copy() const;

    // Copies `count` elements from an array of the same type.
    void copyFrom(int64_t to, const Array& source, int64_t from, int64_t count);
    // Sets every element to the first one of `value`.
    void fill(const Array& value);

    std::string elementText(int64_t index) const;

    // The same type, shape and bits.
    bool operator==(const Array& other) const;

private:
    ElementType m_type = ElementType::Undefined;
    Shape m_shape;
    int64_t m_size = 0;
    std::shared_ptr<const void> m_owner;
    std::byte* m_data = nullptr;
};

} // namespace tensorloom
