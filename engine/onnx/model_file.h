#pragma once

#include "engine/graph/model.h"

#include <filesystem>
#include <functional>
#include <stop_token>
#include <string_view>

namespace tensorloom {

class WeightPlaces;

struct OpenedModel {
    Snapshot model;
    std::vector<Diagnostic> notices; // such as editor state that no longer fits the graph
};

// A model that is open only for one command need not survive another program overwriting its file.
enum class Use { Lasting, Brief };

// Reads .onnx, or .textproto, .json or .onnxtxt by their extensions. External weights, and those inside a
// file that is large or briefly used, are mapped, not read. A model with problems opens; only a file that is no model,
// or is past a limit, is refused.
Result<OpenedModel> openModel(const std::filesystem::path& path, Use use = Use::Lasting);

// Reads ONNX's text syntax. A bare graph is taken to be at the opset of new documents.
Result<Snapshot> parseModel(std::string_view onnxText);
std::string printModel(const Model& model);

struct WriteControl {
    std::stop_token stop;
    std::function<void(int64_t written, int64_t total)> onProgress; // in bytes, on the thread that writes
    WeightPlaces* places = nullptr;                                 // spares copying what an earlier write has placed
};

struct WriteOptions {
    bool keepsEditorState = true;
    bool runsChecker = false; // ONNX's own; nothing is written where it objects
    WriteControl control;
};

// Writes the model as it stands, atomically, in the encoding that the extension names, with its external weights
// beside it. Returns notices about what that encoding cannot hold. Users' commands go through export/save.h.
Result<std::vector<Diagnostic>> writeModel(const Model& model, const std::filesystem::path& path,
                                           const WriteOptions& options = {});

// A draft is a model whose larger tensors are only referred to, wherever on this machine they lie. Those that lie in
// no file are written beside it, once. `path` needs a folder of its own, whose other `.data` files are removed.
Result<void> writeDraft(const Model& model, const std::filesystem::path& path, WeightPlaces& places);
// Weights whose file has changed since are marked as problems.
Result<OpenedModel> openDraft(const std::filesystem::path& path);

// The bytes of the .onnx file, without its external weights.
Result<std::string> encodeModel(const Model& model);
Result<Snapshot> decodeModel(std::string_view bytes);

// The metadata that an exporter left on an op, such as its module's name.
std::vector<std::pair<std::string, std::string>> metadataOf(const Op& op);

} // namespace tensorloom
