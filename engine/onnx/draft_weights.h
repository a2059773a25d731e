#pragma once

// How a draft refers to the bytes of its tensors: by one more entry in their external_data.

#include "engine/onnx/data_file.h"

#include <set>

namespace tensorloom {

// Writes the tensors that lie in no file into a new one in `folder`. Returns every file that is referred to.
std::set<std::filesystem::path> referToPlaces(std::span<const WrittenTensor> tensors,
                                              const std::filesystem::path& folder, WeightPlaces& places);

// For ExternalFiles::findElsewhere, when a draft is read.
std::function<std::optional<HeldBytes>(onnx::TensorProto&)> followingReferences();

} // namespace tensorloom
