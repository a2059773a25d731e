#pragma once

#include "engine/shapes/inference.h"

namespace tensorloom {

// Formulas where sizes are symbolic, and unknown where a size is.
struct Cost {
    Dim multiplyAdds = 0;    // of matrix products and convolutions; element-wise work counts as none
    int64_t parameters = 0;  // elements of trainable weights
    int64_t weightBytes = 0; // of all weights and constants
    Dim resultBytes = 0;
};

Cost costOf(const Model& model, const Shapes& shapes, OpId op);
// Weights that several of the ops read count once.
Cost costOf(const Model& model, const Shapes& shapes, std::span<const OpId> ops);

struct TotalCost {
    Cost known;                  // shared weights count once
    std::vector<OpId> uncounted; // ops whose work or result sizes are unknown, and missing from `known`; ascending
};

TotalCost totalCost(const Model& model, const Shapes& shapes);
// The same, from the total for an earlier snapshot.
TotalCost totalCostAfter(const Inferred& before, TotalCost total, const Inferred& after);

} // namespace tensorloom
