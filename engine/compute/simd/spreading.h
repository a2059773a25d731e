#pragma once

// The second half of a transposed convolution: each pixel of the result adds up the taps that fall on it.

#include "engine/compute/simd/windows.h"

namespace tensorloom {

// In `window`, `channels` are the result's, and padding is cut off the result. For each of its pixels, `taps` holds
// each group's taps, each with that group's channels. Where there are `weights`, as for convolveDepthwise(), it holds
// just the source's channels instead. On all threads.
void overlapTaps(const ImageWindow& window, int64_t groups, const float* taps, const float* weights, const float* bias,
                 float* result);

} // namespace tensorloom
