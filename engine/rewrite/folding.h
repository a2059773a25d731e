#pragma once

// Which ops are computed ahead of the run. Simplifying and every target ask here, each with its own limits.

#include "engine/graph/model_edit.h"
#include "engine/shapes/inference.h"

namespace tensorloom {

// Whether we can compute it, and all in its bodies, and get the same each time.
bool isDeterministic(const Model& model, const Op& op);

struct FoldLimits {
    // The results may take `spareBytes`, and `growth` times the bytes of the constants that they come from.
    int64_t spareBytes = 0;
    int64_t growth = 1;
    bool sharedOperandsCount = true; // though they stay, for their other readers
    bool usesFixedShapes = true;     // of operands that are only measured
    bool runsAnything = false;       // ops with bodies too, and results of unknown size
};

bool canFold(const Model& model, const Shapes& shapes, OpId op, const std::function<bool(TensorId)>& isConstant,
             const FoldLimits& limits);

// Takes a result from its op, and gives it this value.
void makeConstant(ModelEdit& edit, TensorId result, Stored value);

} // namespace tensorloom
