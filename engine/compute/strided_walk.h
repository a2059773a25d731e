#pragma once

#include "engine/base/limits.h"
#include "engine/tensor/array.h"

#include <array>

namespace tensorloom {

// Calls `work(index, count, offset, otherOffset)` for each run along the last axis of `shape`, from the element with
// the row-major number `begin` up to `end`. The offsets follow `strides` and `otherStrides`. Allocates nothing.
template <class Work>
void forRuns(const Shape& shape, const Shape& strides, const Shape& otherStrides, int64_t begin, int64_t end,
             const Work& work) {
    const size_t last = shape.size() - 1;
    std::array<int64_t, limits::kAxes> at;
    int64_t offset = 0;
    int64_t other = 0;
    int64_t rest = begin;
    for (size_t axis = shape.size(); axis-- > 0; rest /= shape[axis]) {
        at[axis] = rest % shape[axis];
        offset += at[axis] * strides[axis];
        other += at[axis] * otherStrides[axis];
    }
    while (begin < end) {
        int64_t step = std::min(end - begin, shape[last] - at[last]);
        work(begin, step, offset, other);
        begin += step;
        for (size_t axis = shape.size(); axis-- > 0; step = 1) {
            at[axis] += step;
            const bool wraps = at[axis] == shape[axis];
            const int64_t moved = wraps ? step - shape[axis] : step;
            offset += moved * strides[axis];
            other += moved * otherStrides[axis];
            if (!wraps)
                break;
            at[axis] = 0;
        }
    }
}

// Copies between two strided arrays of one shape, on all threads.
class StridedCopy {
public:
    StridedCopy(const Shape& shape, const Shape& sourceStrides, const Shape& targetStrides, int64_t elementBytes);
    void run(const void* source, void* target) const;

private:
    template <class T>
    void copy(const T* source, T* target) const;

    Shape m_shape;
    Shape m_sourceStrides;
    Shape m_targetStrides;
    int64_t m_elementBytes;
};

// The axes from the slowest to the fastest.
Shape axesByStride(const Shape& strides);
Shape permuted(const Shape& values, const Shape& axes);

} // namespace tensorloom
