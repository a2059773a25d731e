#include "engine/ops/families/rearranging.h"

namespace tensorloom::ops {
namespace {

// Neighbouring positions, which are copied at once.
struct Run {
    int64_t to;
    int64_t from;
    int64_t length;
};

std::vector<Run> runsOf(std::span<const int64_t> positions) {
    std::vector<Run> runs;
    for (int64_t i = 0; i < std::ssize(positions); ++i) {
        if (i > 0 && positions[i - 1] >= 0 && positions[i] == positions[i - 1] + 1)
            ++runs.back().length;
        else if (positions[i] >= 0)
            runs.push_back({i, positions[i], 1});
    }
    return runs;
}

void pickFloats(float* target, const float* source, std::span<const int64_t> positions) {
    for (size_t i = 0; i < positions.size(); ++i)
        if (positions[i] >= 0)
            target[i] = source[positions[i]];
}

} // namespace

Shape withSize(Shape shape, int64_t axis, int64_t size) {
    shape[axis] = size;
    return shape;
}

Shape withoutAxis(Shape shape, int64_t axis) {
    shape.erase(shape.begin() + axis);
    return shape;
}

void concatInto(Array& target, std::span<const Array> parts, int64_t axis) {
    const AroundAxis whole(target.shape(), axis);
    int64_t first = 0;
    for (const Array& part : parts) {
        const int64_t run = part.shape()[axis] * whole.inner;
        for (int64_t outer = 0; outer < whole.outer && run > 0; ++outer)
            target.copyFrom(outer * whole.size * whole.inner + first, part, outer * run, run);
        first += run;
    }
}

Array concatenated(std::span<const Array> parts, int64_t axis) {
    const Shape& first = parts.front().shape();
    int64_t size = 0;
    for (const Array& part : parts) {
        if (part.type() != parts.front().type())
            fail("Tensors of {} and {} cannot be joined.", nameOf(parts.front().type()), nameOf(part.type()));
        if (part.rank() != std::ssize(first) || withSize(part.shape(), axis, 0) != withSize(first, axis, 0))
            fail("The shapes {} and {} cannot be joined along axis {}: all other sizes must be equal.",
                 shapeText(first), shapeText(part.shape()), axis);
        size += part.shape()[axis];
    }
    Array result(parts.front().type(), withSize(first, axis, size));
    concatInto(result, parts, axis);
    return result;
}

Array stacked(std::span<const Array> parts, int64_t axis) {
    Shape shape = parts.front().shape();
    shape.insert(shape.begin() + axis, 1);
    std::vector<Array> slabs;
    for (const Array& part : parts) {
        if (part.shape() != parts.front().shape())
            fail("The shapes {} and {} cannot be stacked: they must be equal.", shapeText(parts.front().shape()),
                 shapeText(part.shape()));
        slabs.push_back(part.reshaped(shape));
    }
    return concatenated(slabs, axis);
}

void cutInto(Array& target, const Array& source, int64_t axis, int64_t first) {
    const Shape strides = rowMajorStrides(source.shape());
    copyStrided(target, target.shape(), source, first * strides[axis], strides);
}

Array cut(const Array& source, int64_t axis, int64_t first, int64_t count) {
    Array result(source.type(), withSize(source.shape(), axis, count));
    cutInto(result, source, axis, first);
    return result;
}

void takeInto(Array& target, const Array& source, int64_t axis, std::span<const int64_t> positions, const Array& fill) {
    if (target.size() == 0)
        return;
    if (fill.size() > 0)
        target.fill(fill);
    const AroundAxis from(source.shape(), axis);
    const int64_t count = std::ssize(positions);
    const std::vector<Run> runs = runsOf(positions);
    // A call for each element would cost more than the copy.
    const bool picksFloats = source.type() == ElementType::Float32 && from.inner == 1 && 4 * std::ssize(runs) > count;
    parallelFor(from.outer, count * from.inner, [&](int64_t begin, int64_t end) {
        for (int64_t outer = begin; outer < end; ++outer) {
            if (picksFloats) {
                pickFloats(target.writable<float>().data() + outer * count,
                           source.values<float>().data() + outer * from.size, positions);
                continue;
            }
            for (const Run& run : runs)
                target.copyFrom((outer * count + run.to) * from.inner, source,
                                (outer * from.size + run.from) * from.inner, run.length * from.inner);
        }
    });
}

Array take(const Array& source, int64_t axis, std::span<const int64_t> positions, const Array& fill) {
    Array result(source.type(), withSize(source.shape(), axis, std::ssize(positions)));
    takeInto(result, source, axis, positions, fill);
    return result;
}

} // namespace tensorloom::ops
