#pragma once

// Figures in SVG that need no fonts to be measured, and so no Qt. They follow the reader's light or dark page.

#include "engine/graph/model.h"
#include "engine/tensor/dim.h"

namespace tensorloom {

// As the editor opens the model. `sizes` are values for symbols, beyond those that the model has.
std::string layersAsSvg(const Model& model, const Bindings& sizes = {});

struct TimelineBar {
    std::string name;
    int first = 0;
    int last = 0;
    int64_t offset = 0;
    int64_t bytes = 0;
};

// Each buffer of the arena over its steps, under the curve of live bytes.
std::string timelineAsSvg(std::span<const TimelineBar> bars, std::span<const int64_t> liveBytes);

} // namespace tensorloom
