#pragma once

// A model's SavedView, as its part of the editor's state.

#include "engine/graph/model.h"

#include <nlohmann/json_fwd.hpp>

namespace tensorloom {

// Null where all is at its default.
nlohmann::json encodeView(const Model& model);
// What no longer fits the graph is left out. Throws nlohmann's exceptions.
void applyView(const nlohmann::json& json, Model& model);

} // namespace tensorloom
