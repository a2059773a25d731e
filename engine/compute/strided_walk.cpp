#include "engine/compute/strided_walk.h"

#include "engine/base/parallel.h"
#include "engine/tensor/strided.h"

#include <numeric>

namespace tensorloom {

Shape axesByStride(const Shape& strides) {
    Shape axes(strides.size());
    std::ranges::iota(axes, 0);
    std::ranges::stable_sort(axes, std::greater{}, [&](int64_t axis) { return std::abs(strides[axis]); });
    return axes;
}

Shape permuted(const Shape& values, const Shape& axes) {
    Shape result;
    for (const int64_t axis : axes)
        result.push_back(values[axis]);
    return result;
}

StridedCopy::StridedCopy(const Shape& shape, const Shape& sourceStrides, const Shape& targetStrides,
                         int64_t elementBytes)
    : m_elementBytes(elementBytes) {
    const Shape order = axesByStride(targetStrides);
    m_shape = permuted(shape, order);
    std::array strides{permuted(sourceStrides, order), permuted(targetStrides, order)};
    mergeAxes(m_shape, strides);
    m_sourceStrides = std::move(strides[0]);
    m_targetStrides = std::move(strides[1]);
}

template <class T>
void StridedCopy::copy(const T* source, T* target) const {
    const int64_t from = m_sourceStrides.back();
    const int64_t to = m_targetStrides.back();
    const auto copyRun = [=](int64_t, int64_t count, int64_t read, int64_t written) {
        if (from == 1 && to == 1) {
            std::copy_n(source + read, count, target + written);
        } else if (from == 0 && to == 1) {
            std::fill_n(target + written, count, source[read]);
        } else {
            for (int64_t at = 0; at < count; ++at)
                target[written + at * to] = source[read + at * from];
        }
    };
    const auto work = [&](int64_t begin, int64_t end) {
        forRuns(m_shape, m_sourceStrides, m_targetStrides, begin, end, copyRun);
    };
    parallelFor(elementCount(m_shape), 1, std::cref(work));
}

void StridedCopy::run(const void* source, void* target) const {
    switch (m_elementBytes) {
    case 1: return copy(static_cast<const uint8_t*>(source), static_cast<uint8_t*>(target));
    case 2: return copy(static_cast<const uint16_t*>(source), static_cast<uint16_t*>(target));
    case 4: return copy(static_cast<const uint32_t*>(source), static_cast<uint32_t*>(target));
    default: return copy(static_cast<const uint64_t*>(source), static_cast<uint64_t*>(target));
    }
}

} // namespace tensorloom
