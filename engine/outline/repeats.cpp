#include "engine/outline/repeats.h"

#include "engine/graph/annotations.h"
#include "engine/graph/change_set.h"
#include "engine/outline/block_names.h"
#include "engine/outline/block_parser.h"
#include "engine/shapes/inference.h"

#include <algorithm>

namespace tensorloom {

std::vector<std::vector<OpId>> Repeats::instances(const Repeat& block) const {
    std::vector<std::vector<OpId>> all;
    for (int number = 0; number < block.count(); ++number)
        all.emplace_back(std::from_range, instance(block, number));
    return all;
}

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

bool haveSameRepeats(const Inferred& before, const Inferred& after) {
    const Model& was = *before.model;
    const Model& now = *after.model;
    const auto isSameOp = [&](OpId id) {
        const Op* a = was.ops.find(id);
        const Op* b = now.ops.find(id);
        return a && b &&
               std::tie(a->type, a->domain, a->overload, a->name, a->operands, a->results, a->unmodelled) ==
                   std::tie(b->type, b->domain, b->overload, b->name, b->operands, b->results, b->unmodelled) &&
               attributesKey(a->attributes) == attributesKey(b->attributes);
    };
    const auto isSameTensor = [&](TensorId id) {
        const auto traitsIn = [id](const Inferred& inferred) {
            const Tensor& tensor = (*inferred.model)[id];
            return std::tuple(tensor.name, tensor.readers, tensor.isInput,
                              tensor.data ? tensor.data->shape().size() + 1 : 0, annotationsOf(tensor).stopsGradient,
                              inferred.shapes->type(id).element);
        };
        return was.tensors.find(id) && now.tensors.find(id) && traitsIn(before) == traitsIn(after);
    };
    const auto isSameGraph = [&](GraphId id) {
        return was.graphs.find(id) && now.graphs.find(id) && was[id].ops == now[id].ops &&
               std::ranges::equal(was[id].outputs, now[id].outputs, {}, &Declaration::tensor, &Declaration::tensor);
    };
    const ChangeSet changes = changesBetween(was, now);
    return std::ranges::all_of(changes.ops, isSameOp) && std::ranges::all_of(changes.graphs, isSameGraph) &&
           std::ranges::all_of(changes.tensors, isSameTensor) &&
           std::ranges::all_of(after.shapes->facts.differencesFrom<TensorId>(before.shapes->facts), isSameTensor);
}

} // namespace tensorloom
