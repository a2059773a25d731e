#pragma once

// From a list of layers to blocks, stacks and stages.

#include "engine/layers/layer.h"

namespace tensorloom::layers {

// One layer, or one op that is part of none.
struct Step {
    const LayerDef* def = nullptr;
    LayerDef::Words words;
    const LayerSettings* settings = nullptr;
    std::vector<int> reads; // the steps whose results flow into it; a negative number stands for an input
    bool isSum = false;     // it adds what it reads, perhaps on its way to something else
    bool isWhole = false;   // it calls a function, and so is a block by itself
    Shape extent;           // of its result, past the batch and the channels; empty where that is no picture
};

// A run of steps.
struct Block {
    const LayerDef* def = nullptr; // of a stack, a group or a block; null for one step
    std::string title;
    int begin = 0;
    int end = 0;
    std::vector<Block> children;

    int size() const { return end - begin; }
};

// No list but a stack's has more than 20 blocks. `steps` have their producers first.
std::vector<Block> findBlocks(std::vector<Step> steps);

} // namespace tensorloom::layers
