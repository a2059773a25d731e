#pragma once

// PopART's way to choose what to outline: the repeated runs of a sequence of ops, taken by the value of one
// instance. findRepeats() looks for what a reader would call a layer; this looks for the code that a device saves.

#include "engine/outline/repeats.h"

namespace tensorloom {

struct SequenceItem {
    struct Read {
        int slot = 0;
        int tensor = 0;    // any number that tells it from the others
        int producer = -1; // its place in the sequence, if it has one
        int result = 0;
    };

    int symbol = 0; // equal for ops that differ in their wiring at most
    double value = 0;
    std::vector<Read> reads; // by slot
};

struct SequenceMatch {
    int length = 0;
    std::vector<int> starts; // ascending
    auto operator<=>(const SequenceMatch&) const = default;
};

// Matches nest and never cross, and come most valuable first. One is kept if its value, less that of the kept
// matches within it, exceeds the threshold. Time grows with the square of the length of a periodic stretch.
std::vector<SequenceMatch> matchSequence(std::span<const SequenceItem> items, double threshold,
                                         const std::stop_token& stop = {});

// The same over a graph in canonical order, for outlineRepeats(). Shapes must agree too. Matrix products,
// convolutions, norms and recurrent ops are worth 1000, and all others 0.1.
Repeats findDeviceRepeats(const Model& model, GraphId graph, const Shapes& shapes, double threshold,
                          const std::stop_token& stop = {});

} // namespace tensorloom
