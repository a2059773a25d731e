#pragma once

#include "engine/graph/model.h"

#include <filesystem>

namespace tensorloom {

// For a model that is to be saved in the folder `to`, and whose relative paths to its data start at `from`. An absolute
// path becomes relative where the data lies in or below `to`, or the model is a lesson, since both are handed on.
Snapshot withDataPathsFrom(const Snapshot& model, const std::filesystem::path& from, const std::filesystem::path& to);

} // namespace tensorloom
