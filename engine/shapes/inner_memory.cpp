#include "engine/shapes/inner_memory.h"

#include "engine/graph/literals.h"
#include "engine/graph/queries.h"
#include "engine/ops/op_def.h"

#include <numeric>
#include <unordered_map>

namespace tensorloom {

InnerMemory innerMemoryOf(const Model& model, GraphId graph, std::span<const OpId> order, const Shapes& shapes) {
    struct Allocation {
        int64_t bytes;
        size_t first;
        size_t last;
    };
    // Far above any machine's memory, and low enough for sums over a whole graph.
    constexpr int64_t kMostBytes = int64_t{1} << 40;
    InnerMemory memory;
    std::vector<Allocation> allocations;
    std::unordered_map<TensorId, size_t> allocationOf;
    for (size_t step = 0; step < order.size(); ++step) {
        const Op& op = model[order[step]];
        for (const TensorId tensor : readsOf(model, order[step]))
            if (const auto found = allocationOf.find(tensor); found != allocationOf.end())
                allocations[found->second].last = step;
        if (const auto inner = shapes.innerMemory.find(order[step]); inner != shapes.innerMemory.end()) {
            allocations.push_back({inner->second.peakBytes, step, step});
            std::ranges::copy(inner->second.unknownSizes, std::back_inserter(memory.unknownSizes));
        }
        if (isConstantOp(op) || op.is(Trait::View)) {
            if (const auto viewed = allocationOf.find(op.operand(0)); viewed != allocationOf.end() && op.result(0))
                allocationOf.emplace(op.result(0), viewed->second);
            continue;
        }
        for (const TensorId result : op.results) {
            const ValueType& type = shapes.type(result);
            const std::optional<int64_t> bytes = type.shape() ? type.bytes().number() : std::nullopt;
            if (bytes && *bytes >= 0 && *bytes <= kMostBytes) {
                allocationOf.emplace(result, allocations.size());
                allocations.push_back({*bytes, step, step});
            } else if (result) {
                memory.unknownSizes.push_back(result);
            }
        }
    }

    // What a function or a branch returns is its op's results, which are counted there. What an iteration returns
    // comes on top of them.
    const OpId owner = model[graph].owner;
    for (const Declaration& output : model[graph].outputs) {
        if (const auto found = allocationOf.find(output.tensor); found != allocationOf.end()) {
            allocations[found->second].last = order.size() - 1;
            if (!owner || model[owner].is(Trait::Branches))
                allocations[found->second].bytes = 0;
        }
    }
    std::vector<int64_t> changes(order.size() + 1);
    for (const Allocation& allocation : allocations) {
        changes[allocation.first] += allocation.bytes;
        changes[allocation.last + 1] -= allocation.bytes;
    }
    std::partial_sum(changes.begin(), changes.end(), changes.begin());
    memory.peakBytes = std::ranges::max(changes);
    return memory;
}

InnerMemory either(InnerMemory a, const InnerMemory& b) {
    a.peakBytes = std::max(a.peakBytes, b.peakBytes);
    a.unknownSizes.insert(a.unknownSizes.end(), b.unknownSizes.begin(), b.unknownSizes.end());
    std::ranges::sort(a.unknownSizes);
    a.unknownSizes.erase(std::ranges::unique(a.unknownSizes).begin(), a.unknownSizes.end());
    return a;
}

} // namespace tensorloom
