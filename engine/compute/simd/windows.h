#pragma once

// Windows that slide over images with their channels last, each channel on its own. All run on all threads.

#include "engine/compute/epilogue.h"

namespace tensorloom {

struct WindowAxis {
    int64_t source = 1;
    int64_t result = 1;
    int64_t taps = 1;
    int64_t stride = 1;
    int64_t dilation = 1;
    int64_t padBefore = 0;
    int64_t padAfter = 0;
};

struct ImageWindow {
    int64_t images = 0;
    int64_t channels = 0;
    WindowAxis down;
    WindowAxis across;
};

// `weights` holds all channels of one tap together.
void convolveDepthwise(const ImageWindow& window, const float* source, const float* weights, const Epilogue& epilogue,
                       float* result);

enum class PoolKind { Largest, Mean, MeanWithPadding };

// Every window must meet the source.
void poolImages(const ImageWindow& window, PoolKind kind, const float* source, float* result);

} // namespace tensorloom
