#pragma once

// ONNX refers to tensors by name in records that we carry along unread: quantisation annotations and training_info.

#include "engine/graph/model.h"

#include <set>

namespace tensorloom {

std::set<std::string> namesInUnmodelledParts(const Model& model);

// The graph's unmodelled part, whose quantisation annotations use the new name.
Unmodelled withTensorRenamed(const Graph& graph, const std::string& from, const std::string& to);

} // namespace tensorloom
