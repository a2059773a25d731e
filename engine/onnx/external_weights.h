#pragma once

#include "engine/onnx/proto.h"

namespace tensorloom {

// Makes the external weights of a model that is about to be saved at `model` reachable from there. Weights whose
// file already lies in place are left alone; the others are gathered into one file beside the model, along with
// inline weights that would take it past protobuf's limit.
//
// No existing file is ever changed, so a save that fails part-way leaves the former model whole.
void placeExternalWeights(std::span<const WrittenTensor> tensors, const std::filesystem::path& model, bool isTooLarge);

} // namespace tensorloom
