#pragma once

#include "engine/edits/fixes.h"

namespace tensorloom {

inline const std::string kFreeBatch = "Free the batch size";

// For an op that holds the batch size that an exporter saw: a Reshape to a constant shape, and a class token or a
// recurrent op's first state that is stored for one example.
std::optional<Fix> freeBatchFor(const Model& model, const Shapes& shapes, OpId op);

// Makes the input's first size the symbol `batch`, and frees every op that held it. Any other keeps its warning.
Result<Snapshot> makeBatchDynamic(const Snapshot& model, TensorId input, const std::stop_token& stop = {});

} // namespace tensorloom
