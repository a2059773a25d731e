// Ops that read an image between its pixels.

#include "engine/autodiff/rule.h"
#include "engine/ops/families/window.h"

namespace tensorloom::autodiff {
namespace {

Term identityMatrix(const Term& size, ElementType element) {
    const Term along = positions(size);
    return cast(call("Equal", {unsqueeze(along, {1}), along}), element);
}

bool isGiven(const Chain& op, int operand) {
    return op.has(operand) && op.x(operand).facts().type.shape() != Shape{0};
}

// Resize is linear and treats each axis alone. So resizing the rows of an identity matrix gives its weights along one
// axis, in every mode. `entry` is the axis's place among the scales.
Term weightsOfResize(const Chain& op, int64_t axis, int64_t entry, int64_t entries) {
    const Term x = op.x();
    const auto own = [&](int operand, int64_t index) { return part(op.x(operand), 0, index, index + 1); };
    const auto listed = [&](int operand, double value) {
        return x.constant(Array::list<double>({value}).as(op.x(operand).element));
    };
    Terms operands{identityMatrix(x.size(axis), x.element), {}, {}, {}};
    if (op.string("coordinate_transformation_mode") == "tf_crop_and_resize" && isGiven(op, 1))
        operands[1] = concat({listed(1, 0), own(1, entry), listed(1, 1), own(1, entries + entry)}, 0);
    if (isGiven(op, 3))
        operands[3] = join({x.size(axis), op.y().size(axis)});
    else
        operands[2] = concat({listed(2, 1), own(2, entry)}, 0);
    return call("Resize", operands,
                op.attributes({"antialias", "coordinate_transformation_mode", "cubic_coeff_a", "exclude_outside",
                               "mode", "nearest_mode"}));
}

void resize(Chain& op) {
    if (isGiven(op, 3) && op.string("keep_aspect_ratio_policy") != "stretch")
        fail("It has no gradient where it keeps the aspect ratio.");
    const int64_t rank = op.x().rank();
    const Shape axes = op.integers("axes").empty() ? axesFrom(0, rank) : normalAxes(op.integers("axes"), rank);
    const std::optional<std::vector<double>> scales = op.knownNumbers(2);
    Term gradient = op.seed();
    for (int64_t entry = 0; entry < std::ssize(axes); ++entry) {
        const int64_t axis = axes[entry];
        const bool keepsSize = isGiven(op, 3) ? equal(op.x().dims()[axis], op.y().dims()[axis]) == Truth::Yes
                                              : scales && (*scales)[entry] == 1;
        if (keepsSize && op.string("coordinate_transformation_mode") != "tf_crop_and_resize")
            continue;
        Shape swapped = axesFrom(0, rank);
        std::swap(swapped[axis], swapped.back());
        const Term weights = transpose(weightsOfResize(op, axis, entry, std::ssize(axes)), {1, 0});
        gradient = transpose(call("MatMul", {transpose(gradient, swapped), weights}), swapped);
    }
    op.add(0, gradient);
}

// One pixel that a point reads along one axis.
struct Tap {
    Term index;
    Term weight;
};

// Folds a position back into the image, as a mirror at each border would.
Term reflected(const Term& position, const Term& size, bool alignsCorners) {
    const double low = alignsCorners ? 0 : -0.5;
    const Term span = alignsCorners ? call("Max", {size - 1, size.number(1)}) : size;
    const Term within = call("Mod", {call("Abs", {position - low}), span * 2}, {whole("fmod", 1)});
    return span - call("Abs", {within - span}) + low;
}

Term cubicWeight(const Term& distance, bool isNear) {
    constexpr double kSharpness = -0.75;
    const Term& d = distance;
    return isNear ? (d * (kSharpness + 2) - (kSharpness + 3)) * d * d + 1 : (((d - 5) * d + 8) * d - 4) * kSharpness;
}

std::vector<Tap> tapsAt(const OpTerms& op, const Term& coordinate, const Term& size) {
    const bool alignsCorners = op.flag("align_corners");
    const std::string mode = op.string("mode");
    const std::string padding = op.string("padding_mode");
    const auto clamped = [&](const Term& at) { return call("Min", {call("Max", {at, at.number(0)}), size - 1}); };
    const auto inside = [&](const Term& at) {
        return padding == "zeros" ? at : clamped(padding == "border" ? at : reflected(at, size, alignsCorners));
    };
    Term position = alignsCorners ? (coordinate + 1) * 0.5 * (size - 1) : ((coordinate + 1) * size - 1) * 0.5;
    if (mode != "cubic")
        position = inside(position);
    const Term base = call(mode == "nearest" ? "Round" : "Floor", {position});
    const Term past = position - base;
    std::vector<Tap> taps;
    if (mode == "nearest")
        taps = {{base, base.number(1)}};
    else if (mode == "linear")
        taps = {{base, 1 - past}, {base + 1, past}};
    else
        taps = {{inside(base - 1), cubicWeight(past + 1, false)},
                {inside(base), cubicWeight(past, true)},
                {inside(base + 1), cubicWeight(1 - past, true)},
                {inside(base + 2), cubicWeight(2 - past, false)}};
    for (Tap& tap : taps) {
        const Term index = clamped(tap.index);
        tap = {cast(index, ElementType::Int64), masked(call("Equal", {index, tap.index}), tap.weight)};
    }
    return taps;
}

Terms lowerGridSample(OpTerms& op) {
    const Term x = op.x();
    const int64_t axes = x.rank() - 2;
    const Term points = reshape(cast(op.x(1), x.element), x.integers({0, 1, -1, axes}));
    std::vector<Tap> corners;
    for (int64_t axis = 0; axis < axes; ++axis) {
        const Term size = x.size(2 + axis);
        const Term coordinate = call("Gather", {points, x.integer(axes - 1 - axis)}, {whole("axis", 3)});
        const std::vector<Tap> taps = tapsAt(op, coordinate, cast(size, x.element));
        std::vector<Tap> combined = axis == 0 ? taps : std::vector<Tap>{};
        for (const Tap& corner : corners)
            for (const Tap& tap : taps)
                combined.push_back({corner.index * size + tap.index, corner.weight * tap.weight});
        corners = std::move(combined);
    }
    const Term planes = reshape(x, x.integers({0, 0, -1}));
    const Term everyChannel = join({x.integers({1}), x.size(1), x.integers({1})});
    Terms parts;
    for (const Tap& corner : corners)
        parts.push_back(call("GatherElements", {planes, expand(corner.index, everyChannel)}, {whole("axis", 2)}) *
                        corner.weight);
    return {reshape(call("Sum", parts),
                    op.y().facts().type.shape() ? op.y().shape() : join({x.sizes(0, 2), op.x(1).sizes(1, 1 + axes)}))};
}

// Each tap samples the image where its offset points, and a 1×1 convolution weighs the taps.
Terms lowerDeformableConvolution(OpTerms& op) {
    const Term x = op.x();
    const std::optional<Shape> filters = op.x(1).facts().type.shape();
    if (x.rank() != 4 || !filters)
        fail("It has a gradient only for two spatial axes, and filters of a fixed shape.");
    const ops::Window window = ops::Window::sliding(op, ops::spatial(x.dims()), toDims(ops::spatial(*filters)));
    const int64_t taps = (*filters)[2] * (*filters)[3];
    const Term outputSizes = op.x(2).sizes(2, 4);
    const Term offsets = reshape(op.x(2), join({x.integers({-1, taps, 2}), outputSizes}));
    Terms coordinates;
    for (const int64_t axis : {1, 0}) {
        std::vector<double> starts;
        for (int64_t tap = 0; tap < taps; ++tap)
            starts.push_back(
                static_cast<double>((axis == 0 ? tap / (*filters)[3] : tap % (*filters)[3]) * window.dilations[axis] -
                                    *window.padsBefore[axis].number()));
        const Term steps =
            cast(positions(op.x(2).size(2 + axis)), x.element) * static_cast<double>(window.strides[axis]);
        const Term position = call("Gather", {offsets, x.integer(axis)}, {whole("axis", 2)}) +
                              (x.constant(Array::of<double>({taps, 1, 1}, starts).as(x.element)) +
                               unsqueeze(steps, axis == 0 ? Shape{1} : Shape{}));
        coordinates.push_back(unsqueeze((position * 2 + 1) / cast(x.size(2 + axis), x.element) - 1, {4}));
    }
    const Term perGroup = x.size(1) / x.integers({op.integer("offset_group")});
    const Term groups = reshape(x, join({x.integers({-1}), perGroup, x.sizes(2, 4)}));
    Term samples = call("GridSample", {groups, reshape(concat(coordinates, 4), x.integers({0, taps, -1, 2}))});
    if (op.has(4))
        samples = samples * reshape(op.x(4), join({x.integers({-1, 1, taps}), call("ReduceProd", {outputSizes})}));
    const Term columns =
        reshape(samples, join({x.size(0), x.integers({(*filters)[1] * op.integer("group") * taps}), outputSizes}));
    return {call("Conv", {columns, reshape(op.x(1), x.integers({0, -1, 1, 1})), op.x(3)}, op.attributes({"group"}))};
}

// For each region and bin, the weight of every pixel along one axis: [regions, bins, pixels].
Term weightsOfRegions(const Chain& op, int64_t axis) {
    const Term x = op.x();
    const int64_t bins = op.integer(axis == 2 ? "output_height" : "output_width");
    const bool isShifted = op.string("coordinate_transformation_mode") == "half_pixel";
    const auto corner = [&](int64_t column) {
        return unsqueeze(part(op.x(1), 1, column, column + 1), {2}) * op.number("spatial_scale") -
               (isShifted ? 0.5 : 0);
    };
    const Term start = corner(3 - axis);
    const Term length = corner(5 - axis) - start;
    const Term binSize = (isShifted ? length : call("Max", {length, x.number(1)})) * (1.0 / static_cast<double>(bins));
    const int64_t stated = op.integer("sampling_ratio");
    const Term count = stated > 0 ? x.number(static_cast<double>(stated)) : call("Ceil", {binSize});
    const Term most = stated > 0 ? x.integers({stated}) : cast(call("ReduceMax", {count}), ElementType::Int64);
    const Term divisor = call("Max", {count, x.number(1)});
    const Term sample = cast(positions(most), x.element);
    const Term bin = unsqueeze(cast(positions(x.integers({bins})), x.element), {1});
    const Term at = start + binSize * (bin + (sample + 0.5) / divisor);
    const Term size = cast(x.size(axis), x.element);
    const Term isOutside = call("Or", {less(at, -1), call("Greater", {at, size})});
    const Term counts = call("And", {call("Less", {sample, count}), call("Not", {isOutside})});
    const Term inside = call("Min", {call("Max", {at, x.number(0)}), size - 1});
    const Term distance = call("Abs", {unsqueeze(inside, {3}) - cast(positions(x.size(axis)), x.element)});
    return sumOver(masked(unsqueeze(counts, {3}), call("Relu", {1 - distance})), {2}) / divisor;
}

void alignRegions(Chain& op) {
    if (op.string("mode") != "avg")
        fail("It has a gradient only in the mode \"avg\".");
    const Term x = op.x();
    const Term images = cast(call("Equal", {unsqueeze(op.x(2), {1}), positions(x.size(0))}), x.element);
    const Term rows = call("Einsum", {images, weightsOfRegions(op, 2)}, {{"equation", "rn,rph->rpnh"}});
    const Term columns = call("Einsum", {op.seed(), weightsOfRegions(op, 3)}, {{"equation", "rcpq,rqw->rpcw"}});
    op.add(0, call("Einsum", {rows, columns}, {{"equation", "rpnh,rpcw->nchw"}}));
}

} // namespace

std::vector<Rule> samplingRules() {
    return {
        {"Resize", resize, kFirstOperand},
        {"RoiAlign", alignRegions, kFirstOperand},
        {.type = "GridSample", .lower = lowerGridSample},
        {.type = "DeformConv", .lower = lowerDeformableConvolution},
    };
}

} // namespace tensorloom::autodiff
