#include "engine/compute/simd/rows.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

// clang-format off
#include "engine/compute/simd/targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/compute/simd/rows.cpp"
#include <hwy/foreach_target.h>
#include "engine/compute/simd/vectors.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace tensorloom::HWY_NAMESPACE {
namespace {

// In pieces, so that rounding errors do not grow with the length.
template <class Term>
HWY_INLINE float sumOfTerms(int64_t count, const Term& term) {
    constexpr int64_t kPiece = 1024;
    double total = 0;
    for (int64_t first = 0; first < count; first += kPiece) {
        Vector sum = all(0);
        forVectors(std::min(kPiece, count - first),
                   [&](int64_t at, auto lanes) HWY_ATTR { sum += lanes.orZero(term(first + at, lanes)); });
        total += hn::ReduceSum(kFloats, sum);
    }
    return static_cast<float>(total);
}

HWY_FLATTEN float sumRow(const float* source, int64_t count) {
    return sumOfTerms(count, [=](int64_t at, auto lanes) HWY_ATTR { return lanes.load(source + at); });
}

HWY_FLATTEN void softmax(const SoftmaxForm& form, const float* source, const float* mask, float* result,
                         int64_t count) {
    const Vector lowest = all(-std::numeric_limits<float>::infinity());
    const Vector scale = all(form.scale);
    Vector most = lowest;
    forVectors(count, [&](int64_t at, auto lanes) HWY_ATTR {
        const Vector score = hn::MulAdd(lanes.load(source + at), scale, mask ? lanes.load(mask + at) : all(0));
        lanes.store(score, result + at);
        most = hn::Max(most, lanes.loadOr(lowest, result + at));
    });
    most = hn::MaxOfLanes(kFloats, most);
    const float sum = sumOfTerms(count, [=](int64_t at, auto lanes) HWY_ATTR {
        const Vector weight = exponential(lanes.load(result + at) - most);
        lanes.store(weight, result + at);
        return weight;
    });
    if (form.zeroesNaN && std::isnan(sum)) {
        std::fill_n(result, count, 0.0F);
        return;
    }
    const Vector share = all(1 / sum);
    forVectors(count,
               [=](int64_t at, auto lanes) HWY_ATTR { lanes.store(lanes.load(result + at) * share, result + at); });
}

HWY_FLATTEN void normalise(const NormForm& form, const float* source, const float* scale, const float* bias,
                           float* result, int64_t count) {
    const auto size = static_cast<float>(count);
    const Vector mean = all(form.isCentred ? sumRow(source, count) / size : 0);
    const float squares = sumOfTerms(count, [=](int64_t at, auto lanes) HWY_ATTR {
        const Vector centred = lanes.load(source + at) - mean;
        return centred * centred;
    });
    const Vector factor = all(1 / std::sqrt(squares / size + form.epsilon));
    forVectors(count, [=](int64_t at, auto lanes) HWY_ATTR {
        const Vector normal = (lanes.load(source + at) - mean) * factor;
        lanes.store(hn::MulAdd(normal, scale ? lanes.load(scale + at) : all(1), bias ? lanes.load(bias + at) : all(0)),
                    result + at);
    });
}

HWY_FLATTEN void addUpColumns(const float* source, int64_t rows, int64_t stride, float factor, float* result,
                              int64_t count) {
    constexpr int64_t kPiece = 64;
    for (int64_t first = 0; first < rows; first += kPiece) {
        const int64_t end = std::min(rows, first + kPiece);
        forVectors(count, [=](int64_t at, auto lanes) HWY_ATTR {
            Vector even = all(0);
            Vector odd = end % 2 == 1 ? lanes.load(source + (end - 1) * stride + at) : all(0);
            for (int64_t row = first; row + 1 < end; row += 2) {
                even += lanes.load(source + row * stride + at);
                odd += lanes.load(source + (row + 1) * stride + at);
            }
            const Vector sum = even + odd + (first > 0 ? lanes.load(result + at) : all(0));
            lanes.store(end == rows ? sum * all(factor) : sum, result + at);
        });
    }
}

HWY_FLATTEN void dotRows(const float* vector, const FloatRows& rows, float* result) {
    constexpr int kTogether = 4;
    for (int64_t first = 0; first < rows.count; first += kTogether) {
        Vector sums[kTogether];
        const float* starts[kTogether];
        TENSORLOOM_UNROLLED for (int row = 0; row < kTogether; ++row) {
            sums[row] = all(0);
            starts[row] = rows.first + std::min(first + row, rows.count - 1) * rows.stride;
        }
        forVectors(rows.length, [&](int64_t at, auto lanes) HWY_ATTR {
            TENSORLOOM_UNROLLED for (int row = 0; row < kTogether; ++row) {
                sums[row] = hn::MulAdd(lanes.load(vector + at), lanes.load(starts[row] + at), sums[row]);
            }
        });
        TENSORLOOM_UNROLLED for (int row = 0; row < kTogether; ++row) {
            result[std::min(first + row, rows.count - 1)] = hn::ReduceSum(kFloats, sums[row]);
        }
    }
}

template <int kVectors, class Lanes>
HWY_INLINE void weighColumns(const float* weights, const FloatRows& rows, int64_t first, Lanes lanes, float* result) {
    Vector sums[kVectors];
    TENSORLOOM_UNROLLED for (Vector& sum : sums) {
        sum = all(0);
    }
    for (int64_t row = 0; row < rows.count; ++row) {
        TENSORLOOM_UNROLLED for (int vector = 0; vector < kVectors; ++vector) {
            sums[vector] = hn::MulAdd(
                all(weights[row]), lanes.load(rows.first + row * rows.stride + first + vector * kLanes), sums[vector]);
        }
    }
    TENSORLOOM_UNROLLED for (int vector = 0; vector < kVectors; ++vector) {
        lanes.store(sums[vector], result + first + vector * kLanes);
    }
}

HWY_FLATTEN void weighRows(const float* weights, const FloatRows& rows, float* result) {
    constexpr int kTogether = std::min<int>(8, 64 / kLanes);
    int64_t first = 0;
    for (; first + kTogether * kLanes <= rows.length; first += kTogether * kLanes)
        weighColumns<kTogether>(weights, rows, first, WholeVector{}, result);
    forVectors(rows.length - first,
               [&](int64_t at, auto lanes) HWY_ATTR { weighColumns<1>(weights, rows, first + at, lanes, result); });
}

} // namespace
} // namespace tensorloom::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensorloom {

HWY_EXPORT(softmax);
HWY_EXPORT(normalise);
HWY_EXPORT(addUpColumns);
HWY_EXPORT(sumRow);
HWY_EXPORT(dotRows);
HWY_EXPORT(weighRows);

void dotWithRows(const float* vector, const FloatRows& rows, float* result) {
    HWY_DYNAMIC_DISPATCH(dotRows)(vector, rows, result);
}

void sumWeightedRows(const float* weights, const FloatRows& rows, float* result) {
    HWY_DYNAMIC_DISPATCH(weighRows)(weights, rows, result);
}

void softmaxOfRow(const SoftmaxForm& form, const float* source, const float* mask, float* result, int64_t count) {
    HWY_DYNAMIC_DISPATCH(softmax)(form, source, mask, result, count);
}

void normaliseRow(const NormForm& form, const float* source, const float* scale, const float* bias, float* result,
                  int64_t count) {
    HWY_DYNAMIC_DISPATCH(normalise)(form, source, scale, bias, result, count);
}

void sumColumns(const float* source, int64_t rows, int64_t stride, float factor, float* result, int64_t count) {
    HWY_DYNAMIC_DISPATCH(addUpColumns)(source, rows, stride, factor, result, count);
}

float sumOfRow(const float* source, int64_t count) {
    return HWY_DYNAMIC_DISPATCH(sumRow)(source, count);
}

} // namespace tensorloom
#endif
