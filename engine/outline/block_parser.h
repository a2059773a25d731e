#pragma once

#include "engine/outline/op_sequence.h"

#include <stop_token>

namespace tensorloom {

// Runs of an OpSequence that match one another exactly.
struct BlockClass {
    int size = 0;
    std::vector<int> starts; // ascending
    bool isSublayer = false; // one of the few large parts of a layer, as attention is
};

// Parses the sequence into blocks that nest and never cross, and sorts them into classes.
std::vector<BlockClass> parseBlocks(const Model& model, const OpSequence& sequence, const std::stop_token& stop);

} // namespace tensorloom
