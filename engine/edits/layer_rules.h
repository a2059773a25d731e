#pragma once

#include "engine/graph/annotations.h"

#include <optional>
#include <string_view>
#include <vector>

namespace tensorloom {

// What a rule may ask about the op whose weights it states.
struct LayerSite {
    const Model& model;
    const Op& op;
    std::optional<Dims> input;
    int64_t width = 0;
    std::span<const OpId> calls; // through which a layer in a function gets its weights; see argumentFor()

    // Nothing and null where the operand is not weights.
    TensorId weights(int operand) const;
    const Shape* weightsShape(int operand) const;
    // The input's size on `axis`. Until that is known: the size that the weights have now, or 1.
    int64_t inputSize(int64_t axis, int operand, int weightsAxis, int64_t scale = 1) const;
};

struct WeightsSpec {
    int operand;
    std::string_view role;
    Shape shape;
    Initialiser::Kind initialiser;
    int64_t fanIn = 1;
};

struct LayerRule {
    std::string_view type;
    std::vector<WeightsSpec> (*weights)(const LayerSite&);
    std::string_view widthLabel; // empty where the input or an attribute settles the width
    int64_t defaultWidth = 0;
    int64_t (*widthOf)(const LayerSite&, const Shape& mainWeights) = nullptr;
    int inputOperand = 0;

    int mainWeightsOperand() const { return 1 - inputOperand; }
};

const LayerRule* layerRuleOf(const Op& op);

} // namespace tensorloom
