#pragma once

#include "engine/targets/ipu/report.h"

namespace tensorloom::ipu {

struct LayerFigures {
    std::string title;
    OpId op; // its first
    std::set<int> ipus;
    int64_t cycles = 0;         // for one slice of the batch, with the gradients and the update
    int64_t lastingBytes = 0;   // over all tiles: weights, state and code
    int64_t bytesOnFullest = 0; // of that tile's peak
};

// One for each outermost layer, with each instance of a stack apart, and last one for what belongs to no layer. Each
// column adds up to the report's own figure.
std::vector<LayerFigures> figuresByLayer(const Report& report);

} // namespace tensorloom::ipu
