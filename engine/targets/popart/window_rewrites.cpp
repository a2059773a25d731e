// Convolutions, pools and resizing, in the forms that PopART reads as ONNX does.

#include "engine/ops/families/window.h"
#include "engine/targets/popart/rewrites.h"

namespace tensorloom::popart {
namespace {

using namespace autodiff;
using Results = std::optional<Terms>;

Term withPads(OpTerms& op, Terms operands, const Shape& pads, std::initializer_list<std::string_view> dropped,
              const Attributes& added = {}) {
    Attributes attributes = op.attributes();
    std::erase_if(attributes, [&](const Attribute& attribute) {
        return attribute.name == "auto_pad" || attribute.name == "pads" ||
               std::ranges::contains(dropped, attribute.name);
    });
    attributes.push_back({"pads", pads});
    attributes.append_range(added);
    return call(op.opType(), operands, attributes);
}

// PopART's auto_pad ignores dilation, and its ceil_mode keeps a last window that lies wholly in the padding.
Results explicitWindow(OpTerms& op) {
    if (op.wants(1))
        return {};
    const Shape from = ops::spatial(fixedShape(op.x()));
    const Shape to = ops::spatial(fixedShape(op.y()));
    const Shape kernel = op.has(1) ? ops::spatial(fixedShape(op.x(1))) : op.integers("kernel_shape");
    const ops::Window window = ops::Window::sliding(op, toDims(from), toDims(kernel));
    const Shape pads = ops::concat(ops::numbers(window.padsBefore), ops::numbers(window.padsAfter));
    bool roundsUp = false;
    for (size_t axis = 0; axis < from.size(); ++axis)
        roundsUp = roundsUp || (to[axis] - 1) * window.strides[axis] + *window.extent(axis).number() >
                                   from[axis] + pads[axis] + pads[from.size() + axis];
    if (op.string("auto_pad") == "NOTSET" && op.flag("ceil_mode") == roundsUp)
        return {};
    return Terms{
        withPads(op, op.operands(), pads, {"ceil_mode"}, roundsUp ? Attributes{whole("ceil_mode", 1)} : Attributes{})};
}

// Puts `stride` - 1 zeros after each item along an axis.
Term withGaps(const Term& x, Shape& shape, size_t axis, int64_t stride) {
    Shape pads(2 * (shape.size() + 1), 0);
    pads[shape.size() + 1 + axis + 1] = stride - 1;
    shape[axis] *= stride;
    return reshaped(call("Pad", {unsqueeze(x, {static_cast<int64_t>(axis) + 1}), x.integers(pads)}), shape);
}

// The zeros go between the pixels. Between the taps, they would spread a NaN to results that it does not reach.
Term asPlainConvolution(OpTerms& op, const ops::Window& window) {
    Term x = op.x();
    Shape shape = fixedShape(x);
    const auto rank = std::ssize(shape);
    Shape pads(2 * rank, 0);
    for (int64_t axis = 2; axis < rank; ++axis) {
        if (window.strides[axis - 2] > 1)
            x = withGaps(x, shape, axis, window.strides[axis - 2]);
        const int64_t reach = *window.extent(axis - 2).number() - 1;
        pads[axis] = reach - *window.padsBefore[axis - 2].number();
        pads[rank + axis] = fixedShape(op.y())[axis] + reach - shape[axis] - pads[axis];
    }
    const int64_t groups = op.integer("group");
    const Shape stored = fixedShape(op.x(1));
    const Shape kernel = ops::spatial(stored);
    const Term grouped = reshaped(op.x(1), {groups, stored[0] / groups, stored[1], elementCount(kernel)});
    const Term flipped = call("Slice", {transpose(grouped, {0, 2, 1, 3}), x.integers({-1}), x.integers({INT64_MIN}),
                                        x.integers({3}), x.integers({-1})});
    return call("Conv",
                {call("Pad", {x, x.integers(pads)}),
                 reshaped(flipped, ops::concat({groups * stored[1], stored[0] / groups}, kernel)), op.x(2)},
                {whole("group", groups), {"dilations", window.dilations}});
}

// PopART's has no dilation, ignores auto_pad, and takes output_shape for images alone.
Results transposedConvolution(OpTerms& op) {
    const Shape from = ops::spatial(fixedShape(op.x()));
    const Shape to = ops::spatial(fixedShape(op.y()));
    const ops::Window window = ops::Window::spreading(op, toDims(from), toDims(ops::spatial(fixedShape(op.x(1)))));
    if (std::ranges::max(window.dilations) > 1)
        return Terms{asPlainConvolution(op, window)};
    if (op.string("auto_pad") == "NOTSET" && !op.hasAttribute("output_shape"))
        return {};
    Shape pads = ops::concat(ops::numbers(window.padsBefore), Shape(from.size()));
    Shape extra(from.size());
    for (size_t axis = 0; axis < from.size(); ++axis) {
        const int64_t full = (from[axis] - 1) * window.strides[axis] + *window.extent(axis).number();
        const int64_t after = full - pads[axis] - to[axis];
        pads[from.size() + axis] = std::max<int64_t>(after, 0);
        extra[axis] = std::max<int64_t>(-after, 0);
        if (pads[axis] < 0 || extra[axis] >= window.strides[axis])
            return Terms{asPlainConvolution(op, window)};
    }
    return Terms{withPads(op, op.operands(), pads, {"output_shape", "output_padding"}, {{"output_padding", extra}})};
}

// At opset 11 a Resize to sizes also has empty scales, and PopART refuses both together. It rounds size × scale down.
Results resizeByScales(OpTerms& op) {
    constexpr int kSizes = 3;
    if (!op.has(kSizes) || op.string("keep_aspect_ratio_policy", "stretch") != "stretch" ||
        op.string("coordinate_transformation_mode") == "tf_crop_and_resize")
        return {};
    std::vector<float> scales;
    for (const auto [from, to] : std::views::zip(fixedShape(op.x()), fixedShape(op.y()))) {
        float scale = from == 0 ? 1 : static_cast<float>(to) / static_cast<float>(from);
        if (static_cast<double>(scale) * static_cast<double>(from) < static_cast<double>(to))
            scale = std::nextafter(scale, INFINITY);
        scales.push_back(scale);
    }
    const bool areExact = std::ranges::all_of(scales, [](float scale) { return std::fmod(scale * 1024, 1.0F) == 0; });
    Attributes attributes = op.attributes();
    std::erase_if(attributes, [](const Attribute& attribute) { return attribute.name == "axes"; });
    if (areExact || op.string("mode") != "nearest")
        return Terms{call("Resize", {op.x(), {}, op.x().constant(Array::list(scales))}, attributes)};

    // A rounded scale could pick another neighbour, so each axis is told which to pick.
    Term resized = op.x();
    for (const auto [axis, from, to] : std::views::zip(std::views::iota(0), fixedShape(op.x()), fixedShape(op.y()))) {
        if (from == to)
            continue;
        const Term places = cast(positions(resized.integers({from})), ElementType::Float32);
        const Term picked = call("Resize", {places, {}, {}, resized.integers({to})}, attributes);
        resized = call("Gather", {resized, cast(picked, ElementType::Int64)}, {whole("axis", axis)});
    }
    return Terms{resized};
}

// PopART's has other defaults than ONNX's.
Results alignRegions(OpTerms& op) {
    Attributes attributes = op.attributes();
    for (const char* name : {"output_height", "output_width", "sampling_ratio"})
        if (!op.hasAttribute(name))
            attributes.push_back(whole(name, op.integer(name)));
    return attributes.size() == op.attributes().size() ? Results{} : Terms{call("RoiAlign", op.operands(), attributes)};
}

} // namespace

std::vector<Rewrite> windowRewrites() {
    return {{"Conv", explicitWindow},        {"MaxPool", explicitWindow},
            {"AveragePool", explicitWindow}, {"ConvTranspose", transposedConvolution},
            {"Resize", resizeByScales},      {"RoiAlign", alignRegions}};
}

} // namespace tensorloom::popart
