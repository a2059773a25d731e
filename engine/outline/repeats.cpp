#include "engine/outline/repeats.h"

#include "engine/outline/block_names.h"
#include "engine/outline/block_parser.h"

#include <algorithm>

namespace tensorloom {

Repeats findRepeats(const Model& model, GraphId graph, const RepeatOptions& options) {
    const OpSequence sequence(model, graph, options.shapes);
    std::vector<BlockClass> classes = parseBlocks(model, sequence, options.stop);
    std::erase_if(
        classes, [&](const BlockClass& blocks) { return blocks.starts.size() < 2 || blocks.size < options.fewestOps; });
    std::ranges::sort(classes, {}, [](const BlockClass& blocks) { return std::pair(-blocks.size, blocks.starts[0]); });

    // Larger blocks become functions first. A smaller one saves only by the instances that are still stored then.
    Repeats repeats{.graph = graph, .order = sequence.order()};
    std::vector<bool> isStored(sequence.size(), true);
    for (BlockClass& blocks : classes) {
        std::vector<int> stored = blocks.starts;
        std::erase_if(stored, [&](int start) { return !isStored[start]; });
        const int calls = static_cast<int>(stored.size());
        const int saving = (calls - 1) * blocks.size - calls;
        if (calls >= 2 && saving >= options.leastSaving) {
            for (const int start : std::span(stored).subspan(1))
                std::fill_n(isStored.begin() + start, blocks.size, false);
        } else if (calls != 1 || !blocks.isSublayer) {
            continue;
        }
        repeats.blocks.push_back(
            {.size = blocks.size, .starts = std::move(blocks.starts), .saving = std::max(saving, 0)});
    }
    if (!repeats.blocks.empty() && !options.stop.stop_requested())
        nameBlocks(model, repeats);
    return repeats;
}

} // namespace tensorloom
