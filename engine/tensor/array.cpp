#include "engine/tensor/array.h"

#include "engine/base/platform.h"
#include "engine/tensor/convert.h"
#include "engine/tensor/memory_meter.h"

#include <cstring>

namespace tensorloom {
namespace {

constexpr size_t kAlignment = 64;
constexpr size_t kLargeBytes = 64 << 10;

// Leaves room to multiply by an element's size, and for sums of strides.
constexpr int64_t kMostElements = int64_t{1} << 56;

// glibc's aligned allocation cannot reuse a freed block of the same size, so repeating it grows the heap. Large blocks
// are therefore aligned here. Small ones keep their exact bounds, which the address sanitizer checks.
std::shared_ptr<void> alignedMemory(size_t bytes) {
    if (bytes < kLargeBytes)
        return {::operator new(std::max<size_t>(bytes, 1), std::align_val_t{kAlignment}),
                [](void* data) { ::operator delete(data, std::align_val_t{kAlignment}); }};
    size_t room = bytes + kAlignment;
    std::shared_ptr<void> block(::operator new(room), [](void* data) { ::operator delete(data); });
    void* first = block.get();
    return {std::move(block), std::align(kAlignment, bytes, first, room)};
}

} // namespace

int64_t elementCount(std::span<const int64_t> shape) {
    int64_t count = 1;
    bool isEmpty = false;
    for (const int64_t size : shape) {
        if (size < 0)
            fail("The shape {} has a negative size.", shapeText(shape));
        isEmpty = isEmpty || size == 0;
        if (__builtin_mul_overflow(count, std::max<int64_t>(size, 1), &count) || count > kMostElements)
            fail("A tensor of shape {} has more elements than any machine can hold.", shapeText(shape));
    }
    return isEmpty ? 0 : count;
}

Shape rowMajorStrides(std::span<const int64_t> shape) {
    Shape strides(shape.size(), 1);
    for (size_t axis = shape.size(); axis-- > 1;)
        strides[axis - 1] = strides[axis] * shape[axis];
    return strides;
}

std::string shapeText(std::span<const int64_t> shape) {
    std::vector<std::string> sizes;
    for (const int64_t size : shape)
        sizes.push_back(std::to_string(size));
    return shape.empty() ? "scalar" : joined(sizes, "×");
}

Array::Array(ElementType type, Shape shape) : m_type(type), m_shape(std::move(shape)), m_size(elementCount(m_shape)) {
    if (byteSize() > machineMemoryBytes())
        fail("A {} tensor of shape {} needs {}, and this machine has {} of memory.", nameOf(type), shapeText(m_shape),
             bytesText(byteSize()), bytesText(machineMemoryBytes()));
    if (type == ElementType::String) {
        const auto strings = std::make_shared<std::vector<std::string>>(m_size);
        m_data = reinterpret_cast<std::byte*>(strings->data());
        m_owner = strings;
    } else {
        const std::shared_ptr<void> memory = alignedMemory(byteSize());
        m_data = static_cast<std::byte*>(memory.get());
        m_owner = memory;
        if (MemoryMeter* meter = MemoryMeter::current())
            m_owner = meter->charge(std::move(m_owner), byteSize());
    }
}

Array::Array(ElementType type, Shape shape, std::shared_ptr<const void> owner, const void* data)
    : m_type(type), m_shape(std::move(shape)), m_size(elementCount(m_shape)), m_owner(std::move(owner)),
      m_data(static_cast<std::byte*>(const_cast<void*>(data))) {}

Array Array::zeros(ElementType type, Shape shape) {
    Array array(type, std::move(shape));
    if (type != ElementType::String)
        std::memset(array.m_data, 0, array.byteSize());
    return array;
}

Array Array::as(ElementType type) const {
    if (type == m_type)
        return *this;
    Array converted(type, m_shape);
    convertInto(converted, *this);
    return converted;
}

Array Array::reshaped(Shape shape) const {
    assert(elementCount(shape) == m_size);
    return part(0, std::move(shape));
}

Array Array::part(int64_t firstElement, Shape shape) const {
    assert(firstElement >= 0 && firstElement + elementCount(shape) <= m_size);
    return {m_type, std::move(shape), m_owner, m_data + firstElement * bytesOf(m_type)};
}

Array Array::copy() const {
    Array result(m_type, m_shape);
    result.copyFrom(0, *this, 0, m_size);
    return result;
}

void Array::copyFrom(int64_t to, const Array& source, int64_t from, int64_t count) {
    if (count == 0)
        return;
    assert(source.m_type == m_type && to >= 0 && to + count <= m_size && from >= 0 && from + count <= source.m_size);
    if (m_type == ElementType::String) {
        std::copy_n(source.values<std::string>().begin() + from, count, writable<std::string>().begin() + to);
    } else {
        const int64_t width = bytesOf(m_type);
        std::memmove(m_data + to * width, source.m_data + from * width, count * width);
    }
}

void Array::fill(const Array& value) {
    copyFrom(0, value.as(m_type), 0, std::min<int64_t>(m_size, 1));
    for (int64_t done = 1; done < m_size; done *= 2)
        copyFrom(done, *this, 0, std::min(done, m_size - done));
}

std::string Array::elementText(int64_t index) const {
    const Array element = part(index, {});
    if (m_type == ElementType::Bool)
        return *element.m_data != std::byte{0} ? "true" : "false";
    if (m_type == ElementType::Complex64 || m_type == ElementType::Complex128) {
        const Array parts(m_type == ElementType::Complex64 ? ElementType::Float32 : ElementType::Float64, {2}, m_owner,
                          element.m_data);
        return text("({}, {})", parts.elementText(0), parts.elementText(1));
    }
    return element.as(ElementType::String).values<std::string>()[0];
}

bool Array::operator==(const Array& other) const {
    if (m_type != other.m_type || m_shape != other.m_shape)
        return false;
    if (m_type == ElementType::String)
        return std::ranges::equal(values<std::string>(), other.values<std::string>());
    return byteSize() == 0 || m_data == other.m_data || std::memcmp(m_data, other.m_data, byteSize()) == 0;
}

} // namespace tensorloom
