// Blocks are built from the other layers. Their settings are those of the layers in them.

#include "engine/layers/catalogue/catalogue.h"

namespace tensorloom {
namespace layers {
namespace {

// Each part has its norm before it, as in GPT-2 and nearly all since.
TensorId buildTransformerBlock(LayerBuilder& b, const LayerSettings& block, TensorId x) {
    for (const auto& [norm, name, part] :
         {std::tuple{"norm1", "attention", &kAttention}, {"norm2", "mlp", &kFeedForward}}) {
        b.enter(norm);
        const TensorId normed = kNorm.build(b, block, x);
        b.enter(name);
        const TensorId change = part->build(b, block, normed);
        b.enter({});
        x = b.op("Add", {x, change});
    }
    return x;
}

// ResNet's basic block.
TensorId buildResidualBlock(LayerBuilder& b, const LayerSettings& block, TensorId x) {
    const int64_t inputs = b.size(1, kUsualWidth);
    const int64_t outputs = block.integer("outputs", inputs);
    const std::string activation = block.word("activation", "ReLU");
    const auto conv = [&](std::string_view name, TensorId from, LayerSettings settings) {
        settings.set("inputs", from == x ? inputs : outputs);
        settings.set("outputs", outputs);
        settings.set("norm", "BatchNorm");
        if (from == x)
            settings.copy("stride", block);
        b.enter(name);
        return addConv(b, "filters", settings, from);
    };
    const TensorId change = conv("conv2", conv("conv1", x, {{"activation", activation}}), {});
    const TensorId shortcut =
        inputs == outputs && !block.has("stride") ? x : conv("shortcut", x, {{"kernel", Shape{1}}});
    b.enter("sum");
    return addActivation(b, activation, b.op("Add", {shortcut, change}));
}

} // namespace
} // namespace layers

const LayerDef kTransformerBlock{
    .kind = "group",
    .family = OpFamily::Layer,
    .help = "Attention and a feed-forward part, each with a norm, and each added to what went into it.",
    .settings = {{"heads", "heads", layers::Count},
                 layers::flagSetting("causal", "causal"),
                 {"positions", "positions", layers::Choice, {"none", "rotary", "relative"}},
                 {"hidden", "hidden width", layers::Count},
                 layers::activationSetting("activation", false),
                 layers::flagSetting("gated", "gated"),
                 {"form", "norm", layers::Choice, {"LayerNorm", "RMSNorm"}}},
    .build = layers::buildTransformerBlock,
    .offers = {{"Transformer block", "gpt decoder causal", {{"causal", "yes"}}},
               {"Transformer encoder block", "transformerencoderlayer transformerencoder bert vit"}},
};

const LayerDef kResidualBlock{
    .kind = "group",
    .family = OpFamily::Layer,
    .help = "Its layers work out a change, which is added to what went into them.",
    .settings = {{"outputs", "channels"}, layers::activationSetting("activation", false)},
    .build = layers::buildResidualBlock,
    .offers = {{"Residual block", "resnet basicblock"}},
};

} // namespace tensorloom
