#pragma once

#include "engine/layers/layer.h"

#include <random>

namespace tensorloom::test {

// A layer with settings drawn at random, alone in a model between its inputs and its outputs.
struct RandomLayer {
    const LayerDef* def = nullptr;
    LayerSettings settings; // as they should be recognised
    Snapshot model;         // its weights are random too, and the layer's result is its last output
    std::vector<OpId> ops;

    std::string text() const;
};

RandomLayer randomLayer(const LayerDef& def, uint32_t seed);

} // namespace tensorloom::test
