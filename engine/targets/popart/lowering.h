#pragma once

#include "engine/shapes/inference.h"

namespace tensorloom::popart {

struct Lowered {
    Snapshot model;                   // null where there are refusals
    std::vector<Diagnostic> refusals; // one for each op or input that PopART cannot take
};

// The same computation in the ops that PopART reads. The model must have inputs of fixed sizes, no functions and
// at least the opset of new documents. Inputs and outputs keep their ids, and new ops get the marks of those that
// they stand for. For training, parameters stay as they are and all other weights become Constant ops.
// Throws Error for a model that has errors.
Lowered lower(const Snapshot& model, bool isForTraining, const std::stop_token& stop);

} // namespace tensorloom::popart
