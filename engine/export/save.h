#pragma once

#include "engine/onnx/model_file.h"

#include <filesystem>
#include <optional>

namespace tensorloom {

using Notices = std::vector<Diagnostic>;

// Keeps everything, a half-wired graph too. Stored shapes that edits have made stale are replaced.
Result<Notices> saveModel(const Snapshot& model, const std::filesystem::path& path, const WriteControl& control = {});

// Writes a checked, sorted model without editor state, or refuses with the first error.
Result<Notices> writeChecked(const Snapshot& model, const std::filesystem::path& path,
                             const WriteControl& control = {});

// Likewise, after saying in plain ONNX what other runtimes would miss: our own ops, fixed values, a table's
// preparation, the names of classes and changed placements.
Result<Notices> exportModel(const Snapshot& model, const std::filesystem::path& path, std::optional<int64_t> opset = {},
                            const WriteControl& control = {});

} // namespace tensorloom
