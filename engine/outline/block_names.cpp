#include "engine/outline/block_names.h"

#include "engine/base/text.h"
#include "engine/graph/literals.h"
#include "engine/outline/modules.h"

#include <algorithm>
#include <map>
#include <set>

namespace tensorloom {
namespace {

// The module that has nearly the same ops as the instance; null where there is none.
const Module* coveredModule(const ModuleTree& tree, const std::vector<int>& moduleSizes, std::span<const OpId> ops) {
    std::map<int, int> shares;
    for (const OpId op : ops)
        for (int module = tree.moduleOf(op); module > 0; module = tree.modules[module].parent)
            ++shares[module];
    const Module* best = nullptr;
    double bestOverlap = 0.6;
    for (const auto [module, share] : shares) {
        const double overlap =
            static_cast<double>(share) / static_cast<double>(moduleSizes[module] + std::ssize(ops) - share);
        if (overlap > bestOverlap) {
            best = &tree.modules[module];
            bestOverlap = overlap;
        }
    }
    return best;
}

// The usual name of a well-known kind of block; empty for others.
std::string familiarName(const Model& model, std::span<const OpId> ops) {
    std::map<std::string_view, int> counts;
    int joins = 0; // additions of two computed tensors
    for (const OpId id : ops) {
        const Op& op = model[id];
        ++counts[op.type];
        joins += op.is("Add") &&
                 std::ranges::all_of(op.operands, [&](TensorId tensor) { return tensor && !isLiteral(model, tensor); });
    }
    const int products = counts["MatMul"] + counts["Gemm"];
    if (counts["Attention"] > 0 || (counts["Softmax"] > 0 && counts["MatMul"] >= 2))
        return products + 2 * counts["Attention"] >= 8 || counts["LayerNormalization"] + counts["RMSNormalization"] >= 2
                   ? "TransformerLayer"
                   : "Attention";
    if (counts["Conv"] > 0 && joins > 0)
        return "ResidualBlock";
    if (products >= 2 && joins > 0 && ops.size() >= 5)
        return "FeedForward";
    return {};
}

// The first few types, leaving out those that only move data where there are enough others.
std::string nameFromTypes(const Model& model, std::span<const OpId> ops) {
    static const std::set<std::string> kPlumbing{"Cast",  "Concat",  "Gather",    "Reshape",  "Shape",
                                                 "Slice", "Squeeze", "Transpose", "Unsqueeze"};
    std::vector<std::string> types;
    for (const OpId op : ops)
        if (!std::ranges::contains(types, model[op].type))
            types.push_back(model[op].type);
    if (types.size() > 3) {
        std::ranges::stable_partition(types, [](const std::string& type) { return !kPlumbing.contains(type); });
        types.resize(3);
    }
    return joined(types, " ");
}

} // namespace

void nameBlocks(const Model& model, Repeats& repeats) {
    const ModuleTree tree = findModules(model, repeats.graph);
    std::vector<int> moduleSizes(tree.modules.size());
    for (const OpId op : repeats.order)
        for (int module = tree.moduleOf(op); module >= 0; module = tree.modules[module].parent)
            ++moduleSizes[module];

    std::map<std::string, int> uses;
    for (Repeat& block : repeats.blocks) {
        const std::span<const OpId> ops = repeats.instance(block, block.count() - 1);
        if (const Module* module = coveredModule(tree, moduleSizes, ops))
            block.name = titleOf(*module);
        if (block.name.empty())
            block.name = familiarName(model, ops);
        if (block.name.empty())
            block.name = nameFromTypes(model, ops);
    }

    // Of several blocks with one name, the one that covers the most ops keeps it plain.
    std::vector<Repeat*> byCover;
    for (Repeat& block : repeats.blocks)
        byCover.push_back(&block);
    std::ranges::stable_sort(byCover, std::greater(), [](const Repeat* block) { return block->size * block->count(); });
    for (Repeat* block : byCover)
        if (const int use = ++uses[block->name]; use > 1)
            block->name += text(" ({})", use);
}

} // namespace tensorloom
