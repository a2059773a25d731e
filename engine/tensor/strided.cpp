#include "engine/tensor/strided.h"

#include "engine/base/parallel.h"

#include <array>
#include <utility>

namespace tensorloom {
namespace {

// Where the last two axes are swapped. A band of rows at a time, so that each line of the cache is read once.
template <class T>
void copyBands(T* target, const T* source, Shape bands, Shape strides) {
    constexpr int64_t kBand = 16;
    const int64_t length = bands.back();
    const int64_t step = strides.back();
    bands.pop_back();
    const int64_t rows = std::exchange(bands.back(), (bands.back() + kBand - 1) / kBand);
    strides[bands.size() - 1] = kBand;
    parallelFor(elementCount(bands), kBand * length, [&](int64_t begin, int64_t end) {
        Odometer band(bands);
        for (band.seek(begin); band.flat() < end; ++band) {
            const int64_t first = band.index().back() * kBand;
            const int64_t height = std::min(kBand, rows - first);
            const T* from = source + band.offset(strides);
            T* to = target + (band.flat() / bands.back() * rows + first) * length;
            for (int64_t left = 0; left < length; left += kBand)
                for (int64_t row = 0; row < height; ++row)
                    for (int64_t i = left; i < std::min(left + kBand, length); ++i)
                        to[row * length + i] = from[i * step + row];
        }
    });
}

template <class T>
void copyRows(T* target, const T* source, Shape outer, const Shape& strides) {
    if (strides.size() >= 2 && strides.back() > 1 && strides[strides.size() - 2] == 1) {
        copyBands(target, source, outer, strides);
        return;
    }
    const int64_t length = outer.back();
    const int64_t step = strides.back();
    outer.pop_back();
    parallelFor(elementCount(outer), length, [&](int64_t begin, int64_t end) {
        Odometer row(outer);
        for (row.seek(begin); row.flat() < end; ++row) {
            const T* from = source + row.offset(strides);
            T* to = target + row.flat() * length;
            if (step == 1)
                std::copy_n(from, length, to);
            else
                for (int64_t i = 0; i < length; ++i)
                    to[i] = from[i * step];
        }
    });
}

} // namespace

Shape broadcastStrides(std::span<const int64_t> from, std::span<const int64_t> to) {
    Shape strides(to.size(), 0);
    int64_t stride = 1;
    for (size_t back = 1; back <= from.size() && back <= to.size(); ++back) {
        const int64_t size = from[from.size() - back];
        strides[to.size() - back] = size == 1 ? 0 : stride;
        stride *= size;
    }
    return strides;
}

void mergeAxes(Shape& shape, std::span<Shape> strides) {
    size_t kept = 0;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
        if (shape[axis] == 1)
            continue;
        const bool merges = kept > 0 && std::ranges::all_of(strides, [&](const Shape& each) {
                                return each[kept - 1] == each[axis] * shape[axis];
                            });
        if (merges)
            shape[kept - 1] *= shape[axis];
        else
            shape[kept++] = shape[axis];
        for (Shape& each : strides)
            each[kept - 1] = each[axis];
    }
    shape.resize(kept);
    shape.resize(std::max<size_t>(kept, 1), 1);
    for (Shape& each : strides) {
        each.resize(kept);
        each.resize(shape.size(), 0);
    }
}

void copyStrided(Array& target, Shape shape, const Array& source, int64_t first, Shape strides) {
    if (target.size() == 0)
        return;
    mergeAxes(shape, std::span(&strides, 1));
    const auto copy = [&]<class T>(const T&) {
        copyRows(reinterpret_cast<T*>(target.writableBytes()), reinterpret_cast<const T*>(source.bytes()) + first,
                 shape, strides);
    };
    switch (source.type() == ElementType::String ? 0 : bytesOf(source.type())) {
    case 0: copy(std::string{}); break;
    case 1: copy(uint8_t{}); break;
    case 2: copy(uint16_t{}); break;
    case 4: copy(uint32_t{}); break;
    case 8: copy(uint64_t{}); break;
    default: copy(std::array<uint64_t, 2>{});
    }
}

Array transposed(const Array& source, std::span<const int64_t> permutation) {
    const Shape sourceStrides = rowMajorStrides(source.shape());
    Shape shape;
    Shape strides;
    for (const int64_t axis : permutation) {
        shape.push_back(source.shape()[axis]);
        strides.push_back(sourceStrides[axis]);
    }
    Array result(source.type(), shape);
    copyStrided(result, shape, source, 0, strides);
    return result;
}

Array broadcastTo(const Array& source, const Shape& shape) {
    if (source.size() == elementCount(shape))
        return source.reshaped(shape);
    Array result(source.type(), shape);
    copyStrided(result, shape, source, 0, broadcastStrides(source.shape(), shape));
    return result;
}

} // namespace tensorloom
