#include "engine/ops/families/common.h"
#include "engine/ops/families/resampling.h"
#include "engine/tensor/convert.h"

namespace tensorloom::ops {
namespace {

constexpr int kCrop = 1;
constexpr int kSizes = 3;

// Upsample, and Resize at opset 10, have only scales and a mode.
bool isEarly(const OpView& op) {
    return op.version() < 11;
}

int scalesOperand(const OpView& op) {
    return isEarly(op) ? 1 : 2;
}

std::vector<float> scalesAttribute(const OpView& op) {
    return op.version() < 7 ? std::vector<float>{1, 1, op.number("height_scale"), op.number("width_scale")}
                            : op.numbers("scales");
}

Resampling resamplingOf(const OpView& op) {
    if (isEarly(op))
        return {op.choice("mode", {"nearest", "linear", "bilinear"}), "asymmetric", "floor"};
    return {op.choice("mode", {"nearest", "linear", "cubic"}),
            op.choice("coordinate_transformation_mode",
                      {"half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric", "tf_crop_and_resize",
                       op.version() < 19 ? "tf_half_pixel_for_nn" : "half_pixel_symmetric"}),
            op.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}),
            op.number("cubic_coeff_a"),
            op.flag("antialias"),
            op.flag("exclude_outside"),
            op.number("extrapolation_value")};
}

Shape resizedAxes(const OpView& op, int64_t rank) {
    return op.integers("axes").empty() ? countingUpTo(rank) : normalAxes(op.integers("axes"), rank);
}

std::string aspectPolicy(const OpView& op) {
    return op.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
}

// The one scale for all axes where the aspect ratio is kept.
double commonScale(const OpView& op, const Shape& from, const Shape& to) {
    std::vector<double> scales;
    for (size_t i = 0; i < from.size(); ++i)
        if (from[i] > 0)
            scales.push_back(static_cast<double>(to[i]) / static_cast<double>(from[i]));
    return scales.empty() ? 1 : aspectPolicy(op) == "not_larger" ? std::ranges::min(scales) : std::ranges::max(scales);
}

void requireEntries(const ShapeContext& op, int operand, int64_t count) {
    if (op.type(operand).dims && (op.rank(operand) != 1 || !op.unify(op.dims(operand)[0], count)))
        fail("{} must be a list of {} to resize {}.", op.describe(operand), counted(count, "number"), op.describe(0));
}

Dim scaledSize(ShapeContext& op, const Dim& size, float scale) {
    if (!(scale > 0) || std::isinf(scale) || (op.opType() == "Upsample" && scale < 1))
        fail("scales holds {}, but each must be {}.", scale, op.opType() == "Upsample" ? "at least 1" : "above 0");
    if (const auto fraction = asFraction(scale))
        return floorDiv(size * fraction->first, fraction->second);
    // A product in float32 makes 7 of 10 × 0.7, as exporters expect.
    return size.number() ? Dim(truncateToInt64(static_cast<float>(*size.number()) * scale)) : op.fresh("size");
}

Dims sizesByScales(ShapeContext& op, Dims sizes) {
    const int operand = scalesOperand(op);
    if (op.has(operand))
        requireEntries(op, operand, std::ssize(sizes));
    if (op.has(operand) && !op.constant(operand)) {
        const auto known = op.elements(operand);
        for (size_t i = 0; i < sizes.size(); ++i) {
            sizes[i] = known ? floorDiv(sizes[i] * known->numerators[i], known->denominator) : Dim{};
            sizes[i] = sizes[i].isKnown() ? sizes[i] : op.fresh("size");
        }
        return sizes;
    }
    const std::vector<float> scales = op.has(operand) ? op.constant(operand)->toVector<float>() : scalesAttribute(op);
    if (scales.size() != sizes.size())
        fail("scales needs one number for each axis of {}, and has {}.", op.describe(0), scales.size());
    for (size_t i = 0; i < sizes.size(); ++i)
        sizes[i] = scaledSize(op, sizes[i], scales[i]);
    return sizes;
}

Dims sizesAsGiven(ShapeContext& op, const Dims& from) {
    requireEntries(op, kSizes, std::ssize(from));
    Dims sizes = op.type(kSizes).shape() ? sizesFrom(op, kSizes) : Dims(from.size());
    const bool keepsAspect = aspectPolicy(op) != "stretch";
    const auto given = toShape(sizes);
    const auto original = toShape(from);
    for (size_t i = 0; i < sizes.size(); ++i) {
        if (keepsAspect && given && original)
            sizes[i] = truncateToInt64(commonScale(op, *original, *given) * static_cast<double>((*original)[i]) + 0.5);
        else if (keepsAspect || !sizes[i].isKnown())
            sizes[i] = op.fresh("size");
        if (from[i] == 0 && equal(sizes[i], 0) == Truth::No)
            fail("{} is empty, so there is nothing to stretch to the size {}.", op.describe(0), sizes[i].text());
    }
    return sizes;
}

// An empty list counts as left out.
bool isGiven(const ShapeContext& op, int operand) {
    return op.has(operand) && op.type(operand).dims != Dims{0};
}

void inferResize(ShapeContext& op) {
    const Resampling how = resamplingOf(op);
    aspectPolicy(op);
    if (how.mode != "nearest" && op.type(0).isKnown() && !isFloat(op.element(0)) && !isInteger(op.element(0)))
        fail("The mode \"{}\" blends numbers, and X is {}.", how.mode, nameOf(op.element(0)));
    const bool usesSizes = isGiven(op, kSizes);
    if (!isEarly(op) && !usesSizes && !isGiven(op, 2))
        fail("It needs either scales or sizes.");
    if (usesSizes && isGiven(op, 2) && op.type(2).shape() && op.type(kSizes).shape())
        fail("It takes either scales or sizes, and has both.");
    Dims dims = op.dims(0);
    const Shape axes = resizedAxes(op, op.rank(0));
    if (how.coordinates == "tf_crop_and_resize" && isGiven(op, kCrop))
        requireEntries(op, kCrop, 2 * std::ssize(axes));
    Dims from;
    for (const int64_t axis : axes)
        from.push_back(dims[axis]);
    const Dims to = usesSizes ? sizesAsGiven(op, from) : sizesByScales(op, from);
    for (size_t i = 0; i < axes.size(); ++i)
        dims[axes[i]] = to[i];
    op.setDims(0, std::move(dims));
}

// The axes that change, in the order that does least work: shrinking ones first, and then inner ones.
std::vector<AxisResize> resizesOf(KernelContext& op, const Resampling& how) {
    const Shape axes = resizedAxes(op, op.rank(0));
    const Shape result = op.resultShape(0);
    const std::span<const int64_t> sizes = op.in<int64_t>(kSizes);
    const std::vector<float> scales =
        op.has(scalesOperand(op)) ? op.operand(scalesOperand(op)).toVector<float>() : scalesAttribute(op);
    const bool crops = how.coordinates == "tf_crop_and_resize" && !op.in<double>(kCrop).empty();
    Shape from;
    for (const int64_t axis : axes)
        from.push_back(op.shape(0)[axis]);

    std::vector<AxisResize> resizes;
    for (size_t i = 0; i < axes.size(); ++i) {
        AxisResize resize{.axis = axes[i], .size = result[axes[i]]};
        const bool isExact = !sizes.empty() && aspectPolicy(op) == "stretch";
        resize.scale = sizes.empty() ? scales[i]
                       : isExact     ? static_cast<double>(resize.size) / static_cast<double>(from[i])
                                     : commonScale(op, from, Shape(sizes.begin(), sizes.end()));
        resize.exactSize = isExact ? static_cast<double>(resize.size) : resize.scale * static_cast<double>(from[i]);
        if (crops) {
            resize.cropStart = op.in<double>(kCrop)[i];
            resize.cropEnd = op.in<double>(kCrop)[axes.size() + i];
        }
        if (resize.scale != 1 || resize.cropStart != 0 || resize.cropEnd != 1)
            resizes.push_back(resize);
    }
    std::ranges::sort(resizes, {}, [](const AxisResize& resize) { return std::pair{resize.scale > 1, -resize.axis}; });
    return resizes;
}

Array roundedInto(ElementType type, const Array& values) {
    const IntegerRange range = rangeOf(type);
    Array rounded(values.type(), values.shape());
    std::ranges::transform(values.values<double>(), rounded.writable<double>().begin(), [&](double value) {
        return std::clamp(std::nearbyint(value), static_cast<double>(range.lowest), static_cast<double>(range.highest));
    });
    return rounded;
}

void evaluateResize(KernelContext& op) {
    Resampling how = resamplingOf(op);
    const ElementType type = op.element(0);
    const bool blends = how.mode != "nearest";
    // Asking for the result first refuses an impossible size before any work is done.
    op.result(0);
    Array array = !blends ? op.operand(0)
                          : op.operand(0).as(isInteger(type) || type == ElementType::Float64 ? ElementType::Float64
                                                                                             : ElementType::Float32);
    for (const AxisResize& resize : resizesOf(op, how)) {
        if (isEarly(op))
            how.rounding = resize.scale < 1 ? "ceil" : "floor";
        array = resampled(array, resize, how);
    }
    op.setResult(0, blends && isInteger(type) ? roundedInto(type, array) : array);
}

TensorId emptyList(VersionChange& op) {
    return op.addConstant(Array::list<float>({}), "unused");
}

// Early versions round down on the axes that grow and up on those that shrink, which takes two ops to say later.
void riseFromEarly(VersionChange& op) {
    TensorId scales = op.has(1) ? op.operand(1) : op.addConstant(Array::list(scalesAttribute(op)), "scales");
    for (const std::string_view name : {"scales", "height_scale", "width_scale"})
        op.removeAttribute(name);
    if (op.string("mode") == "bilinear")
        op.setAttribute("mode", std::string("linear"));
    if (op.target() >= 10)
        op.setOpType("Resize");
    if (op.target() < 11) {
        op.setOperand(1, scales);
        return;
    }
    const TensorId crop = op.target() < 13 ? emptyList(op) : TensorId{};
    const Attribute coordinates{"coordinate_transformation_mode", std::string("asymmetric")};
    const auto shrinks = [](float scale) { return scale < 1; };
    TensorId source = op.operand(0);
    if (op.opType() == "Resize" && op.string("mode") == "nearest" &&
        (!op.facts(1).constant || std::ranges::any_of(op.constant(1).toVector<float>(), shrinks))) {
        const TensorId one = op.addConstant(Array::scalar(1.0F), "one");
        source = op.builder().addOp("Resize", {source, crop, op.builder().addOp("Min", {scales, one})},
                                    {coordinates, {"nearest_mode", std::string("ceil")}});
        scales = op.builder().addOp("Max", {scales, one});
    }
    op.setOperands({source, crop, scales});
    op.setAttribute(coordinates.name, coordinates.value);
    op.setAttribute("nearest_mode", std::string("floor"));
}

// One scale for every axis, which gives the same sizes as the op's own scales or sizes.
std::vector<float> fixedScales(const VersionChange& op) {
    const Shape axes = resizedAxes(op, op.rank(0));
    const bool usesSizes = op.has(kSizes);
    const std::vector<float> given = op.constant(usesSizes ? kSizes : scalesOperand(op)).toVector<float>();
    if (given.size() != axes.size())
        op.refuse("a list of scales that does not fit its input");
    std::vector<float> scales(op.rank(0), 1);
    for (size_t i = 0; i < axes.size(); ++i) {
        const auto size = static_cast<float>(usesSizes ? (*op.facts(0).type.dims)[axes[i]].number().value_or(0) : 1);
        scales[axes[i]] = given[i] / size;
        if (usesSizes && !(std::floor(scales[axes[i]] * size) == given[i]))
            op.refuse("these sizes as scales");
    }
    return scales;
}

void fallToEarly(VersionChange& op) {
    const Resampling how = resamplingOf(op);
    const std::vector<float> scales = fixedScales(op);
    const bool grows = std::ranges::all_of(scales, [](float scale) { return scale >= 1; });
    const bool repeats = std::ranges::all_of(scales, [](float scale) { return scale == std::floor(scale); });
    const bool isAsymmetric = how.coordinates == "asymmetric";
    const bool isSame = how.mode == "nearest" ? (isAsymmetric && how.rounding == "floor" && grows) ||
                                                    (how.coordinates.ends_with("half_pixel") &&
                                                     how.rounding.starts_with("round") && repeats)
                                              : isAsymmetric && how.mode != "cubic" && !how.antialiases;
    if (!isSame || aspectPolicy(op) != "stretch")
        op.refuse(text("{} resizing with {} coordinates", how.mode, how.coordinates));
    if (op.target() < 10 && !grows)
        op.refuse("a scale below 1");
    for (const AttributeSchema& attribute : op.resolved().schema->attributes)
        if (attribute.name != "mode")
            op.removeAttribute(attribute.name);
    op.setOperands({op.operand(0)});
    if (op.target() < 9)
        op.setAttribute("scales", scales);
    else
        op.setOperand(1, op.addConstant(Array::list(scales), "scales"));
    if (op.target() < 10)
        op.setOpType("Upsample");
}

// Before opset 18, the lists have an entry for every axis.
void spellOutAxes(VersionChange& op) {
    if (resamplingOf(op).coordinates == "tf_crop_and_resize")
        op.refuse("a crop of only some axes");
    const TensorId axes = op.addConstant(Array::list(resizedAxes(op, op.rank(0))), "axes");
    const int operand = op.has(kSizes) ? kSizes : 2;
    const TensorId unchanged = op.has(kSizes) ? op.builder().addOp("Shape", {op.operand(0)})
                                              : op.addConstant(Array::list(std::vector<float>(op.rank(0), 1)), "ones");
    op.setOperand(operand, op.builder().addOp("ScatterElements", {unchanged, axes, op.operand(operand)}));
}

void changeResize(VersionChange& op) {
    if (op.target() < 11 && (!isEarly(op) || op.fallsBelow(10) || op.fallsBelow(9))) {
        fallToEarly(op);
        return;
    }
    if (isEarly(op)) {
        if (op.risesTo(9) || op.risesTo(10) || op.risesTo(11))
            riseFromEarly(op);
        return;
    }
    const std::string coordinates = resamplingOf(op).coordinates;
    if ((op.fallsBelow(19) && coordinates == "half_pixel_symmetric") ||
        (op.risesTo(13) && coordinates == "tf_half_pixel_for_nn"))
        op.refuse(text("{} coordinates", coordinates));
    if (op.fallsBelow(18) && !op.integers("axes").empty())
        spellOutAxes(op);
    if (op.fallsBelow(18))
        op.removeAttribute("axes");
    if (op.risesTo(13) && op.has(kSizes))
        op.setOperand(2, {});
    for (const int operand : {kCrop, 2})
        if (op.fallsBelow(13) && !op.has(operand))
            op.setOperand(operand, emptyList(op));
}

OpDef resizeOp(std::string_view name, std::string_view summary) {
    return {.name = name,
            .family = OpFamily::Vision,
            .summary = summary,
            .infer = inferResize,
            .evaluate = evaluateResize,
            .changeVersion = changeResize,
            .traits = {operandsFrom(Setting, 1), operandsFrom(Sizes, 1)},
            .worksAlong = alongNoAxis};
}

} // namespace

std::vector<OpDef> resizeOps() {
    return {
        resizeOp("Resize", "Makes an image larger or smaller."),
        resizeOp("Upsample", "Makes an image larger; Resize replaces it from opset 10."),
    };
}

} // namespace tensorloom::ops
