#pragma once

#include "engine/graph/model.h"

namespace tensorloom {

// The part of the main graph that computes `outputs` from `inputs`, as a model of its own with the same ids.
// Original inputs that the part still needs follow the listed ones.
Result<Snapshot> extract(const Snapshot& model, const std::vector<TensorId>& inputs,
                         const std::vector<TensorId>& outputs);

} // namespace tensorloom
