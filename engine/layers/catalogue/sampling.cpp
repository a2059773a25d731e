// Layers that change a picture's size, and the windows that they share with convolutions.

#include "engine/layers/catalogue/catalogue.h"

namespace tensorloom::layers {
namespace {

constexpr std::string_view kSameAsKeras = "same, as in Keras"; // it depends on the input's size where there is a stride

// What keeps the size, apart from the stride. The odd one goes at the end, as in PyTorch.
Shape samePads(const LayerSettings& window) {
    const Shape kernel = window.sizes("kernel");
    const auto along = [&](const char* name, size_t axis) {
        const Shape sizes = window.sizes(name);
        return sizes.empty() ? 1 : sizes[std::min(axis, sizes.size() - 1)];
    };
    Shape pads(2 * kernel.size());
    for (size_t axis = 0; axis < kernel.size(); ++axis) {
        const Dim span = Dim(along("dilation", axis)) * (Dim(kernel[axis]) - 1);
        const Dim total = window.has("transposed") ? span + 1 - along("stride", axis) : span;
        const int64_t both = std::max<int64_t>(total.number().value_or(0), 0);
        pads[axis] = both / 2;
        pads[axis + kernel.size()] = both - both / 2;
    }
    return pads;
}

void recognisePooling(Recogniser& found) {
    for (const OpId id : found.freeOps()) {
        const Op& op = found.model[id];
        const bool isOfImage = op.is(Trait::Averages) && found.rankOf(op.operand(0)) == 4 &&
                               (found.rankOf(op.result(0)) == 2 ||
                                (found.sizeOf(op.result(0), 2) == 1 &&
                                 (found.sizeOf(op.result(0), 3) == 1 || found.sizeOf(op.result(0), 1) == 1)));
        if ((familyOf(op) != OpFamily::Pooling || op.type.contains("Unpool") || op.domain == "tensorloom") &&
            !isOfImage)
            continue;
        Unit& pool = found.add(kPooling, id);
        pool.settings.set("takes", op.type.contains("Max") ? "max" : op.type.contains("Lp") ? "Lp" : "average");
        readWindow(op, pool.settings);
    }
}

void recogniseUpsampling(Recogniser& found) {
    for (const OpId id : found.freeOps()) {
        const Op& op = found.model[id];
        if (!found.match("Resize|Upsample|DepthToSpace"_pattern, id))
            continue;
        Unit& resize = found.add(kUpsampling, id);
        const auto* mode = op.attribute<std::string>("mode");
        resize.settings.set("mode", op.integer("blocksize") > 0 ? "pixel shuffle" : mode ? *mode : "nearest");
        const std::optional<Dims>& from = found.shapes.type(op.operand(0)).dims;
        const std::optional<Dims>& to = found.shapes.type(op.result(0)).dims;
        for (int64_t factor = 2; factor <= 32 && from && to && from->size() > 2 && to->size() > 2; ++factor)
            if ((*from)[2] * factor == (*to)[2])
                resize.settings.set("factor", factor);
    }
}

TensorId buildPooling(LayerBuilder& b, const LayerSettings& pool, TensorId x) {
    const std::string type = pool.word("takes") == "max" ? "MaxPool" : "AveragePool";
    return pool.has("kernel") ? b.op(type, {x}, windowAttributes(b, pool)) : b.op("Global" + type, {x});
}

TensorId buildUpsampling(LayerBuilder& b, const LayerSettings& settings, TensorId x) {
    const int64_t factor = settings.integer("factor", 2);
    const std::string mode = settings.word("mode", "nearest");
    if (mode == "pixel shuffle")
        return b.op("DepthToSpace", {x}, {{"blocksize", factor}, {"mode", "CRD"}});
    std::vector scales(std::max(b.rank(4), 2), static_cast<float>(factor));
    scales[0] = scales[1] = 1;
    std::vector<Attribute> attributes{{"mode", mode}};
    if (mode == "nearest")
        attributes.append_range(
            std::array<Attribute, 2>{{{"coordinate_transformation_mode", "asymmetric"}, {"nearest_mode", "floor"}}});
    const TensorId region = b.hasOpset(13) ? TensorId{} : b.constant(Array::list(std::vector<float>()));
    return b.op("Resize", {x, region, b.constant(Array::list(scales))}, attributes);
}

} // namespace

void readWindow(const Op& op, LayerSettings& settings) {
    for (const auto& [attribute, name] :
         {std::pair{"kernel_shape", "kernel"}, {"strides", "stride"}, {"dilations", "dilation"}})
        if (const Shape* sizes = op.attribute<Shape>(attribute);
            sizes && !sizes->empty() && (std::ranges::max(*sizes) > 1 || name == std::string_view("kernel")))
            settings.set(name, *sizes);
    if (!settings.has("kernel"))
        return;
    const Shape none(2 * settings.sizes("kernel").size());
    const Shape pads = op.attribute<Shape>("pads") ? *op.attribute<Shape>("pads") : none;
    if (const auto* automatic = op.attribute<std::string>("auto_pad"); automatic && *automatic == "SAME_UPPER")
        settings.set("padding", std::string(settings.has("stride") ? kSameAsKeras : "same"));
    else if (pads == samePads(settings) || pads == none)
        settings.set("padding", pads == samePads(settings) ? "same" : "valid");
    else
        settings.set("padding", pads);
}

Shape windowSizes(const LayerBuilder& b, const LayerSettings& settings, std::string_view name, int64_t fallback) {
    const Shape given = settings.sizes(name);
    const int axes = std::max(b.rank(given.size() > 1 ? static_cast<int>(given.size()) + 2 : 4) - 2, 1);
    if (given.size() > 1 && std::ssize(given) != axes)
        fail("A {} of {} does not suit an input with {} axes.", name, shapeText(given), b.rank(0));
    return given.size() > 1 ? given : Shape(axes, given.empty() ? fallback : given.front());
}

std::vector<Attribute> windowAttributes(const LayerBuilder& b, const LayerSettings& settings) {
    LayerSettings window = settings;
    std::vector<Attribute> attributes;
    for (const auto& [attribute, name] :
         {std::pair{"kernel_shape", "kernel"}, {"strides", "stride"}, {"dilations", "dilation"}})
        if (settings.has(name)) {
            window.set(name, windowSizes(b, settings, name, 1));
            attributes.push_back({attribute, window.sizes(name)});
        }
    const Shape pads = settings.word("padding") == "same" ? samePads(window) : settings.sizes("padding");
    if (settings.word("padding") == kSameAsKeras)
        attributes.push_back({"auto_pad", "SAME_UPPER"});
    else if (!pads.empty() && std::ranges::max(pads) > 0)
        attributes.push_back({"pads", pads});
    return attributes;
}

// One number says all of a stride that is the same along each axis.
std::string windowText(const LayerSettings& settings) {
    const Shape stride = settings.sizes("stride");
    const bool isEven = std::ranges::count(stride, stride.empty() ? 0 : stride.front()) == std::ssize(stride);
    const std::string step = stride.empty() ? "" : isEven ? std::to_string(stride.front()) : shapeText(stride);
    return settings.text("kernel") + (step.empty() ? "" : (settings.has("transposed") ? " ↑" : " /") + step);
}

const LayerDef kPooling{
    .kind = "pooling",
    .family = OpFamily::Pooling,
    .help = "Keeps the largest value, or the mean, of each window or of the whole picture.",
    .settings = {{"takes", "takes the", Choice, {"max", "average"}},
                 {"kernel", "window", Sizes},
                 {"stride", "stride", Sizes},
                 {"padding", "padding", Choice, {"valid", "same"}}},
    .describe =
        [](const LayerSettings& pool) {
            std::string takes = pool.word("takes");
            if (!pool.has("kernel"))
                return LayerDef::Words{text("Global {} pool", takes)};
            takes.front() = static_cast<char>(std::toupper(takes.front()));
            return LayerDef::Words{text("{} pool {}", takes, windowText(pool))};
        },
    .recognise = recognisePooling,
    .build = buildPooling,
    .offers = {{"MaxPool2d", "maxpooling2d maxpool1d", {{"takes", "max"}, {"kernel", Shape{2}}, {"stride", Shape{2}}}},
               {"AvgPool2d",
                "averagepooling2d avgpool1d",
                {{"takes", "average"}, {"kernel", Shape{2}}, {"stride", Shape{2}}},
                false},
               {"Global average pool", "adaptiveavgpool2d globalaveragepooling2d", {{"takes", "average"}}}},
};

const LayerDef kUpsampling{
    .kind = "upsampling",
    .family = OpFamily::Vision,
    .help = "Makes the picture larger, or of another size.",
    .settings = {{"factor", "factor", Count},
                 {"mode", "mode", Choice, {"nearest", "linear", "cubic", "pixel shuffle"}}},
    .describe =
        [](const LayerSettings& resize) {
            return LayerDef::Words{resize.has("factor") ? "Upsample ×" + resize.text("factor") : "Resize",
                                   resize.word("mode")};
        },
    .recognise = recogniseUpsampling,
    .build = buildUpsampling,
    .offers = {{"Upsampling", "upsample upsampling2d interpolate"},
               {"PixelShuffle", "subpixel", {{"mode", "pixel shuffle"}}, false}},
};

} // namespace tensorloom::layers
