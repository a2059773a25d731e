#pragma once

#include "engine/edits/parts.h"
#include "engine/edits/recipes.h"
#include "engine/edits/wiring.h"

#include <optional>
#include <string_view>
#include <vector>

namespace tensorloom {

// Where something new goes, and what it is wired to.
struct Placement {
    GraphId graph;                    // the main graph by default
    std::optional<Position> position; // else the automatic layout places it
    TensorId after;                   // what it reads
    std::vector<Socket> before;       // what reads it
};

// Between `tensor` and all that reads it in its own graph, its output included.
Placement placementAfter(const Model& model, TensorId tensor);

// The oldest opset that has the recipe's op, where the model's own is too old for it.
std::optional<int64_t> opsetNeededBy(const Model& model, const Recipe& recipe);

// Adds an op with working attributes and, for a layer, weights that fit; or an input, output or weights.
// Upgrades the model to opsetNeededBy() first.
Result<Made> addRecipe(const Snapshot& model, const Recipe& recipe, const Placement& placement = {});

// Weights that are not trained or, inside a function, which can hold no weights, a Constant op.
TensorId addConstant(ModelEdit& edit, GraphId graph, std::string_view name, const Array& elements);

} // namespace tensorloom
