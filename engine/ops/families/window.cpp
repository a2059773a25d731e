#include "engine/ops/families/window.h"

namespace tensorloom::ops {
namespace {

std::string autoPad(const OpView& op) {
    return op.string("auto_pad").empty() ? "NOTSET"
                                         : op.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
}

Window readAttributes(const OpView& op, size_t axes, Dims kernel) {
    if (kernel.size() != axes)
        fail("The window {} needs one size for each of the input's {}.", dimsText(kernel),
             counted(axes, "spatial axis", "spatial axes"));
    if (std::ranges::any_of(kernel,
                            [](const Dim& size) { return size.range().high < 1 || size.range().low > INT32_MAX; }))
        fail("The window is {}, but its sizes must be from 1 to {}.", dimsText(kernel), INT32_MAX);
    const Dims pads = autoPad(op) == "NOTSET" ? toDims(perAxis(op, "pads", 2 * axes, 0)) : Dims(2 * axes, 0);
    return {std::move(kernel), perAxis(op, "strides", axes, 1), perAxis(op, "dilations", axes, 1), slice(pads, 0, axes),
            slice(pads, axes)};
}

void splitPadding(Window& window, size_t axis, const Dim& total, bool extraGoesAfter) {
    const Dim half = floorDiv(total, 2);
    window.padsBefore[axis] = extraGoesAfter ? half : total - half;
    window.padsAfter[axis] = total - window.padsBefore[axis];
}

} // namespace

Shape perAxis(const OpView& op, std::string_view name, size_t count, int64_t least) {
    Shape values = op.integers(name);
    if (values.empty())
        values.assign(count, least);
    if (values.size() != count)
        fail("{} needs {} for this input, and has {}.", name, counted(count, "number"), values.size());
    for (const int64_t value : values)
        if (value < least || value > INT32_MAX)
            fail("{} holds {}, but each must be {}.", name, value,
                 value < least ? text("at least {}", least) : text("at most {}", INT32_MAX));
    return values;
}

Window Window::sliding(const OpView& op, const Dims& input, Dims kernel) {
    Window window = readAttributes(op, input.size(), std::move(kernel));
    const std::string padding = autoPad(op);
    for (size_t axis = 0; axis < input.size(); ++axis) {
        const int64_t stride = window.strides[axis];
        if (padding.starts_with("SAME")) {
            window.result.push_back(ceilDiv(input[axis], stride));
            splitPadding(window, axis, maxOf((window.result[axis] - 1) * stride + window.extent(axis) - input[axis], 0),
                         padding == "SAME_UPPER");
            continue;
        }
        const Dim room = input[axis] + window.padsBefore[axis] + window.padsAfter[axis] - window.extent(axis);
        // Rounding up must not add a window that starts in the padding after the input.
        window.result.push_back(
            op.flag("ceil_mode") && padding == "NOTSET"
                ? minOf(ceilDiv(room, stride) + 1, ceilDiv(input[axis] + window.padsBefore[axis], stride))
                : floorDiv(room, stride) + 1);
        if (window.result.back().range().high < 1)
            fail("The window {} does not fit into the input {}: along axis {} it spans {}, and there is room for {}.",
                 dimsText(window.kernel), dimsText(input), axis + 2, window.extent(axis).text(),
                 (room + window.extent(axis)).text());
    }
    return window;
}

Window Window::spreading(const OpView& op, const Dims& input, Dims kernel) {
    Window window = readAttributes(op, input.size(), std::move(kernel));
    const std::string padding = autoPad(op);
    const Shape extra = perAxis(op, "output_padding", input.size(), 0);
    Shape wanted = op.integers("output_shape");
    if (!wanted.empty())
        wanted = wanted.size() == input.size() + 2 ? spatial(wanted) : perAxis(op, "output_shape", input.size(), 1);
    for (size_t axis = 0; axis < input.size(); ++axis) {
        const Dim full = (input[axis] - 1) * window.strides[axis] + window.extent(axis);
        if (wanted.empty() && !padding.starts_with("SAME")) {
            window.padsAfter[axis] = window.padsAfter[axis] - extra[axis];
            window.result.push_back(full - window.padsBefore[axis] - window.padsAfter[axis]);
        } else {
            window.result.push_back(wanted.empty() ? input[axis] * window.strides[axis] : wanted[axis]);
            splitPadding(window, axis, maxOf(full + extra[axis] - window.result[axis], 0), padding == "SAME_UPPER");
            window.padsAfter[axis] = full - window.result[axis] - window.padsBefore[axis];
        }
        if (window.result.back().range().high < 1)
            fail("The padding leaves nothing of the result along axis {}, which is {} long without it.", axis + 2,
                 full.text());
    }
    return window;
}

Shape numbers(const Dims& dims) {
    const auto shape = toShape(dims);
    if (!shape)
        fail("Its sizes are too large to compute with.");
    return *shape;
}

void requireSpatialAxes(const ShapeContext& op, int operand) {
    if (op.rank(operand) < 3)
        fail("{} needs at least 3 axes (batch, channels, then the spatial ones), and {} has {}.",
             op.operandName(operand), op.rank(operand) == 0 ? "a scalar" : dimsText(op.dims(operand)),
             op.rank(operand));
}

} // namespace tensorloom::ops
