#pragma once

#include "engine/graph/model.h"

#include <filesystem>
#include <string_view>

namespace tensorloom {

struct OpenedModel {
    Snapshot model;
    std::vector<Diagnostic> notices; // such as editor state that no longer fits the graph
};

// Reads .onnx, or .textproto, .json or .onnxtxt by their extensions. External weights are mapped, not read.
// A model with problems opens; only a file that is no model, or is past a limit, is refused.
Result<OpenedModel> openModel(const std::filesystem::path& path);

// Reads ONNX's text syntax. A bare graph is taken to be at the opset of new documents.
Result<Snapshot> parseModel(std::string_view onnxText);
std::string printModel(const Model& model);

struct WriteOptions {
    bool keepsEditorState = true;
    bool runsChecker = false; // ONNX's own; nothing is written where it objects
};

// Writes the model as it stands, atomically, in the encoding that the extension names, with its external weights
// beside it. Returns notices about what that encoding cannot hold. Users' commands go through export/save.h.
Result<std::vector<Diagnostic>> writeModel(const Model& model, const std::filesystem::path& path,
                                           WriteOptions options = {});

// The bytes of the .onnx file, without its external weights.
Result<std::string> encodeModel(const Model& model);

// The metadata that an exporter left on an op, such as its module's name.
std::vector<std::pair<std::string, std::string>> metadataOf(const Op& op);

} // namespace tensorloom
