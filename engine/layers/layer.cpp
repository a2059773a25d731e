#include "engine/layers/catalogue/catalogue.h"

namespace tensorloom {

const LayerDef kStack{"stack", OpFamily::Other, "The same block several times over, each with weights of its own."};
const LayerDef kGroup{"group", OpFamily::Other, "Layers that belong together."};
const LayerDef kPlumbing{"plumbing", OpFamily::Other, "Works out sizes, masks and positions for the layers."};
const LayerDef kOneOp{"op"};
const LayerDef kOps{"ops"};

std::span<const LayerDef* const> allLayers() {
    using namespace layers;
    static constexpr std::array kAll{&kActivation, &kNorm,        &kChannelNorm,   &kConv,          &kDense,
                                     &kAttention,  &kFeedForward, &kSqueezeExcite, &kSeparableConv, &kPatchEmbedding,
                                     &kEmbedding,  &kPositions,   &kRecurrent,     &kLoss,          &kDetection,
                                     &kPooling,    &kUpsampling,  &kResidualSum,   &kResidualBlock, &kTransformerBlock};
    return kAll;
}

const LayerDef::Setting* LayerDef::setting(std::string_view name) const {
    const auto found = std::ranges::find(settings, name, &Setting::name);
    return found == settings.end() ? nullptr : &*found;
}

void LayerSettings::copy(std::string_view name, const LayerSettings& from, std::string_view nameThere) {
    if (const auto found = from.m_values.find(nameThere.empty() ? name : nameThere); found != from.m_values.end())
        set(name, found->second);
}

std::string LayerSettings::text(std::string_view name) const {
    const auto found = m_values.find(name);
    if (found == m_values.end())
        return "?";
    if (const auto* number = std::get_if<int64_t>(&found->second))
        return withSeparators(*number);
    if (const auto* number = std::get_if<double>(&found->second))
        return tensorloom::text("{}", static_cast<float>(*number));
    const auto* shape = std::get_if<Shape>(&found->second);
    return shape ? shapeText(*shape) : std::get<std::string>(found->second);
}

std::string titleOf(const Op& op) {
    LayerSettings window;
    if (op.type.contains("Transpose"))
        window.set("transposed", "yes");
    layers::readWindow(op, window);
    return window.has("kernel") ? op.type + " " + layers::windowText(window) : op.type;
}

LayerDef::Setting layers::flagSetting(std::string_view name, std::string_view label) {
    return {name, label, Choice, {"no", "yes"}};
}

std::string layers::fromTo(const LayerSettings& settings) {
    return settings.text("inputs") + " → " + settings.text("outputs");
}

} // namespace tensorloom
