#include "engine/ops/families/resampling.h"

#include "engine/ops/families/rearranging.h"

namespace tensorloom::ops {
namespace {

// Where a position of the result lies in the source; nothing where a crop leaves it.
template <class Real>
std::optional<double> sourceCoordinate(int64_t position, int64_t sourceSize, const AxisResize& resize,
                                       std::string_view mode) {
    const auto x = static_cast<Real>(position);
    const auto scale = static_cast<Real>(resize.scale);
    const auto last = static_cast<Real>(sourceSize - 1);
    const auto exactSize = static_cast<Real>(resize.exactSize);
    const Real half = 0.5;
    if (mode == "asymmetric")
        return x / scale;
    if (mode == "align_corners")
        return resize.size == 1 ? 0 : x * last / (exactSize - 1);
    if (mode == "tf_half_pixel_for_nn")
        return (x + half) / scale;
    if (mode == "tf_crop_and_resize") {
        const auto start = static_cast<Real>(resize.cropStart);
        const Real length = (static_cast<Real>(resize.cropEnd) - start) * last;
        const Real inside =
            start * last + (resize.size == 1 ? length / 2 : x * length / static_cast<Real>(resize.size - 1));
        return inside >= 0 && inside <= last ? std::optional<double>(inside) : std::nullopt;
    }
    if (mode == "pytorch_half_pixel" && resize.size == 1)
        return 0;
    const Real shift =
        mode == "half_pixel_symmetric" ? (last + 1) / 2 * (1 - static_cast<Real>(resize.size) / exactSize) : 0;
    return shift + (x + half) / scale - half;
}

// Coordinates are float32 here, as in the exporters' own runtimes, because their rounding picks the element.
Array nearest(const Array& source, const AxisResize& resize, const Resampling& how) {
    const int64_t sourceSize = source.shape()[resize.axis];
    Shape positions(resize.size, -1);
    for (int64_t position = 0; position < resize.size; ++position) {
        const auto x = sourceCoordinate<float>(position, sourceSize, resize, how.coordinates);
        if (!x)
            continue;
        const double rounded = how.rounding == "floor"               ? std::floor(*x)
                               : how.rounding == "ceil"              ? std::ceil(*x)
                               : how.rounding == "round_prefer_ceil" ? std::floor(*x + 0.5)
                                                                     : std::ceil(*x - 0.5);
        positions[position] =
            static_cast<int64_t>(std::fmin(std::fmax(rounded, 0), static_cast<double>(sourceSize - 1)));
    }
    const bool fills = std::ranges::contains(positions, -1);
    return take(source, resize.axis, positions, fills ? Array::scalar(how.outsideValue).as(source.type()) : Array{});
}

// The taps of each position, which has none where it lies outside a crop.
struct Filter {
    std::vector<Tap> taps;
    Shape starts{0};

    std::span<const Tap> at(int64_t position) const {
        return std::span(taps).subspan(starts[position], starts[position + 1] - starts[position]);
    }
};

Filter filterOf(int64_t sourceSize, const AxisResize& resize, const Resampling& how) {
    const bool isCubic = how.mode == "cubic";
    const double narrowing = how.antialiases ? std::min(resize.scale, 1.0) : 1;
    const double reach = (isCubic ? 2 : 1) / narrowing;
    Filter filter;
    for (int64_t position = 0; position < resize.size; ++position) {
        if (const auto x = sourceCoordinate<double>(position, sourceSize, resize, how.coordinates)) {
            double total = 0;
            for (auto index = static_cast<int64_t>(std::ceil(*x - reach)); static_cast<double>(index) <= *x + reach;
                 ++index) {
                const double distance = std::abs(static_cast<double>(index) - *x) * narrowing;
                const double weight =
                    isCubic ? cubicWeight(distance, how.cubicCoefficient) : std::max(1 - distance, 0.0);
                const int64_t inside = std::clamp<int64_t>(index, 0, sourceSize - 1);
                if (weight == 0 || (how.excludesOutside && inside != index))
                    continue;
                filter.taps.push_back({inside, weight});
                total += weight;
            }
            for (Tap& tap : std::span(filter.taps).subspan(filter.starts.back()))
                tap.weight /= total;
        }
        filter.starts.push_back(std::ssize(filter.taps));
    }
    return filter;
}

template <class T>
void applyFilter(const Filter& filter, const AroundAxis& from, const T* source, T* result, T outsideValue) {
    const int64_t size = std::ssize(filter.starts) - 1;
    const int64_t inner = from.inner;
    parallelFor(from.outer, 4 * size * inner, [&](int64_t begin, int64_t end) {
        for (int64_t outer = begin; outer < end; ++outer) {
            const T* plane = source + outer * from.size * inner;
            for (int64_t position = 0; position < size; ++position) {
                T* to = result + (outer * size + position) * inner;
                const std::span<const Tap> taps = filter.at(position);
                if (inner == 1) {
                    T sum = taps.empty() ? outsideValue : 0;
                    for (const Tap& tap : taps)
                        sum += static_cast<T>(tap.weight) * plane[tap.index];
                    *to = sum;
                    continue;
                }
                std::fill_n(to, inner, taps.empty() ? outsideValue : 0);
                for (const Tap& tap : taps) {
                    const T* row = plane + tap.index * inner;
                    const auto weight = static_cast<T>(tap.weight);
#pragma omp simd
                    for (int64_t i = 0; i < inner; ++i)
                        to[i] += weight * row[i];
                }
            }
        }
    });
}

} // namespace

Array resampled(const Array& source, const AxisResize& resize, const Resampling& how) {
    if (how.mode == "nearest")
        return nearest(source, resize, how);
    Array result(source.type(), withSize(source.shape(), resize.axis, resize.size));
    const AroundAxis from(source.shape(), resize.axis);
    const Filter filter = filterOf(from.size, resize, how);
    withFloatType(source.type(), [&]<class T> {
        applyFilter(filter, from, source.values<T>().data(), result.writable<T>().data(),
                    static_cast<T>(how.outsideValue));
    });
    return result;
}

double cubicWeight(double distance, double coefficient) {
    if (distance < 1)
        return ((coefficient + 2) * distance - (coefficient + 3)) * distance * distance + 1;
    return distance < 2 ? coefficient * (distance - 1) * (distance - 2) * (distance - 2) : 0;
}

} // namespace tensorloom::ops
