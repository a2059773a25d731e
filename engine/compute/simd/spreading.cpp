#include "engine/compute/simd/spreading.h"

#include "engine/base/parallel.h"

#include <algorithm>

// clang-format off
#include "engine/compute/simd/targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/compute/simd/spreading.cpp"
#include <hwy/foreach_target.h>
#include "engine/compute/simd/vectors.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace tensorloom::HWY_NAMESPACE {
namespace {

// Calls `work(tap, place)` for each tap that leads from a place in the source to `pixel`.
template <class Work>
HWY_INLINE void forTapsOn(const WindowAxis& axis, int64_t pixel, const Work& work) {
    int64_t reach = pixel + axis.padBefore;
    for (int64_t tap = 0; tap < axis.taps && reach >= 0; ++tap, reach -= axis.dilation)
        if (const int64_t place = axis.stride == 1 ? reach : reach / axis.stride;
            place * axis.stride == reach && place < axis.source)
            work(tap, place);
}

HWY_FLATTEN void overlapPixels(const ImageWindow& window, int64_t groups, const float* taps, const float* weights,
                               const float* bias, float* result, int64_t begin, int64_t end) {
    const int64_t channels = window.channels;
    const int64_t each = channels / groups;
    const int64_t tapCount = window.down.taps * window.across.taps;
    for (int64_t pixel = begin; pixel < end; ++pixel) {
        const int64_t row = pixel / window.across.result;
        const int64_t image = row / window.down.result;
        float* sums = result + pixel * channels;
        forVectors(channels, [&](int64_t at, auto lanes)
                                 HWY_ATTR { lanes.store(bias ? lanes.load(bias + at) : all(0), sums + at); });
        forTapsOn(window.down, row - image * window.down.result, [&](int64_t tapDown, int64_t y) HWY_ATTR {
            forTapsOn(window.across, pixel - row * window.across.result, [&](int64_t tapAcross, int64_t x) HWY_ATTR {
                const int64_t tap = tapDown * window.across.taps + tapAcross;
                const int64_t source = (image * window.down.source + y) * window.across.source + x;
                for (int64_t group = 0; group < groups; ++group) {
                    const float* from = taps + (weights ? source : (source * groups + group) * tapCount + tap) * each;
                    float* to = sums + group * each;
                    forVectors(each, [&](int64_t at, auto lanes) HWY_ATTR {
                        const Vector factor = weights ? lanes.load(weights + tap * channels + at) : all(1);
                        lanes.store(hn::MulAdd(lanes.load(from + at), factor, lanes.load(to + at)), to + at);
                    });
                }
            });
        });
    }
}

} // namespace
} // namespace tensorloom::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensorloom {

HWY_EXPORT(overlapPixels);

void overlapTaps(const ImageWindow& window, int64_t groups, const float* taps, const float* weights, const float* bias,
                 float* result) {
    const auto work = [&](int64_t begin, int64_t end) {
        HWY_DYNAMIC_DISPATCH(overlapPixels)(window, groups, taps, weights, bias, result, begin, end);
    };
    parallelFor(window.images * window.down.result * window.across.result, window.channels, std::cref(work));
}

} // namespace tensorloom
#endif
