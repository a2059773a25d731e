#pragma once

#include "engine/ops/families/common.h"

namespace tensorloom::ops {

// How a filter or a pool slides over the spatial axes. Shape rules and kernels share this arithmetic; a kernel's
// sizes are all numbers.
struct Window {
    Dims kernel;
    Shape strides;
    Shape dilations;
    Dims padsBefore;
    Dims padsAfter;
    Dims result;

    // Reads and checks the op's attributes. `input` holds the spatial sizes.
    static Window sliding(const OpView& op, const Dims& input, Dims kernel);
    // For ops that spread each element over a window, undoing a sliding one.
    static Window spreading(const OpView& op, const Dims& input, Dims kernel);

    size_t axes() const { return kernel.size(); }
    // From the first tap to the last, both included.
    Dim extent(size_t axis) const { return (kernel[axis] - 1) * dilations[axis] + 1; }
};

// An attribute with one entry for each of `count` things, each at least `least`; all `least` where it is absent.
Shape perAxis(const OpView& op, std::string_view name, size_t count, int64_t least);

Shape numbers(const Dims& dims);

template <class T>
std::vector<T> spatial(const std::vector<T>& sizes) {
    return slice(sizes, 2);
}

void requireSpatialAxes(const ShapeContext& op, int operand);

} // namespace tensorloom::ops
