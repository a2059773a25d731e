#include "engine/graph/queries.h"
#include "engine/layers/catalogue/catalogue.h"

namespace tensorloom::layers {
namespace {

bool isDepthwise(const LayerSettings& conv) {
    return conv.integer("groups") > 1 && conv.integer("groups") == conv.integer("inputs");
}

void describeConvolution(const Recogniser& found, OpId id, Unit& conv) {
    const Op& op = found.model[id];
    const TensorId filters = found.matrixOf(id) ? found.matrixOf(id) : op.operand(1);
    const int64_t groups = op.integer("group", 1);
    const bool isTransposed = op.type.contains("Transpose");
    if (const auto shape = found.shapes.type(filters).shape(); shape && shape->size() > 2) {
        conv.settings.set("kernel", Shape(shape->begin() + 2, shape->end()));
        conv.settings.setIfKnown(isTransposed ? "outputs" : "inputs", (Dim((*shape)[1]) * groups).number());
        conv.settings.set(isTransposed ? "inputs" : "outputs", (*shape)[0]);
    }
    if (groups > 1)
        conv.settings.set("groups", groups);
    if (isTransposed)
        conv.settings.set("transposed", "yes");
    readWindow(op, conv.settings);
    if (const auto* fused = op.attribute<std::string>("activation"))
        conv.settings.set("activation", *fused == "Relu" ? "ReLU" : *fused);
}

void recogniseConvolutions(Recogniser& found) {
    for (const OpId id : found.freeOps()) {
        if (!found.model[id].is(Trait::Convolves) || found.model[id].domain == "tensorloom")
            continue;
        Unit& conv = found.add(kConv, id);
        describeConvolution(found, id, conv);
        const OpId above = found.maker(found.model[id].operand(0));
        if (above && found.isFree(above) && found.model[above].is(Trait::Lengthens) &&
            found.next(found.model[above].result(0)) == id) {
            conv.input = found.source(found.model[above].operand(0));
            found.takeAll(conv, found.privateCone(conv.ops, [&](OpId op) {
                return op == above        ? Recogniser::Reach::AndStop
                       : found.isGlue(op) ? Recogniser::Reach::AndBeyond
                                          : Recogniser::Reach::No;
            }));
        }
        found.takeScalesAndBias(conv);
        found.noteWeights(conv, "filters", found.matrixOf(id), found.biasOf(id));
        takeChannelNorm(found, conv);
        takeActivation(found, conv);
    }
    for (Unit* norm : found.unitsOf(kChannelNorm))
        takeActivation(found, *norm);
}

void nameFilters(Unit& layer, const char* role) {
    if (!layer.weights.empty())
        layer.weights.front().role = role;
}

void recogniseSeparable(Recogniser& found) {
    for (Unit* depthwise : found.unitsOf(kConv)) {
        Unit* pointwise =
            depthwise->def && isDepthwise(depthwise->settings) ? found.after(depthwise->output, kConv) : nullptr;
        if (!pointwise || elementCount(pointwise->settings.sizes("kernel")) != 1 || pointwise->settings.has("groups"))
            continue;
        depthwise->def = &kSeparableConv;
        depthwise->settings.set("outputs", pointwise->settings.integer("outputs"));
        depthwise->settings.copy("last_activation", pointwise->settings, "activation");
        depthwise->settings.erase("groups");
        nameFilters(*depthwise, "depthwise");
        nameFilters(*pointwise, "pointwise");
        found.take(*depthwise, *pointwise);
    }
}

// x · gate, where the gate is made from the mean of x by two small layers.
void recogniseSqueezeExcite(Recogniser& found) {
    for (const OpId times : found.freeOps()) {
        if (!found.isTimes(times) || found.dataOperands(times).size() != 2)
            continue;
        OpId mean;
        std::vector<Unit*> layers;
        std::vector<std::string> activations; // the last first
        const std::vector<OpId> cone = found.privateCone(std::array{times}, [&](OpId op) {
            Unit* unit = found.unitOf(op);
            if (!mean && found.model[op].is(Trait::Averages)) {
                mean = op;
                return Recogniser::Reach::AndStop;
            }
            const bool isLayer = unit && (unit->is(kConv) || unit->is(kDense));
            if (mean || (isLayer && layers.size() == 2) ||
                !(isLayer || (unit ? unit->is(kActivation) : found.isGlue(op))))
                return Recogniser::Reach::No;
            if (isLayer)
                layers.push_back(unit);
            if (unit && unit->settings.has("activation"))
                activations.push_back(unit->settings.word("activation"));
            return Recogniser::Reach::AndBeyond;
        });
        const auto isAveraged = [&](TensorId operand) {
            return found.source(operand) == found.source(found.model[mean].operand(0));
        };
        if (!std::ranges::contains(cone, mean) || layers.size() != 2 ||
            std::ranges::none_of(found.dataOperands(times), isAveraged))
            continue;
        Unit& gate = found.add(kSqueezeExcite, mean);
        gate.settings.set("inputs", layers[1]->settings.integer("inputs"));
        gate.settings.set("hidden", layers[1]->settings.integer("outputs"));
        if (activations.size() == 2) {
            gate.settings.set("gate", activations[0]);
            gate.settings.set("activation", activations[1]);
        }
        nameFilters(*layers[1], "squeeze");
        nameFilters(*layers[0], "excite");
        found.takeAll(gate, cone);
    }
}

// A convolution whose windows do not overlap, and whose result becomes a list of tokens.
void recognisePatches(Recogniser& found) {
    for (Unit* conv : found.unitsOf(kConv)) {
        const Shape kernel = conv->settings.sizes("kernel");
        TensorId tokens = conv->output;
        for (std::vector<OpId> readers; (readers = found.dataReaders(tokens)).size() == 1 && found.isGlue(readers[0]) &&
                                        found.placeOf(readers[0]) > found.placeOf(found.producerOf(tokens));)
            tokens = found.model[readers[0]].result(0);
        const bool hasChannelsLast =
            found.sizeOf(tokens, -1) == conv->settings.integer("outputs") && tokens != conv->output;
        if (kernel.size() < 2 || kernel != conv->settings.sizes("stride") || !hasChannelsLast ||
            conv->settings.integer("inputs") > 4)
            continue;
        conv->def = &kPatchEmbedding;
        conv->settings.erase("stride");
        conv->settings.erase("padding");
        if (found.isFree(found.producerOf(tokens)))
            found.take(*conv, found.producerOf(tokens));
        if (const OpId join = found.next(conv->output);
            join && found.isFree(join) && found.match("Concat"_pattern, join) && found.dataOperands(join).size() == 1) {
            conv->settings.set("class_token", "yes");
            conv->weights.push_back({"class token", found.weightsBehind(found.model[join].operand(0))});
            found.take(*conv, join);
        }
    }
}

// The settings with the channels that come in.
LayerSettings onWire(const LayerBuilder& b, LayerSettings conv) {
    const bool wasDepthwise = isDepthwise(conv);
    conv.set("inputs", b.size(1, conv.integer("inputs", 1)));
    if (wasDepthwise)
        conv.copy("groups", conv, "inputs");
    return conv;
}

TensorId buildSeparable(LayerBuilder& b, const LayerSettings& settings, TensorId x) {
    LayerSettings depthwise = onWire(b, settings);
    LayerSettings pointwise{{"kernel", Shape{1}}};
    for (const char* name : {"inputs", "outputs", "norm", "norm_groups", "epsilon"})
        pointwise.copy(name, depthwise);
    pointwise.copy("activation", settings, "last_activation");
    for (const char* name : {"outputs", "groups"})
        depthwise.copy(name, depthwise, "inputs");
    return addConv(b, "pointwise", pointwise, addConv(b, "depthwise", depthwise, x));
}

TensorId buildSqueezeExcite(LayerBuilder& b, const LayerSettings& settings, TensorId x) {
    const int64_t channels = b.size(1, settings.integer("inputs", kUsualWidth));
    const int64_t hidden = settings.integer("hidden", std::max<int64_t>(channels / 4, 1));
    const auto mixed = [&](std::string_view role, TensorId from, int64_t inputs, int64_t outputs, std::string bend) {
        return addConv(
            b, role, {{"inputs", inputs}, {"outputs", outputs}, {"kernel", Shape{1}}, {"activation", std::move(bend)}},
            from);
    };
    const TensorId squeezed =
        mixed("squeeze", b.op("GlobalAveragePool", {x}), channels, hidden, settings.word("activation", "ReLU"));
    return b.op("Mul", {x, mixed("excite", squeezed, hidden, channels, settings.word("gate", "Sigmoid"))});
}

TensorId buildPatches(LayerBuilder& b, const LayerSettings& settings, TensorId x) {
    constexpr int64_t kUsualPatch = 4;
    const int64_t width = settings.integer("outputs", kUsualWidth);
    const Shape patch = windowSizes(b, settings, "kernel", kUsualPatch);
    x = addConv(b, "filters",
                onWire(b, {{"outputs", width}, {"kernel", patch}, {"stride", patch}, {"padding", "valid"}}), x);
    x = b.transposed(b.reshaped(x, {0, width, -1}), {0, 2, 1});
    if (!settings.has("class_token"))
        return x;
    const TensorId sizes =
        b.op("Concat", {b.sliced(b.op("Shape", {x}), 0, 0, 1), b.integers({1, 1})}, {{"axis", int64_t{0}}});
    const TensorId token = b.weights({"class token", {1, 1, width}, Initialiser::Kind::Zeros}).tensor;
    return b.op("Concat", {b.op("Expand", {token, sizes}), x}, {{"axis", int64_t{1}}});
}

} // namespace

TensorId addConv(LayerBuilder& b, std::string_view role, const LayerSettings& settings, TensorId x) {
    constexpr int64_t kUsualFilters = 16;
    constexpr int64_t kUsualKernel = 3;
    const int64_t inputs = settings.integer("inputs");
    const int64_t outputs = settings.integer("outputs", kUsualFilters);
    const int64_t groups = settings.integer("groups", 1);
    if (inputs % groups != 0 || outputs % groups != 0)
        fail("{} and {} cannot be shared among {}.", counted(inputs, "channel"), counted(outputs, "filter"),
             counted(groups, "group"));
    LayerSettings window = settings;
    window.set("kernel", windowSizes(b, settings, "kernel", kUsualKernel));
    if (!window.has("padding"))
        window.set("padding", "same");
    std::vector<Attribute> attributes = windowAttributes(b, window);
    if (groups > 1)
        attributes.push_back({"group", groups});
    const bool isTransposed = settings.has("transposed");
    Shape shape = isTransposed ? Shape{inputs, outputs / groups} : Shape{outputs, inputs / groups};
    shape.append_range(window.sizes("kernel"));
    const bool needsBias = !settings.has("norm") || b.had(role);
    const LayerWeights filters = b.weights({role, shape, Initialiser::Kind::He, elementCount(shape) / outputs,
                                            needsBias ? std::optional(Shape{outputs}) : std::nullopt});
    x = b.op(isTransposed ? "ConvTranspose" : "Conv", {x, filters.tensor, filters.bias}, attributes);
    return addNormAndActivation(b, settings, x, outputs);
}

const LayerDef kConv{
    .kind = "conv",
    .family = OpFamily::Layer,
    .help = "Slides small filters over the input, each looking for one pattern everywhere.",
    .settings = {{"inputs", "input channels"},
                 {"outputs", "filters", Count},
                 {"kernel", "kernel", Sizes},
                 {"stride", "stride", Sizes},
                 {"padding", "padding", Choice, {"same", "valid"}},
                 {"dilation", "dilation", Sizes},
                 {"groups", "groups", Count},
                 {"transposed", "transposed"},
                 channelNormSetting(),
                 activationSetting()},
    .describe =
        [](const LayerSettings& conv) {
            const std::string dilation = conv.has("dilation") ? text("dilated {}", conv.sizes("dilation").front()) : "";
            const std::string groups =
                conv.has("groups") && !isDepthwise(conv) ? counted(conv.integer("groups"), "group") : "";
            return LayerDef::Words{
                (isDepthwise(conv)        ? "Depthwise "
                 : conv.has("transposed") ? "Transposed conv "
                                          : "Conv ") +
                    windowText(conv),
                dotted({fromTo(conv), groups, dilation, conv.word("norm") == "BatchNorm" ? "BN" : conv.word("norm"),
                        conv.word("activation")})};
        },
    .recognise = recogniseConvolutions,
    .build = [](LayerBuilder& b, const LayerSettings& conv,
                TensorId x) { return addConv(b, "filters", onWire(b, conv), x); },
    .offers = {{"Conv2d", "convolution conv1d conv3d same"},
               {"Conv block",
                "conv2dnormactivation convbnrelu",
                {{"norm", "BatchNorm"}, {"activation", "ReLU"}},
                true,
                "A convolution with BatchNorm and ReLU."},
               {"ConvTranspose2d",
                "conv2dtranspose deconvolution",
                {{"transposed", "yes"}, {"kernel", Shape{2}}, {"stride", Shape{2}}},
                false,
                "Makes the picture larger, with filters that it learns."}},
};

const LayerDef kSeparableConv{
    .kind = "separable_conv",
    .family = OpFamily::Layer,
    .help = "Filters each channel by itself, and then mixes the channels: far cheaper than doing both at once.",
    .settings = {{"inputs", "input channels"},
                 {"outputs", "filters", Count},
                 {"kernel", "kernel", Sizes},
                 {"stride", "stride", Sizes},
                 {"padding", "padding", Choice, {"same", "valid"}},
                 {"dilation", "dilation", Sizes},
                 channelNormSetting(),
                 activationSetting(),
                 {"last_activation", "after mixing", Choice, activationSetting().choices}},
    .describe =
        [](const LayerSettings& conv) {
            return LayerDef::Words{"Separable conv " + windowText(conv),
                                   dotted({fromTo(conv), conv.word("activation")})};
        },
    .recognise = recogniseSeparable,
    .build = buildSeparable,
    .offers = {{"Separable conv", "separableconv2d depthwise mobilenet"}},
};

const LayerDef kSqueezeExcite{
    .kind = "squeeze_excite",
    .family = OpFamily::Layer,
    .help = "Turns each channel up or down, by what the whole picture holds.",
    .settings = {{"inputs", "channels"},
                 {"hidden", "squeezed to", Count},
                 activationSetting("activation", false),
                 {"gate", "gate", Choice, {"Sigmoid", "Hardsigmoid"}}},
    .describe =
        [](const LayerSettings& gate) {
            return LayerDef::Words{"Squeeze-and-excite",
                                   text("{0} → {1} → {0}", gate.text("inputs"), gate.text("hidden"))};
        },
    .recognise = recogniseSqueezeExcite,
    .build = buildSqueezeExcite,
    .offers = {{"Squeeze-and-excite", "se squeezeexcitation", {}, false}},
};

const LayerDef kPatchEmbedding{
    .kind = "patch_embedding",
    .family = OpFamily::Layer,
    .help = "Cuts the picture into patches, and makes each a token.",
    .settings = {{"inputs", "input channels"},
                 {"outputs", "width", Count},
                 {"kernel", "patch", Sizes},
                 flagSetting("class_token", "class token")},
    .describe =
        [](const LayerSettings& patches) {
            return LayerDef::Words{"Patch embedding",
                                   dotted({text("{} patches → {}", patches.text("kernel"), patches.text("outputs")),
                                           patches.has("class_token") ? "class token" : ""})};
        },
    .recognise = recognisePatches,
    .build = buildPatches,
    .offers = {{"Patch embedding", "patchembed patches vit"}},
};

} // namespace tensorloom::layers
