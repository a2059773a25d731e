#pragma once

// Reading a model's outputs as what it has found in a picture. Files do not say how, so this goes by shapes and values.

#include "engine/media/pictures.h"

namespace tensorloom::debug {

struct FoundBox {
    std::array<float, 4> corners; // left, top, right and bottom, as shares of the picture
    int64_t kind = 0;
    float score = 0;
};

struct Findings {
    std::vector<FoundBox> boxes; // the surest first
    std::optional<Array> mask;   // a kind for each row and column, or -1 for the background
    int kindsOutput = -1;        // the output whose labels name the kinds; -1 where the outputs are neither

    explicit operator bool() const { return kindsOutput >= 0; }
};

// Of the first example. Boxes come with their scores in one output, as YOLO's do, or in several, as those of DETR, SSD
// and torchvision do. Unsure boxes, and those that repeat a surer one, are left out.
Findings findingsIn(std::span<const Array> outputs, PictureSize picture);

} // namespace tensorloom::debug
