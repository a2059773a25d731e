#pragma once

#include "engine/base/diagnostic.h"
#include "engine/graph/model.h"

#include <span>

namespace tensorloom {

// Each moves the selected ops into the body of a new op, which makes their results under the same names.
// Weights stay outside. They refuse ops that cannot run as one; see regionOf().

struct Enclosed {
    Snapshot model;
    OpId op;
};

// An If that runs the ops where `condition` holds; without one, a new input of their graph decides. Otherwise each
// result is the tensor that `passedThrough` gives for it, or else zeros.
Result<Enclosed> makeConditional(const Snapshot& model, std::span<const OpId> selection,
                                 const std::map<TensorId, TensorId>& passedThrough, TensorId condition = {});

// For each result of the ops, the first of their computed inputs that has its type and is not yet taken.
Result<std::map<TensorId, TensorId>> matchingInputs(const Model& model, std::span<const OpId> selection);

// A Loop that runs the ops `trips` times. A result is fed back into its matching input; the others are stacked.
Result<Enclosed> makeLoop(const Snapshot& model, std::span<const OpId> selection, int64_t trips);

// A Scan that runs the ops on one item of the first axis at a time.
Result<Enclosed> makeScan(const Snapshot& model, std::span<const OpId> selection);

} // namespace tensorloom
