#pragma once

#include "engine/graph/annotations.h"
#include "engine/graph/model_edit.h"

#include <string_view>

namespace tensorloom {

// Seeded elements, the same on every machine, and made only when first read. `fanIn` is the number of products
// summed for each result. Throws Error for weights that no ONNX file could hold.
Stored initialWeights(const Initialiser& initialiser, ElementType type, const Shape& shape, int64_t fanIn);

// Adds weights that remember their initialiser, seeded by their name, which is made unique.
TensorId addInitialisedWeights(ModelEdit& edit, GraphId graph, std::string_view name, Initialiser::Kind kind,
                               ElementType type, const Shape& shape, int64_t fanIn);
// Gives existing weights fresh elements.
void initialise(ModelEdit& edit, TensorId weights, Initialiser::Kind kind, ElementType type, const Shape& shape,
                int64_t fanIn);

} // namespace tensorloom
