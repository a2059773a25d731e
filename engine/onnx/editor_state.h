#pragma once

// Annotations and creation order, as the JSON value that a file holds under one metadata key.
// docs/files.md describes the format.

#include "engine/graph/model.h"

#include <optional>

namespace tensorloom {

inline constexpr std::string_view kEditorStateKey = "tensorloom";

// Nothing where the model has no editor state.
std::optional<std::string> encodeEditorState(const Model& model);

// Applies what still fits the graph, and returns notices about the rest.
std::vector<Diagnostic> applyEditorState(std::string_view json, Model& model);

// State from a later version is not applied, and saving keeps it as it is.
bool isFromLaterVersion(std::string_view json);

} // namespace tensorloom
