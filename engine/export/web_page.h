#pragma once

#include "engine/graph/model.h"
#include "engine/tensor/dim.h"

namespace tensorloom {

// One HTML page that needs nothing else, with the model's layers, their shapes and costs, and its memory curve. It
// holds no weights. `sizes` are values for symbols, beyond those that the model has.
Result<std::string> webPageOf(const Model& model, const std::string& title, const Bindings& sizes = {});

} // namespace tensorloom
