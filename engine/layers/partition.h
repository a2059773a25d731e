#pragma once

// Shares out all the ops of a graph among its layers, so that each can be drawn as one box.

#include "engine/layers/recogniser.h"

namespace tensorloom::layers {

// Gives every data op to a unit, and every other op that serves only one unit to that. Returns the units with their
// producers first; no path leaves one and comes back.
std::vector<Unit*> completeUnits(Recogniser& found);

struct PlumbingBox {
    int gap = 0; // it stands before the block of this number
    std::vector<OpId> ops;
};

// The ops that are left serve several units. Gathers them in as few boxes as can stand in the gaps between the blocks,
// which start at these units, and gives those that fit no gap to their first reader.
std::vector<PlumbingBox> gatherPlumbing(Recogniser& found, std::span<Unit* const> units,
                                        std::span<const int> blockStarts);

} // namespace tensorloom::layers
