#pragma once

#include "engine/shapes/inference.h"

namespace tensorloom {

struct PreviewSizes {
    Bindings values;               // for every symbol of the inputs
    std::set<std::string> assumed; // those that nobody chose
};

// A value for each symbol: the one in `chosen`, else that of an input's fixed value, else the one saved in the model,
// else what the graph's equalities imply, else a guess from its role (batch 1, image side 224, sequence 128) within its
// range. A guess gives way to what the model can take, such as the length of its table of positions.
PreviewSizes previewSizes(const Model& model, const Shapes& symbolic, const Bindings& chosen = {});
// The same for a caller that has opsLimitingSizes() of the main graph at hand.
PreviewSizes previewSizes(const Model& model, const Shapes& symbolic, const Bindings& chosen,
                          std::span<const OpId> limitingOps);
// Those of `ops` that are in the main graph and look rows up, slide a window or reshape. Ascending.
std::vector<OpId> opsLimitingSizes(const Model& model, std::span<const OpId> ops);

// Refuses a name that is no symbol of the inputs, and a value outside its symbol's range.
Result<void> checkBindings(const Shapes& symbolic, const Bindings& bindings);

// A few sentences on where one dimension of a tensor comes from.
std::string explainDimension(const Model& model, const Shapes& shapes, TensorId tensor, int axis);

} // namespace tensorloom
