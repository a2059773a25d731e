#pragma once

#include "engine/base/digraph.h"

#include <cstdint>

namespace tensorloom::scheduling {

// A buffer to place. It is live from its first step through its last.
struct Block {
    int first = 0;
    int last = 0;
    int64_t size = 0;
};

struct Packing {
    std::vector<int64_t> offsets; // by block
    int64_t height = 0;
};

// The lowest offset at which `size` fits among ranges that are taken, each a start and an end. It sorts them.
int64_t firstFit(std::span<std::pair<int64_t, int64_t>> taken, int64_t size);

// The most that is live at once, which no packing can undercut.
int64_t loadOf(std::span<const Block> blocks);

// How many pairs of blocks are live together, and which. Blocks must be sorted by first step, here and below.
int64_t countConflicts(std::span<const Block> blocks);
AdjacencyLists conflictsOf(std::span<const Block> blocks);

// The lowest of a few greedy packings, in about linear time.
Packing packGreedily(std::span<const Block> blocks);

} // namespace tensorloom::scheduling
