#pragma once

// PopART's way to choose what to outline: the repeated runs of a sequence of ops, taken by the value of one
// instance. findRepeats() looks for what a reader would call a layer; this looks for the code that a device saves.

#include "engine/outline/repeats.h"

#include <functional>

namespace tensorloom {

struct SequenceItem {
    struct Read {
        int slot = 0;
        int tensor = 0;    // any number that tells it from the others
        int producer = -1; // its place in the sequence, if it has one
        int result = 0;
        int64_t bytes = 0;
    };

    int symbol = 0; // equal for ops that differ in their wiring at most
    double value = 0;
    std::vector<Read> reads; // by slot
    int context = 0;         // no match runs over a change of it
    int overlapped = 0;      // of a transfer: the items after it that can run while it goes on
};

struct SequenceMatch {
    int length = 0;
    std::vector<int> starts; // ascending
    auto operator<=>(const SequenceMatch&) const = default;
};

// Matches nest and never cross, and come most valuable first. One is kept if its value, less that of the kept
// matches within it and a penalty for parting transfers from what they overlap, exceeds the threshold. Time grows
// with the square of the length of a periodic stretch.
std::vector<SequenceMatch> matchSequence(std::span<const SequenceItem> items, double threshold,
                                         const std::stop_token& stop = {});

// The scores of the runs that start at `begin`, for each length up to `longest`.
using RunScores = std::function<std::vector<double>(int begin, int longest)>;

// PopART's: each op's value times the root of the bytes that it reads, less the root of the bytes of each copy in and
// out. It refers to `items`.
RunScores worthLessCopies(std::span<const SequenceItem> items);

// Shrinks each match to its best part that cuts no shorter match, and keeps it if its value still exceeds the
// threshold. Longest first.
std::vector<SequenceMatch> pruneMatches(std::span<const SequenceItem> items, std::vector<SequenceMatch> matches,
                                        double threshold, const RunScores& scores);

// Matrix products, convolutions, norms and recurrent ops are worth 1000, as are their gradients, and all others 0.1.
inline constexpr double kHighDeviceValue = 1000;
double deviceValueOf(const Op& op);
// Equal for ops that can share their code on a device.
std::string deviceLabelOf(const Op& op, const Shapes& shapes);

// Matches and prunes over a graph in canonical order, for outlineRepeats(). Shapes, placements and recompute marks
// must agree too.
Repeats findDeviceRepeats(const Model& model, GraphId graph, const Shapes& shapes, double threshold,
                          const std::stop_token& stop = {});

} // namespace tensorloom
