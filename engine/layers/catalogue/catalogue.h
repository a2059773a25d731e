#pragma once

// The records, which are made of one another. layer.cpp lists them in the order in which they are recognised.

#include "engine/layers/layer_builder.h"
#include "engine/layers/recogniser.h"

namespace tensorloom::layers {

extern const LayerDef kActivation;
extern const LayerDef kNorm;
extern const LayerDef kChannelNorm;
extern const LayerDef kDense;
extern const LayerDef kConv;
extern const LayerDef kAttention;
extern const LayerDef kFeedForward;
extern const LayerDef kSqueezeExcite;
extern const LayerDef kSeparableConv;
extern const LayerDef kPatchEmbedding;
extern const LayerDef kEmbedding;
extern const LayerDef kPositions;
extern const LayerDef kRecurrent;
extern const LayerDef kPooling;
extern const LayerDef kUpsampling;
extern const LayerDef kLoss;
extern const LayerDef kDetection;
extern const LayerDef kResidualSum;

using enum LayerDef::Setting::Kind;

inline constexpr int64_t kUsualWidth = 64; // where no wire says

// Settings that several layers have.
LayerDef::Setting activationSetting(std::string_view name = "activation", bool mayBeAbsent = true);
LayerDef::Setting channelNormSetting();
LayerDef::Setting flagSetting(std::string_view name, std::string_view label);
// "576 → 1,536"
std::string fromTo(const LayerSettings& settings);

// These make the activation, or the norm of channels, that follows a part of the layer.
void takeActivation(Recogniser& found, Unit& unit);
void takeChannelNorm(Recogniser& found, Unit& unit);

// No name gives `x` itself.
TensorId addActivation(LayerBuilder& b, const std::string& name, TensorId x);
// The norm and the activation that the settings name, if any.
TensorId addNormAndActivation(LayerBuilder& b, const LayerSettings& settings, TensorId x, int64_t channels);
// Along the last axis of a tensor of that rank.
TensorId addDense(LayerBuilder& b, std::string_view role, TensorId x, int rank, int64_t inputs, int64_t outputs);
// Takes the channels that come in from the setting "inputs".
TensorId addConv(LayerBuilder& b, std::string_view role, const LayerSettings& settings, TensorId x);

// The window of a convolution or a pool.
void readWindow(const Op& op, LayerSettings& settings);
Shape windowSizes(const LayerBuilder& b, const LayerSettings& settings, std::string_view name, int64_t fallback);
std::vector<Attribute> windowAttributes(const LayerBuilder& b, const LayerSettings& settings);
// "3×3 /2"
std::string windowText(const LayerSettings& settings);

TensorId buildAttention(LayerBuilder& b, const LayerSettings& settings, TensorId x);
void recogniseAttention(Recogniser& found);

} // namespace tensorloom::layers
