#pragma once

#include "engine/tensor/array.h"
#include "engine/tensor/small_float.h"

namespace tensorloom {

// The one place that knows how each element type is laid out. Converts as ONNX's Cast does: floats are cut
// towards zero to make integers, and integers wrap. Throws Error for text that is no number, and for complex types.
void convertInto(Array& target, const Array& source, Rounding rounding = {});

// Towards zero, and to the nearest end of the range where it lies outside; NaN gives 0.
int64_t truncateToInt64(double value);

// From big-endian elements to little-endian ones, or back.
void swapBytes(Array& array);

} // namespace tensorloom
