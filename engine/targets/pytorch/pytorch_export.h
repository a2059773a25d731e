#pragma once

#include "engine/export/save.h"
#include "engine/training/data_set.h"

namespace tensorloom {

// Writes model.py and weights.safetensors into the folder, which is made if need be; names.json where the model knows
// its classes or a table's columns; and, where it has a data set, train.py with data.safetensors. Nothing is written
// for a model that PyTorch cannot express: the failure names the op. The notices say why there is no train.py.
Result<Notices> exportForPyTorch(const Snapshot& model, const std::filesystem::path& folder, DataOptions data = {});

} // namespace tensorloom
