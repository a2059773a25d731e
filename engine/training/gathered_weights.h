#pragma once

#include "engine/graph/model.h"

#include <vector>

namespace tensorloom {

// The weights of a layer or a selection, as stored: an Identity of weights stands for them.
struct GatheredWeights {
    std::vector<TensorId> trained, frozen;

    void add(const Model& model, TensorId tensor); // ignores what training would never change
    void addReadBy(const Model& model, OpId op);
};

} // namespace tensorloom
