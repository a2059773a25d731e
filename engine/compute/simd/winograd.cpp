#include "engine/compute/simd/winograd.h"

#include "engine/compute/workers.h"

#include <atomic>
#include <numeric>

// clang-format off
#include "engine/compute/simd/targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/compute/simd/winograd.cpp"
#include <hwy/foreach_target.h>
#include "engine/compute/simd/vectors.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace tensorloom::HWY_NAMESPACE {
namespace {

template <int kSide>
using Line = std::array<Vector, kSide>;

HWY_INLINE Line<4> spread(const Line<4>& d) {
    return {d[0] - d[2], d[1] + d[2], d[2] - d[1], d[1] - d[3]};
}

HWY_INLINE Line<6> spread(const Line<6>& d) {
    const Vector evenNear = hn::NegMulAdd(all(4), d[2], d[4]);
    const Vector oddNear = hn::NegMulAdd(all(4), d[1], d[3]);
    const Vector evenFar = d[4] - d[2];
    const Vector oddFar = d[3] - d[1];
    return {hn::MulAdd(all(4), d[0] - d[2], evenFar),
            evenNear + oddNear,
            evenNear - oddNear,
            hn::MulAdd(all(2), oddFar, evenFar),
            hn::NegMulAdd(all(2), oddFar, evenFar),
            hn::NegMulAdd(all(4), oddFar, d[5] - d[3])};
}

HWY_INLINE Line<2> collected(const Line<4>& m) {
    return {m[0] + m[1] + m[2], m[1] - m[2] - m[3]};
}

HWY_INLINE Line<4> collected(const Line<6>& m) {
    const Vector evenNear = m[1] + m[2];
    const Vector oddNear = m[1] - m[2];
    const Vector evenFar = m[3] + m[4];
    const Vector oddFar = m[3] - m[4];
    return {m[0] + evenNear + evenFar, hn::MulAdd(all(2), oddFar, oddNear), hn::MulAdd(all(4), evenFar, evenNear),
            hn::MulAdd(all(8), oddFar, oddNear) + m[5]};
}

// Applies `transform` down the columns of a square, and then along its rows.
template <int kFrom, int kTo, class Read, class Transform, class Write>
HWY_INLINE void transformSquare(const Read& read, const Transform& transform, const Write& write) {
    std::array<Line<kTo>, kFrom> columns;
    Line<kFrom> line;
    TENSORLOOM_UNROLLED for (int x = 0; x < kFrom; ++x) {
        TENSORLOOM_UNROLLED for (int y = 0; y < kFrom; ++y) {
            line[y] = read(y * kFrom + x);
        }
        columns[x] = transform(line);
    }
    TENSORLOOM_UNROLLED for (int y = 0; y < kTo; ++y) {
        TENSORLOOM_UNROLLED for (int x = 0; x < kFrom; ++x) {
            line[x] = columns[x][y];
        }
        const Line<kTo> row = transform(line);
        TENSORLOOM_UNROLLED for (int x = 0; x < kTo; ++x) {
            write(y * kTo + x, row[x]);
        }
    }
}

template <int kSide>
HWY_FLATTEN void spreadTile(const float* const* pixels, int64_t channels, float* points) {
    forVectors(channels, [=](int64_t at, auto lanes) HWY_ATTR {
        transformSquare<kSide + 2, kSide + 2>([=](int pixel) HWY_ATTR { return lanes.load(pixels[pixel] + at); },
                                              [](const Line<kSide + 2>& line) HWY_ATTR { return spread(line); },
                                              [=](int point, Vector value)
                                                  HWY_ATTR { lanes.store(value, points + point * channels + at); });
    });
}

// A place is -1 where the tile hangs over the edge. Returns whether all sums are finite.
template <int kSide>
HWY_FLATTEN bool collectTile(const float* points, int64_t filters, const Epilogue& epilogue, const int64_t* places,
                             float* result) {
    const Vector low = all(epilogue.activation.low());
    const Vector high = all(epilogue.activation.high());
    const float* residual = epilogue.residual;
    Vector zeroOrNaN = all(0);
    forVectors(filters, [&](int64_t at, auto lanes) HWY_ATTR {
        const Vector bias = epilogue.bias ? lanes.load(epilogue.bias + at) : all(0);
        transformSquare<kSide + 2, kSide>([=](int point) HWY_ATTR { return lanes.load(points + point * filters + at); },
                                          [](const Line<kSide + 2>& line) HWY_ATTR { return collected(line); },
                                          [=, &zeroOrNaN](int pixel, Vector sum) HWY_ATTR {
                                              if (places[pixel] < 0)
                                                  return;
                                              zeroOrNaN = hn::MulAdd(sum, all(0), zeroOrNaN);
                                              if (residual)
                                                  sum += lanes.load(residual + places[pixel] + at);
                                              lanes.store(clamped(sum + bias, low, high), result + places[pixel] + at);
                                          });
    });
    return hn::AllFalse(kFloats, hn::IsNaN(zeroOrNaN));
}

void spreadAnyTile(int64_t side, const float* const* pixels, int64_t channels, float* points) {
    (side == 2 ? spreadTile<2> : spreadTile<4>)(pixels, channels, points);
}

bool collectAnyTile(int64_t side, const float* points, int64_t filters, const Epilogue& epilogue, const int64_t* places,
                    float* result) {
    return (side == 2 ? collectTile<2> : collectTile<4>)(points, filters, epilogue, places, result);
}

} // namespace
} // namespace tensorloom::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensorloom {

HWY_EXPORT(spreadAnyTile);
HWY_EXPORT(collectAnyTile);

namespace {

constexpr int64_t kMostPoints = 36;
constexpr int64_t kMostTilesAtOnce = 216;
constexpr int64_t kSkew = 16; // keeps tiles from falling into the same sets of the cache

int64_t tilesAlong(const WindowAxis& axis, int64_t side) {
    return (axis.result + side - 1) / side;
}

int64_t tilesOf(const ImageWindow& window, int64_t side) {
    return window.images * tilesAlong(window.down, side) * tilesAlong(window.across, side);
}

// Of each pixel under a tile, in the source or in the result: its number, or -1 outside the image.
std::array<int64_t, kMostPoints> pixelsOf(const ImageWindow& window, int64_t side, int64_t tile, bool isOfSource) {
    const int64_t across = tilesAlong(window.across, side);
    const int64_t down = tilesAlong(window.down, side);
    const int64_t height = isOfSource ? window.down.source : window.down.result;
    const int64_t width = isOfSource ? window.across.source : window.across.result;
    const int64_t top = tile / across % down * side - (isOfSource ? window.down.padBefore : 0);
    const int64_t left = tile % across * side - (isOfSource ? window.across.padBefore : 0);
    const int64_t reach = isOfSource ? side + 2 : side;
    const int64_t image = tile / across / down;
    std::array<int64_t, kMostPoints> pixels;
    auto* pixel = pixels.begin();
    for (int64_t y = top; y < top + reach; ++y)
        for (int64_t x = left; x < left + reach; ++x)
            *pixel++ = y < 0 || y >= height || x < 0 || x >= width ? -1 : (image * height + y) * width + x;
    return pixels;
}

using Taps = std::array<float, 3>;
constexpr std::array<Taps, 4> kForSide2{{{1, 0, 0}, {0.5, 0.5, 0.5}, {0.5, -0.5, 0.5}, {0, 0, 1}}};
constexpr std::array<Taps, 6> kForSide4{{{1.0F / 4, 0, 0},
                                         {-1.0F / 6, -1.0F / 6, -1.0F / 6},
                                         {-1.0F / 6, 1.0F / 6, -1.0F / 6},
                                         {1.0F / 24, 1.0F / 12, 1.0F / 6},
                                         {1.0F / 24, -1.0F / 12, 1.0F / 6},
                                         {0, 0, 1}}};

} // namespace

// Costs are in multiply-adds for each pair of channels. Weights come from memory, which bounds a product of few rows.
int64_t WinogradConvolution::bestTileSide(const ImageWindow& window, int64_t filters) {
    constexpr double kCostOfFetching = 14;
    constexpr double kCostOfTransforming = 16;
    for (const WindowAxis& axis : {window.down, window.across})
        if (axis.taps != 3 || axis.stride != 1 || axis.dilation != 1)
            return 0;
    const double transforms =
        kCostOfTransforming / static_cast<double>(filters) + kCostOfTransforming / static_cast<double>(window.channels);
    std::pair<double, int64_t> best{9 * (static_cast<double>(tilesOf(window, 1)) + kCostOfFetching), 0};
    for (const int64_t side : {2, 4}) {
        const double perPoint = static_cast<double>(tilesOf(window, side)) * (1 + transforms) + kCostOfFetching;
        best = std::min(best, {static_cast<double>((side + 2) * (side + 2)) * perPoint, side});
    }
    return best.second;
}

WinogradConvolution::WinogradConvolution(const ImageWindow& window, int64_t filters, int64_t tileSide)
    : m_window(window), m_filters(filters), m_tileSide(tileSide), m_points((tileSide + 2) * (tileSide + 2)),
      m_tiles(tilesOf(window, tileSide)), m_tilesAtOnce(std::min(m_tiles, kMostTilesAtOnce)),
      m_sourceStride(m_points * window.channels + kSkew), m_sumStride(m_points * filters + kSkew),
      m_matrix(window.channels, filters),
      m_offsets{offsetsOf({m_tilesAtOnce}, {m_sourceStride}), offsetsOf({window.channels}, {1})},
      m_zeros(window.channels) {}

void WinogradConvolution::pack(const float* weights, float* packed) const {
    const auto rows = m_tileSide == 2 ? std::span<const Taps>(kForSide2) : std::span<const Taps>(kForSide4);
    const int64_t pairs = m_filters * m_window.channels;
    parallelFor(m_points, pairs, [&](int64_t begin, int64_t end) {
        std::vector<float> matrix(pairs);
        for (int64_t point = begin; point < end; ++point) {
            std::array<float, 9> factors;
            for (size_t tap = 0; tap < factors.size(); ++tap)
                factors[tap] = rows[point / rows.size()][tap / 3] * rows[point % rows.size()][tap % 3];
            for (int64_t pair = 0; pair < pairs; ++pair)
                matrix[pair] = std::inner_product(factors.begin(), factors.end(), weights + pair * 9, 0.0F);
            m_matrix.at(packed + point * m_matrix.floatCount()).pack(matrix.data(), m_offsets.depth, m_window.channels);
        }
    });
}

bool WinogradConvolution::run(const float* source, float* packed, const Epilogue& epilogue, float* scratch,
                              float* result) const {
    const int64_t channels = m_window.channels;
    float* sums = scratch + m_tilesAtOnce * m_sourceStride;
    std::atomic<bool> isFinite = true;
    for (int64_t first = 0; first < m_tiles; first += m_tilesAtOnce) {
        const int64_t tiles = std::min(m_tilesAtOnce, m_tiles - first);
        const auto spread = [&](int64_t begin, int64_t end) {
            for (int64_t tile = begin; tile < end; ++tile) {
                const auto numbers = pixelsOf(m_window, m_tileSide, first + tile, true);
                std::array<const float*, kMostPoints> pixels;
                for (int64_t point = 0; point < m_points; ++point)
                    pixels[point] = numbers[point] < 0 ? m_zeros.data() : source + numbers[point] * channels;
                HWY_DYNAMIC_DISPATCH(spreadAnyTile)(m_tileSide, pixels.data(), channels,
                                                    scratch + tile * m_sourceStride);
            }
        };
        const auto multiply = [&](int64_t, int64_t point) {
            float* matrix = packed + point * m_matrix.floatCount();
            m_matrix.at(matrix).multiply({.left = scratch + point * channels,
                                          .rowOffsets = std::span(m_offsets.rows).first(tiles),
                                          .depthOffsets = m_offsets.depth,
                                          .result = sums + point * m_filters,
                                          .resultStride = m_sumStride,
                                          .packedNext = matrix + m_matrix.floatCount()});
        };
        const auto collect = [&](int64_t begin, int64_t end) {
            for (int64_t tile = begin; tile < end; ++tile) {
                auto pixels = pixelsOf(m_window, m_tileSide, first + tile, false);
                const auto places = std::span(pixels).first(m_tileSide * m_tileSide);
                for (int64_t& place : places)
                    place *= m_filters;
                if (!HWY_DYNAMIC_DISPATCH(collectAnyTile)(m_tileSide, sums + tile * m_sumStride, m_filters, epilogue,
                                                          places.data(), result))
                    isFinite = false;
                for (const int64_t place : places)
                    if (place >= 0 && epilogue.activation.needsOwnPass())
                        activate(epilogue.activation, result + place, result + place, m_filters);
            }
        };
        parallelFor(tiles, m_sourceStride, std::cref(spread));
        forItemsOfWorkers(workerCount(), m_points, tiles * channels * m_filters, multiply);
        parallelFor(tiles, m_sumStride, std::cref(collect));
    }
    return isFinite;
}

} // namespace tensorloom
#endif
