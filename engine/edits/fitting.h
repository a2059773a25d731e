#pragma once

// The shapes of an op's weights follow from its input, its attributes and one number, its width.
// Weights that the editor initialised are remade when those change; weights from a file never are, unasked.

#include "engine/graph/model_edit.h"
#include "engine/shapes/inference.h"

#include <optional>
#include <string_view>

namespace tensorloom {

struct LayerWidth {
    std::string_view label; // "filters"
    int64_t value = 0;
};

// Nothing for an op that is no layer, has no weights, or is as wide as its input.
std::optional<LayerWidth> layerWidthOf(const Model& model, OpId op);
Result<Snapshot> setLayerWidth(const Snapshot& model, OpId op, int64_t width);

// Gives a new op its weights, if it is a layer. Where `input` is not yet known, followInputs() fits them later.
void addLayerWeights(ModelEdit& edit, OpId op, const ValueType& input, std::optional<int64_t> width);

// Remakes the initialised weights that no longer fit their layer, and gives a residual branch the width of what it is
// added to. Infers shapes only if the model has some.
Result<Snapshot> followInputs(const Snapshot& model, Inferred earlier = {});

// Whether a layer's weights, wherever they came from, do not fit its input; and the edit that replaces those.
bool hasUnfitWeights(const Model& model, const Shapes& shapes, OpId op);
Result<Snapshot> refitWeights(const Snapshot& model, OpId op, const ValueType& input);

// The number of products that the reader of `weights` sums for each result, or a guess from their shape.
int64_t fanInOf(const Model& model, TensorId weights);

} // namespace tensorloom
