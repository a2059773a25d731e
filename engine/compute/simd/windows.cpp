#include "engine/compute/simd/windows.h"

#include "engine/base/parallel.h"

#include <algorithm>

// clang-format off
#include "engine/compute/simd/targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/compute/simd/windows.cpp"
#include <hwy/foreach_target.h>
#include "engine/compute/simd/vectors.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace tensorloom::HWY_NAMESPACE {
namespace {

// The taps of one window that meet the source.
struct Taps {
    int64_t first = 0;
    int64_t count = 0;
    int64_t position = 0; // in the source, of the first

    Taps(const WindowAxis& axis, int64_t window) : count(axis.taps), position(window * axis.stride - axis.padBefore) {
        for (; count > 0 && position < 0; --count, ++first)
            position += axis.dilation;
        while (count > 0 && position + (count - 1) * axis.dilation >= axis.source)
            --count;
    }
};

// One row of one image's result.
struct Row {
    const ImageWindow& window;
    Taps down;
    const float* source; // at its first tap's row
    int64_t place;       // in the result
    int64_t tapStepDown;
    int64_t tapStepAcross;

    Row(const ImageWindow& over, const float* images, int64_t row)
        : window(over), down(over.down, row % over.down.result),
          source(images +
                 (row / over.down.result * over.down.source + down.position) * over.across.source * over.channels),
          place(row * over.across.result * over.channels),
          tapStepDown(over.down.dilation * over.across.source * over.channels),
          tapStepAcross(over.across.dilation * over.channels) {}
};

// `kPixels` neighbours share each load of weights.
template <int kPixels>
HWY_FLATTEN void convolvePixels(const Row& row, int64_t pixel, const Taps& across, const float* weights,
                                const Epilogue& epilogue, float* result) {
    const int64_t channels = row.window.channels;
    const int64_t pixelStep = row.window.across.stride * channels;
    const int64_t weightsDown = row.window.across.taps * channels;
    const int64_t tapsAcross = across.count;
    const int64_t tapsDown = row.down.count;
    const int64_t stepDown = row.tapStepDown;
    const int64_t stepAcross = row.tapStepAcross;
    const float* source = row.source + across.position * channels;
    const float* bias = epilogue.bias;
    const float* residual = epilogue.residual ? epilogue.residual + row.place + pixel * channels : nullptr;
    const Vector low = all(epilogue.activation.low());
    const Vector high = all(epilogue.activation.high());
    weights += row.down.first * weightsDown + across.first * channels;
    result += row.place + pixel * channels;
    forVectors(channels, [=](int64_t at, auto lanes) HWY_ATTR {
        Vector sums[kPixels];
        TENSORLOOM_UNROLLED for (Vector& sum : sums) {
            sum = bias ? lanes.load(bias + at) : all(0);
        }
        for (int64_t y = 0; y < tapsDown; ++y) {
            for (int64_t x = 0; x < tapsAcross; ++x) {
                const Vector weight = lanes.load(weights + y * weightsDown + x * channels + at);
                const float* from = source + y * stepDown + x * stepAcross + at;
                TENSORLOOM_UNROLLED for (int index = 0; index < kPixels; ++index) {
                    sums[index] = hn::MulAdd(lanes.load(from + index * pixelStep), weight, sums[index]);
                }
            }
        }
        TENSORLOOM_UNROLLED for (int index = 0; index < kPixels; ++index) {
            const int64_t place = index * channels + at;
            const Vector sum = residual ? sums[index] + lanes.load(residual + place) : sums[index];
            lanes.store(clamped(sum, low, high), result + place);
        }
    });
}

// The common windows, without dilation. A run of pixels shares each load of the source too, and skips the padding.
template <int kTaps, int kStride>
HWY_NOINLINE HWY_FLATTEN void slideAlong(const Row& row, const float* weights, const Epilogue& epilogue,
                                         float* result) {
    constexpr int kRun = 7; // divides the sides of most feature maps, and fits in 16 registers beside seven weights
    constexpr int kColumns = (kRun - 1) * kStride + kTaps;
    const WindowAxis axis = row.window.across;
    const int64_t channels = row.window.channels;
    const int64_t tapsDown = row.down.count;
    const int64_t stepDown = row.tapStepDown;
    const float* source = row.source;
    const float* bias = epilogue.bias;
    const float* residual = epilogue.residual;
    const float low = epilogue.activation.low();
    const float high = epilogue.activation.high();
    weights += row.down.first * kTaps * channels;
    for (int64_t pixel = 0; pixel < axis.result; pixel += kRun) {
        const int64_t left = pixel * kStride - axis.padBefore;
        const uint32_t inside = (1U << std::clamp<int64_t>(axis.source - left, 0, kColumns)) -
                                (1U << std::clamp<int64_t>(-left, 0, kColumns));
        const int64_t pixels = axis.result - pixel;
        const int64_t place = row.place + pixel * channels;
        forVectors(channels, [=](int64_t at, auto lanes) HWY_ATTR {
            Vector sums[kRun];
            TENSORLOOM_UNROLLED for (Vector& sum : sums) {
                sum = bias ? lanes.load(bias + at) : all(0);
            }
            for (int64_t y = 0; y < tapsDown; ++y) {
                Vector taps[kTaps];
                TENSORLOOM_UNROLLED for (int tap = 0; tap < kTaps; ++tap) {
                    taps[tap] = lanes.load(weights + (y * kTaps + tap) * channels + at);
                }
                int64_t offset = y * stepDown + left * channels + at;
                TENSORLOOM_UNROLLED for (int column = 0; column < kColumns; ++column, offset += channels) {
                    if (HWY_UNLIKELY((inside >> column & 1) == 0))
                        continue;
                    const Vector value = lanes.load(source + offset);
                    TENSORLOOM_UNROLLED for (int index = 0; index < kRun; ++index) {
                        if (const int tap = column - index * kStride; tap >= 0 && tap < kTaps)
                            sums[index] = hn::MulAdd(value, taps[tap], sums[index]);
                    }
                }
            }
            TENSORLOOM_UNROLLED for (int index = 0; index < kRun; ++index) {
                const int64_t to = place + index * channels + at;
                if (index < pixels)
                    lanes.store(
                        clamped(residual ? sums[index] + lanes.load(residual + to) : sums[index], all(low), all(high)),
                        result + to);
            }
        });
    }
}

void convolveAnyRow(const Row& row, const float* weights, const Epilogue& epilogue, float* result) {
    constexpr int kTogether = 4;
    const WindowAxis& axis = row.window.across;
    for (int64_t pixel = 0; pixel < axis.result;) {
        const Taps across(axis, pixel);
        const bool areInside = across.count == axis.taps && pixel + kTogether <= axis.result &&
                               Taps(axis, pixel + kTogether - 1).count == axis.taps;
        (areInside ? convolvePixels<kTogether> : convolvePixels<1>)(row, pixel, across, weights, epilogue, result);
        pixel += areInside ? kTogether : 1;
    }
}

auto rowKernelFor(const WindowAxis& axis) -> decltype(&convolveAnyRow) {
    if (axis.dilation != 1 || axis.stride > 2)
        return convolveAnyRow;
    switch (axis.taps) {
    case 3: return axis.stride == 1 ? slideAlong<3, 1> : slideAlong<3, 2>;
    case 5: return axis.stride == 1 ? slideAlong<5, 1> : slideAlong<5, 2>;
    case 7: return axis.stride == 1 ? slideAlong<7, 1> : convolveAnyRow;
    default: return convolveAnyRow;
    }
}

void convolveRows(const ImageWindow& window, const float* source, const float* weights, const Epilogue& epilogue,
                  float* result, int64_t begin, int64_t end) {
    const auto convolveRow = rowKernelFor(window.across);
    for (int64_t index = begin; index < end; ++index) {
        const Row row(window, source, index);
        convolveRow(row, weights, epilogue, result);
        if (epilogue.activation.needsOwnPass())
            activate(epilogue.activation, result + row.place, result + row.place,
                     window.across.result * window.channels);
    }
}

int64_t tapsWithPadding(WindowAxis axis, int64_t window) {
    axis.source += axis.padBefore + axis.padAfter;
    axis.padBefore = 0;
    return Taps(axis, window).count;
}

template <bool kIsLargest>
HWY_INLINE void poolRow(const Row& row, int64_t paddedTapsDown, float* result) {
    const ImageWindow& window = row.window;
    for (int64_t pixel = 0; pixel < window.across.result; ++pixel) {
        const Taps across(window.across, pixel);
        const int64_t counted =
            paddedTapsDown > 0 ? paddedTapsDown * tapsWithPadding(window.across, pixel) : row.down.count * across.count;
        const float* source = row.source + across.position * window.channels;
        float* pooled = result + row.place + pixel * window.channels;
        forVectors(window.channels, [&](int64_t at, auto lanes) HWY_ATTR {
            Vector total = all(kIsLargest ? -Activation::kInfinity : 0);
            for (int64_t y = 0; y < row.down.count; ++y)
                for (int64_t x = 0; x < across.count; ++x) {
                    const Vector value = lanes.load(source + y * row.tapStepDown + x * row.tapStepAcross + at);
                    total = kIsLargest ? larger(total, value) : total + value;
                }
            lanes.store(kIsLargest ? total : total / all(static_cast<float>(counted)), pooled + at);
        });
    }
}

HWY_FLATTEN void poolRows(const ImageWindow& window, PoolKind kind, const float* source, float* result, int64_t begin,
                          int64_t end) {
    for (int64_t index = begin; index < end; ++index) {
        const Row row(window, source, index);
        if (kind == PoolKind::Largest)
            poolRow<true>(row, 0, result);
        else
            poolRow<false>(row, kind == PoolKind::Mean ? 0 : tapsWithPadding(window.down, index % window.down.result),
                           result);
    }
}

} // namespace
} // namespace tensorloom::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensorloom {

HWY_EXPORT(convolveRows);
HWY_EXPORT(poolRows);

namespace {

template <class Work>
void forResultRows(const ImageWindow& window, const Work& work) {
    parallelFor(window.images * window.down.result,
                window.across.result * window.channels * window.down.taps * window.across.taps, std::cref(work));
}

} // namespace

void convolveDepthwise(const ImageWindow& window, const float* source, const float* weights, const Epilogue& epilogue,
                       float* result) {
    forResultRows(window, [&](int64_t begin, int64_t end) {
        HWY_DYNAMIC_DISPATCH(convolveRows)(window, source, weights, epilogue, result, begin, end);
    });
}

void poolImages(const ImageWindow& window, PoolKind kind, const float* source, float* result) {
    forResultRows(window, [&](int64_t begin, int64_t end) {
        HWY_DYNAMIC_DISPATCH(poolRows)(window, kind, source, result, begin, end);
    });
}

} // namespace tensorloom
#endif
