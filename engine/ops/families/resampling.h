#pragma once

// Resizing one axis of an array. Every kind of Resize is a series of these.

#include "engine/tensor/array.h"

namespace tensorloom::ops {

// One element's share in an interpolated value.
struct Tap {
    int64_t index;
    double weight;
};

// The strings are the values of Resize's attributes.
struct Resampling {
    std::string mode;
    std::string coordinates;
    std::string rounding;
    double cubicCoefficient = 0;
    bool antialiases = false;
    bool excludesOutside = false;
    double outsideValue = 0;
};

struct AxisResize {
    int64_t axis = 0;
    int64_t size = 0; // of the result
    double scale = 1;
    double exactSize = 0; // before it was rounded
    double cropStart = 0;
    double cropEnd = 1;
};

// Any type for the mode "nearest", and float32 or float64 for the others. The axis must not be empty.
Array resampled(const Array& source, const AxisResize& resize, const Resampling& how);

// The weight of a sample at this distance in cubic interpolation.
double cubicWeight(double distance, double coefficient);

} // namespace tensorloom::ops
