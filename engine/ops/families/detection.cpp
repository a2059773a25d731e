// Ops on boxes and regions of images.

#include "engine/ops/families/point_sampler.h"
#include "engine/ops/families/window.h"

namespace tensorloom::ops {
namespace {

void inferNonMaxSuppression(ShapeContext& op) {
    for (const int operand : {2, 3, 4})
        op.requireOneElement(operand);
    op.setDims(0, {Dim{}, 3});
    op.requireRank(0, 3);
    op.requireRank(1, 3);
    const Dims& boxes = op.dims(0);
    if (!op.unify(boxes[2], 4))
        fail("The last size of {} must be 4: the numbers that describe a box.", op.describe(0));
    op.requireDims(1, {boxes[0], op.dims(1)[1], boxes[1]});
    const Dim most = op.has(2) ? op.single(2) : 0;
    const Dim perClass = most.isKnown() ? minOf(maxOf(most, 0), boxes[1]) : boxes[1];
    op.setDims(0, {op.fresh("kept", boxes[0] * op.dims(1)[1] * perClass), 3});
}

struct Box {
    std::array<float, 2> low{};
    std::array<float, 2> high{};

    Box(const float* numbers, bool isCentred) {
        for (int axis = 0; axis < 2; ++axis) {
            const float a = numbers[axis];
            const float b = numbers[axis + 2];
            low[axis] = isCentred ? a - b / 2 : std::min(a, b);
            high[axis] = isCentred ? a + b / 2 : std::max(a, b);
        }
    }

    float area() const { return (high[0] - low[0]) * (high[1] - low[1]); }
};

// The shared area over the area that the two cover together.
float overlap(const Box& a, const Box& b) {
    float shared = 1;
    for (int axis = 0; axis < 2; ++axis)
        shared *= std::max(std::min(a.high[axis], b.high[axis]) - std::max(a.low[axis], b.low[axis]), 0.0F);
    return shared > 0 ? shared / (a.area() + b.area() - shared) : 0;
}

// Best first; a NaN is never a candidate.
Shape candidatesOf(std::span<const float> scores, std::optional<float> threshold) {
    Shape candidates;
    for (int64_t box = 0; box < std::ssize(scores); ++box)
        if (threshold ? scores[box] > *threshold : !std::isnan(scores[box]))
            candidates.push_back(box);
    std::ranges::stable_sort(candidates, [&](int64_t a, int64_t b) { return scores[a] > scores[b]; });
    return candidates;
}

void evaluateNonMaxSuppression(KernelContext& op) {
    const auto most = op.single<int64_t>(2);
    const auto mostOverlap = op.single<float>(3);
    if (!(mostOverlap >= 0 && mostOverlap <= 1))
        fail("iou_threshold must be from 0 to 1, and is {}.", mostOverlap);
    const auto threshold = op.has(4) ? std::optional(op.single<float>(4)) : std::nullopt;
    const bool isCentred = op.flag("center_point_box");
    const int64_t count = op.shape(1)[2];
    Shape selected;
    for (Odometer group(slice(op.shape(1), 0, 2)); group && count > 0; ++group) {
        std::vector<Box> kept;
        for (const int64_t index : candidatesOf(op.in<float>(1).subspan(group.flat() * count, count), threshold)) {
            if (std::ssize(kept) >= most)
                break;
            const Box box(&op.in<float>(0)[(group[0] * count + index) * 4], isCentred);
            if (std::ranges::any_of(kept, [&](const Box& better) { return overlap(box, better) > mostOverlap; }))
                continue;
            kept.push_back(box);
            selected.insert(selected.end(), {group[0], group[1], index});
        }
    }
    op.setResult(0, Array::of({std::ssize(selected) / 3, 3}, selected));
}

void inferRegionPooling(ShapeContext& op, int64_t numbersPerRegion, const Dims& cells) {
    op.requireRank(0, 4);
    op.requireRank(1, 2);
    if (!op.unify(op.dims(1)[1], numbersPerRegion))
        fail("{} needs {} numbers for each region.", op.describe(1), numbersPerRegion);
    op.setDims(0, concat({op.dims(1)[0], op.dims(0)[1]}, cells));
}

bool shiftsByHalf(const OpView& op) {
    return op.choice("coordinate_transformation_mode", {"output_half_pixel", "half_pixel"}) == "half_pixel";
}

void inferRoiAlign(ShapeContext& op) {
    op.choice("mode", {"avg", "max"});
    op.integerAtLeast("sampling_ratio", 0);
    shiftsByHalf(op);
    inferRegionPooling(op, 4, {op.integerAtLeast("output_height", 1), op.integerAtLeast("output_width", 1)});
    if (op.type(2).dims && (op.rank(2) != 1 || !op.unify(op.dims(2)[0], op.dims(1)[0])))
        fail("{} needs one index for each region in {}.", op.describe(2), op.describe(1));
}

// A region along one axis: where its cells start, and how many points each is read at.
struct RegionAxis {
    double start;
    double cellSize;
    int64_t points;

    RegionAxis(const OpView& op, double from, double to, int64_t cells) {
        constexpr double kMostPoints = 1 << 14;
        const double scale = op.number("spatial_scale");
        const double length = (to - from) * scale;
        start = from * scale - (shiftsByHalf(op) ? 0.5 : 0);
        cellSize = (shiftsByHalf(op) ? length : std::max(length, 1.0)) / static_cast<double>(cells);
        const int64_t ratio = op.integer("sampling_ratio");
        const double wanted = ratio > 0 ? static_cast<double>(ratio) : std::ceil(static_cast<float>(cellSize));
        if (!(wanted <= kMostPoints))
            fail("The region from {} to {} needs {} points along a cell, and the limit is {}.", from, to, wanted,
                 kMostPoints);
        points = static_cast<int64_t>(std::max(wanted, 0.0));
    }

    // Nothing where the point is more than one element off the image.
    std::optional<double> at(int64_t cell, int64_t point, int64_t size) const {
        const double x = start + cellSize * (static_cast<double>(cell) +
                                             (static_cast<double>(point) + 0.5) / static_cast<double>(points));
        const auto end = static_cast<double>(size);
        return x >= -1 && x <= end ? std::optional(std::max(std::min(x, end - 1), 0.0)) : std::nullopt;
    }
};

// ONNX's "max" takes the largest weighted neighbour, without adding a point's neighbours up.
double largestTap(std::span<const Tap> taps, const double* image) {
    double largest = taps.empty() ? 0 : -INFINITY;
    for (const Tap& tap : taps)
        largest = std::max(largest, tap.weight * image[tap.index]);
    return largest;
}

void evaluateRoiAlign(KernelContext& op) {
    const Shape shape = op.resultShape(0);
    const Shape sizes = spatial(op.shape(0));
    const int64_t channels = shape[1];
    const int64_t cells = shape[2] * shape[3];
    const bool takesMax = op.string("mode") == "max";
    const double* x = op.in<double>(0).data();
    const std::span<double> y = op.out<double>(0);
    std::ranges::fill(y, 0);
    PointSampler sampler(sizes, PointSampler::Blend::Linear, PointSampler::Beyond::Border);
    for (int64_t region = 0; region < shape[0]; ++region) {
        const double* corners = &op.in<double>(1)[4 * region];
        const RegionAxis rows(op, corners[1], corners[3], shape[2]);
        const RegionAxis columns(op, corners[0], corners[2], shape[3]);
        const int64_t points = rows.points * columns.points;
        const int64_t sample = checkedIndex(op.in<int64_t>(2)[region], op.shape(0)[0]);
        for (Odometer at({shape[2], shape[3], rows.points, columns.points}); at; ++at) {
            const auto row = rows.at(at[0], at[2], sizes[0]);
            const auto column = columns.at(at[1], at[3], sizes[1]);
            const auto taps = row && column ? sampler.tapsAt(std::array{*row, *column}) : std::span<const Tap>{};
            for (int64_t channel = 0; channel < channels; ++channel) {
                const double* image = x + (sample * channels + channel) * sizes[0] * sizes[1];
                double& cell = y[(region * channels + channel) * cells + at.flat() / points];
                if (takesMax)
                    cell = std::max(at.flat() % points == 0 ? -INFINITY : cell, largestTap(taps, image));
                else
                    cell += blended(taps, image) / static_cast<double>(points);
            }
        }
    }
}

// The shift by half an element came with opset 16, as the default.
void changeRoiAlign(VersionChange& op) {
    if (op.risesTo(16))
        op.setAttribute("coordinate_transformation_mode", std::string("output_half_pixel"));
    if (op.fallsBelow(16) && shiftsByHalf(op))
        op.refuse("half_pixel coordinates");
    if (op.fallsBelow(16))
        op.removeAttribute("coordinate_transformation_mode");
}

void inferMaxRoiPool(ShapeContext& op) {
    if (op.integers("pooled_shape").size() != 2)
        fail("pooled_shape needs a height and a width, and has {}.",
             counted(std::ssize(op.integers("pooled_shape")), "number"));
    inferRegionPooling(op, 5, toDims(perAxis(op, "pooled_shape", 2, 1)));
}

// The elements that one cell of a region covers along an axis. Rounding in float32 decides the borders.
std::pair<int64_t, int64_t> cellRange(float from, float to, int64_t cell, int64_t cells, int64_t size) {
    const float start = std::round(from);
    const float cellSize = std::max(std::round(to) - start + 1, 1.0F) / static_cast<float>(cells);
    const auto within = [&](float x) { return static_cast<int64_t>(std::fmin(std::fmax(x, 0), size)); };
    return {within(start + std::floor(static_cast<float>(cell) * cellSize)),
            within(start + std::ceil(static_cast<float>(cell + 1) * cellSize))};
}

void evaluateMaxRoiPool(KernelContext& op) {
    const Shape shape = op.resultShape(0);
    const Shape& input = op.shape(0);
    const float scale = op.number("spatial_scale");
    const std::span<const double> x = op.in<double>(0);
    const std::span<const float> regions = op.in<float>(1);
    const std::span<double> y = op.out<double>(0);
    for (Odometer at(shape); at; ++at) {
        const float* region = &regions[5 * at[0]];
        if (!(region[0] >= 0 && region[0] < static_cast<float>(input[0])))
            fail("A region names the image {}, and there are {}.", region[0], input[0]);
        const int64_t image = static_cast<int64_t>(region[0]) * input[1] + at[1];
        const auto [top, bottom] = cellRange(region[2] * scale, region[4] * scale, at[2], shape[2], input[2]);
        const auto [left, right] = cellRange(region[1] * scale, region[3] * scale, at[3], shape[3], input[3]);
        double largest = top < bottom && left < right ? -INFINITY : 0;
        for (int64_t row = top; row < bottom; ++row)
            for (int64_t column = left; column < right; ++column)
                largest = std::max(largest, x[(image * input[2] + row) * input[3] + column]);
        y[at.flat()] = largest;
    }
}

} // namespace

std::vector<OpDef> detectionOps() {
    return {
        {.name = "NonMaxSuppression",
         .family = OpFamily::Vision,
         .summary = "Keeps the best boxes, and drops those that overlap a better one.",
         .infer = inferNonMaxSuppression,
         .evaluate = evaluateNonMaxSuppression,
         .traits = {operandsFrom(Setting, 2)}},
        {.name = "RoiAlign",
         .family = OpFamily::Vision,
         .summary = "Resamples each region of an image to a fixed size.",
         .infer = inferRoiAlign,
         .evaluate = evaluateRoiAlign,
         .changeVersion = changeRoiAlign},
        {.name = "MaxRoiPool",
         .family = OpFamily::Vision,
         .summary = "Pools each region of an image to a fixed size.",
         .infer = inferMaxRoiPool,
         .evaluate = evaluateMaxRoiPool},
    };
}

} // namespace tensorloom::ops
