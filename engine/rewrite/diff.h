#pragma once

#include "engine/graph/model.h"

#include <string>
#include <vector>

namespace tensorloom {

struct OpPair {
    OpId before;
    OpId after;
    std::vector<std::string> changes; // "strides: 1, 1 → 2, 2"; none where the op is the same
};

struct TensorPair {
    TensorId before;
    TensorId after;
};

// How two main graphs differ. Constant ops count as the weights of the ops that read them. Names alone are no
// difference, but for those of inputs and outputs.
struct Diff {
    std::vector<OpId> removed; // of the first model
    std::vector<OpId> added;   // of the second
    std::vector<OpPair> changed;
    std::vector<OpPair> unchanged;
    std::vector<std::string> modelChanges; // to inputs, outputs, opsets and functions
    std::vector<TensorPair> tensors;       // inputs and results that correspond, producers first

    bool isEmpty() const { return removed.empty() && added.empty() && changed.empty() && modelChanges.empty(); }
};

// Pairs ops by their names where those agree, and by their wiring from there and from the inputs and outputs.
// Reads the weights of paired ops, unless the two models share them.
Diff diff(const Model& before, const Model& after);

} // namespace tensorloom
