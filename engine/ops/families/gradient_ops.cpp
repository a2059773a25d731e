#include "engine/ops/families/gradient_ops.h"

#include "engine/ops/families/own_schema.h"
#include "engine/ops/families/window.h"

namespace tensorloom::ops {
namespace {

std::string list(const Shape& values) {
    std::vector<std::string> words;
    for (const int64_t value : values)
        words.push_back(std::to_string(value));
    return "[" + joined(words) + "]";
}

std::string integers(std::string_view name, const Shape& values) {
    return text("{} = Constant <value_ints = {}> ()\n", name, list(values));
}

// The attributes of a sliding window, for writing bodies.
struct WindowText {
    Shape kernel;
    Shape strides;
    Shape dilations;
    Shape pads;
    std::string padding;

    explicit WindowText(const OpView& op)
        : kernel(op.integers("kernel_shape")), strides(perAxis(op, "strides", kernel.size(), 1)),
          dilations(perAxis(op, "dilations", kernel.size(), 1)), pads(perAxis(op, "pads", 2 * kernel.size(), 0)),
          padding(op.string("auto_pad").empty() ? "NOTSET" : op.string("auto_pad")) {}

    int64_t axes() const { return std::ssize(kernel); }
    Shape spatialAxes() const { return slice(countingUpTo(axes() + 2), 2); }
    std::string steps() const { return text("strides = {}, dilations = {}", list(strides), list(dilations)); }

    std::string pool(const OpView& op) const {
        return text("kernel_shape = {}, {}, ceil_mode = {}, {}", list(kernel), steps(), op.integer("ceil_mode"),
                    padding == "NOTSET" ? "pads = " + list(pads) : text("auto_pad = \"{}\"", padding));
    }

    // From `shape` and `dy`: `margins`, which pad the input to exactly what the windows cover, and `cuts`, their
    // negation.
    std::string margins() const {
        Shape overhang;
        for (int64_t axis = 0; axis < axes(); ++axis)
            overhang.push_back((kernel[axis] - 1) * dilations[axis] + 1 - strides[axis]);
        const std::string before =
            padding.starts_with("SAME")
                ? integers("none", {0}) + integers("two", {2}) + integers("odd", {padding == "SAME_LOWER" ? 1 : 0}) +
                      "padding = Max(total, none) rounded = Add(padding, odd) before = Div(rounded, two)"
                : integers("before", padding == "NOTSET" ? slice(pads, 0, axes()) : Shape(axes(), 0));
        return integers("axes", spatialAxes()) + integers("strides", strides) + integers("overhang", overhang) +
               text(R"(sizes = Gather(shape, axes)
                       windows = Shape <start = 2> (dy)
                       stepped = Mul(windows, strides)
                       covered = Add(stepped, overhang)
                       total = Sub(covered, sizes)
                       {}
                       after = Sub(total, before)
                       margins = Concat <axis = 0> (before, after)
                       cuts = Neg(margins)
                    )",
                    before);
    }
};

std::string convInputBody(const OpView& op) {
    const WindowText window(op);
    return text(R"(g (dy, w, shape) => (dx) {{
                       {}
                       spread = ConvTranspose <{}, group = {}> (dy, w)
                       dx = Pad(spread, cuts, , axes)
                   }})",
                window.margins(), window.steps(), op.integer("group"));
}

// A convolution in which batch and channels, and strides and dilations, have changed places.
std::string convWeightBody(const OpView& op) {
    const WindowText window(op);
    const int64_t groups = op.integer("group");
    const Shape rest = window.spatialAxes();
    return text(R"(g (x, dy) => (dw) {{
                       shape = Shape(x)
                       {0} {1} {2}
                       padded = Pad(x, margins, , axes)
                       apart = Concat <axis = 0> (byGroup, covered)
                       grouped = Reshape(padded, apart)
                       swapped = Transpose <perm = {3}> (grouped)
                       together = Concat <axis = 0> (byChannel, covered)
                       images = Reshape(swapped, together)
                       filters = Transpose <perm = {4}> (dy)
                       sums = Conv <strides = {5}, dilations = {6}, group = {7}> (images, filters)
                       dw = Transpose <perm = {4}> (sums)
                   }})",
                window.margins(), integers("byGroup", {0, groups, -1}), integers("byChannel", {0, -1}),
                list(concat({2, 1, 0}, slice(countingUpTo(window.axes() + 3), 3))), list(concat({1, 0}, rest)),
                list(window.dilations), list(window.strides), groups);
}

std::string maxPoolBody(const OpView& op) {
    return text(R"(g (x, dy) => (dx) {{
                       {}
                       y, winners = MaxPool <{}> (x)
                       shape = Shape(x)
                       line = Reshape(x, flat)
                       count = Shape(line)
                       blank = ConstantOfShape(count)
                       zeros = CastLike(blank, dy)
                       places = Reshape(winners, flat)
                       seeds = Reshape(dy, flat)
                       sums = ScatterElements <reduction = "add"> (zeros, places, seeds)
                       dx = Reshape(sums, shape)
                   }})",
                integers("flat", {-1}), WindowText(op).pool(op));
}

// What a tap weighs is found by pooling ones, whatever the padding counts for.
std::string averagePoolBody(const OpView& op) {
    const WindowText window(op);
    return text(R"(g (dy, shape) => (dx) {{
                       {0} {1} {2} {3}
                       planeShape = Concat <axis = 0> (single, sizes)
                       plane = ConstantOfShape <value = float[1] {{1}}> (planeShape)
                       ones = CastLike(plane, dy)
                       taps = ConstantOfShape <value = float[1] {{1}}> (filterShape)
                       filter = CastLike(taps, dy)
                       means = AveragePool <{4}, count_include_pad = {5}> (ones)
                       padded = Pad(ones, margins, , axes)
                       counts = Conv <{6}> (padded, filter)
                       weights = Div(means, counts)
                       weighed = Mul(dy, weights)
                       planesShape = Concat <axis = 0> (stacked, windows)
                       planes = Reshape(weighed, planesShape)
                       spread = ConvTranspose <{6}> (planes, filter)
                       cut = Pad(spread, cuts, , axes)
                       dx = Reshape(cut, shape)
                   }})",
                window.margins(), integers("single", {1, 1}), integers("stacked", {-1, 1}),
                integers("filterShape", concat({1, 1}, window.kernel)), window.pool(op),
                op.integer("count_include_pad"), window.steps());
}

// From `rows`, `seeds` and `pulls`, which are the seeds times the scale. Statistics are taken along `over`, and the
// gradients of scale and bias are summed along `across`.
std::string normalisationText(const OpView& op, bool isCentred) {
    return text(R"(stated = Constant <value_float = {}> ()
                   epsilon = CastLike(stated, x)
                   {}
                   squares = Mul(centred, centred)
                   variance = ReduceMean(squares, over)
                   widened = Add(variance, epsilon)
                   spread = Sqrt(widened)
                   normal = Div(centred, spread)
                   products = Mul(pulls, normal)
                   along = ReduceMean(products, over)
                   explained = Mul(normal, along)
                   {}
                   left = Sub(evened, explained)
                   slopes = Div(left, spread)
                   shape = Shape(x)
                   dx = Reshape(slopes, shape)
                   weighed = Mul(seeds, normal)
                   scaleSums = ReduceSum <keepdims = 0> (weighed, across)
                   dscale = Reshape(scaleSums, parameters)
                   biasSums = ReduceSum <keepdims = 0> (seeds, across)
                   dbias = Reshape(biasSums, parameters))",
                literal(op.number("epsilon")),
                isCentred ? "mean = ReduceMean(rows, over) centred = Sub(rows, mean)" : "centred = Identity(rows)",
                isCentred ? "pull = ReduceMean(pulls, over) evened = Sub(pulls, pull)" : "evened = Identity(pulls)");
}

std::string batchNormBody(const OpView& op) {
    return text(R"(g (x, scale, dy) => (dx, dscale, dbias) {{
                       {} {} {} {}
                       rows = Reshape(x, planes)
                       seeds = Reshape(dy, planes)
                       gains = Reshape(scale, column)
                       pulls = Mul(seeds, gains)
                       parameters = Shape(scale)
                       {}
                   }})",
                integers("planes", {0, 0, -1}), integers("column", {-1, 1}), integers("over", {0, 2}),
                integers("across", {0, 2}), normalisationText(op, true));
}

std::string layerNormBody(const OpView& op) {
    return text(R"(g (x, scale, dy) => (dx, dscale, dbias) {{
                       {1} {2}
                       rows = Flatten <axis = {0}> (x)
                       seeds = Flatten <axis = {0}> (dy)
                       {3}
                       parameters = Shape <start = {0}> (x)
                       {4}
                   }})",
                op.integer("axis"), integers("over", {1}), integers("across", {0}),
                op.has(1) ? "gains = Flatten <axis = 0> (scale) pulls = Mul(seeds, gains)" : "pulls = Identity(seeds)",
                normalisationText(op, op.flag("centred")));
}

// Checks that operand `seed` is what the window makes of `input`, with that many channels.
void requireSeedOf(const ShapeContext& op, int seed, const Dims& input, const Dim& channels) {
    if (input.size() < 3)
        fail("The input needs at least 3 axes (batch, channels, then the spatial ones), and has {}.", input.size());
    const Window window = Window::sliding(op, spatial(input), toDims(op.integers("kernel_shape")));
    op.requireDims(seed, concat({input[0], channels}, window.result));
}

void inferConvInput(ShapeContext& op) {
    const Dims input = sizesFrom(op, 2);
    const int64_t groups = op.integerAtLeast("group", 1);
    op.requireRankAtLeast(1, 3);
    requireSeedOf(op, 0, input, op.dims(1)[0]);
    const Dims filters{op.dims(1)[0], floorDiv(input[1], groups)};
    op.requireDims(1, concat(filters, toDims(op.integers("kernel_shape"))));
    if (!op.unify(op.dims(1)[1] * groups, input[1]) || equal(floorMod(filters[0], groups), 0) == Truth::No)
        fail("{} does not suit {} channels in {}.", op.describe(1), input[1].text(), counted(groups, "group"));
    op.setDims(0, input);
}

void inferConvWeight(ShapeContext& op) {
    const int64_t groups = op.integerAtLeast("group", 1);
    requireSpatialAxes(op, 1);
    requireSeedOf(op, 1, op.dims(0), op.dims(1)[1]);
    for (const int operand : {0, 1})
        if (equal(floorMod(op.dims(operand)[1], groups), 0) == Truth::No)
            fail("The channels of {} cannot be split into {} groups.", op.describe(operand), groups);
    op.setDims(0, concat({op.dims(1)[1], floorDiv(op.dims(0)[1], groups)}, toDims(op.integers("kernel_shape"))));
}

void inferMaxPool(ShapeContext& op) {
    requireSpatialAxes(op, 0);
    requireSeedOf(op, 1, op.dims(0), op.dims(0)[1]);
    sameDims(op);
}

void inferAveragePool(ShapeContext& op) {
    const Dims input = sizesFrom(op, 1);
    requireSeedOf(op, 0, input, input.size() > 1 ? input[1] : Dim{});
    op.setDims(0, input);
}

void inferNorm(ShapeContext& op, const Dims& parameters) {
    op.requireDims(1, parameters);
    op.requireDims(2, op.dims(0));
    for (Facts& result : op.results())
        result.type.dims = parameters;
    sameDims(op);
}

void inferBatchNorm(ShapeContext& op) {
    op.requireRankAtLeast(0, 2);
    inferNorm(op, {op.dims(0)[1]});
}

void inferLayerNorm(ShapeContext& op) {
    inferNorm(op, slice(op.dims(0), normalAxis(op.integer("axis"), op.rank(0))));
}

std::vector<PortSchema> withShape(std::vector<PortSchema> operands) {
    operands.push_back({.name = "shape",
                        .description = "That of the forward op's input.",
                        .types = {1U << static_cast<int>(ElementType::Int64)}});
    return operands;
}

std::vector<AttributeSchema> attributesOf(std::string_view forward) {
    std::vector<AttributeSchema> attributes = findOnnxSchema({}, forward, kNewDocumentOpset)->attributes;
    std::erase_if(attributes, [](const AttributeSchema& attribute) { return attribute.name == "storage_order"; });
    std::ranges::find(attributes, "kernel_shape", &AttributeSchema::name)->isRequired = true;
    return attributes;
}

Dim noWork(const ShapeContext&) {
    return 0;
}

} // namespace

std::vector<OpDef> gradientOps() {
    const AttributeSchema epsilon = withDefault("epsilon", "Added to the variance, to avoid dividing by zero.", 1e-5F);
    const std::vector<PortSchema> normResults = ports({"dX", "dScale?", "dBias?"});
    return {
        withSchema(
            {.name = "ConvInputGrad",
             .family = OpFamily::Layer,
             .summary = "Spreads a Conv's gradient back over its input.",
             .infer = inferConvInput,
             .multiplyAdds = [](const ShapeContext& op) { return product(op.dims(0)) * product(slice(op.dims(1), 1)); },
             .body = convInputBody,
             .traits = {Convolves}},
            kGradientDomain, withShape(ports({"dY", "W"})), attributesOf("Conv"), ports({"dX"})),
        withSchema(
            {.name = "ConvWeightGrad",
             .family = OpFamily::Layer,
             .summary = "Sums a Conv's gradient into its filters.",
             .infer = inferConvWeight,
             .multiplyAdds =
                 [](const ShapeContext& op) { return product(op.dims(1)) * product(slice(op.resultDims(0), 1)); },
             .body = convWeightBody,
             .traits = {Convolves}},
            kGradientDomain, ports({"X", "dY"}), attributesOf("Conv"), ports({"dW"})),
        withSchema({.name = "MaxPoolGrad",
                    .family = OpFamily::Pooling,
                    .summary = "Hands each window's gradient to its largest value.",
                    .infer = inferMaxPool,
                    .multiplyAdds = noWork,
                    .body = maxPoolBody},
                   kGradientDomain, ports({"X", "dY"}), attributesOf("MaxPool"), ports({"dX"})),
        withSchema({.name = "AveragePoolGrad",
                    .family = OpFamily::Pooling,
                    .summary = "Shares each window's gradient among its values.",
                    .infer = inferAveragePool,
                    .multiplyAdds = noWork,
                    .body = averagePoolBody},
                   kGradientDomain, withShape(ports({"dY"})), attributesOf("AveragePool"), ports({"dX"})),
        withSchema({.name = "BatchNormGrad",
                    .family = OpFamily::Normalisation,
                    .summary = "The gradients of BatchNormalization in training mode.",
                    .infer = inferBatchNorm,
                    .multiplyAdds = noWork,
                    .body = batchNormBody},
                   kGradientDomain, ports({"X", "scale", "dY"}), {epsilon}, normResults),
        withSchema({.name = "LayerNormGrad",
                    .family = OpFamily::Normalisation,
                    .summary = "The gradients of a normalisation over the last axes.",
                    .infer = inferLayerNorm,
                    .multiplyAdds = noWork,
                    .body = layerNormBody},
                   kGradientDomain, ports({"X", "scale?", "dY"}),
                   {epsilon, withDefault("axis", "The first axis that is normalised.", int64_t{-1}),
                    withDefault("centred", "Whether the mean is taken away first.", int64_t{1})},
                   normResults),
    };
}

} // namespace tensorloom::ops
