#include "engine/outline/region.h"

#include "engine/graph/annotations.h"
#include "engine/graph/dependencies.h"
#include "engine/graph/literals.h"
#include "engine/graph/queries.h"

namespace tensorloom {
namespace {

bool isReadOutside(const Model& model, const std::unordered_set<OpId>& ops, TensorId result) {
    return std::ranges::any_of(model[result].readers, [&](Port reader) {
        return !ops.contains(enclosingOpIn(model, reader.op, model[result].graph));
    });
}

Region withBorder(const Model& model, Region region, const auto& isWayOut) {
    const std::unordered_set<OpId> inside(region.ops.begin(), region.ops.end());
    std::unordered_set<TensorId> seen;
    for (const OpId op : region.ops) {
        for (const TensorId read : readsOf(model, op))
            if (!inside.contains(model[read].producer.op) && seen.insert(read).second)
                region.inputs.push_back(read);
        for (const TensorId result : model[op].results)
            if (result && isWayOut(model, inside, result))
                region.outputs.push_back(result);
    }
    return region;
}

} // namespace

Region cutOut(const Model& model, GraphId graph, std::vector<OpId> ops) {
    return withBorder(model, {graph, std::move(ops)}, [](const Model& in, const auto& inside, TensorId result) {
        return in[result].readers.empty() || isOutput(in, result) || isReadOutside(in, inside, result);
    });
}

std::vector<OpId> pathOutAndBack(const Model& model, std::span<const OpId> selection) {
    const std::unordered_set<OpId> selected(selection.begin(), selection.end());
    const Dependencies dependencies(model, model[selection.front()].graph);
    const auto isSelected = [&](int op) { return selected.contains(dependencies.ops()[op]); };
    std::vector<int> cameFrom(dependencies.size(), -1);
    std::vector<int> queue;
    for (int op = 0; op < dependencies.size(); ++op)
        if (isSelected(op))
            queue.push_back(op);
    for (size_t next = 0; next < queue.size(); ++next) {
        const int op = queue[next];
        for (const int reader : dependencies.readers(op)) {
            if (isSelected(reader) && !isSelected(op)) {
                std::vector<OpId> path{dependencies.ops()[reader]};
                for (int at = op; at >= 0; at = cameFrom[at])
                    path.push_back(dependencies.ops()[at]);
                std::ranges::reverse(path);
                return path;
            }
            if (!isSelected(reader) && cameFrom[reader] < 0) {
                cameFrom[reader] = op;
                queue.push_back(reader);
            }
        }
    }
    return {};
}

bool leavesRegion(const Model& model, const std::unordered_set<OpId>& ops, TensorId result) {
    const Tensor& tensor = model[result];
    const auto isRead = [&](TensorId sibling) { return sibling && !model[sibling].readers.empty(); };
    const bool isLooseEnd =
        tensor.producer.index == 0 && std::ranges::none_of(model[tensor.producer.op].results, isRead);
    return isLooseEnd || annotationsOf(tensor).isLoss.value_or(false) || isReadOutside(model, ops, result) ||
           isOutput(model, result);
}

Region regionOf(const Model& model, std::span<const OpId> selection) {
    std::unordered_set<OpId> selected;
    for (const OpId op : selection) {
        if (!model.ops.find(op) || model[op].graph != model[selection.front()].graph)
            fail("The ops must all lie in one graph.");
        if (!makesLiteral(model, op))
            selected.insert(op);
    }
    if (selected.empty())
        fail("Select at least one op that computes something.");

    Region region{model[selection.front()].graph};
    std::ranges::copy_if(sortedOps(model, region.graph), std::back_inserter(region.ops),
                         [&](OpId op) { return selected.contains(op); });
    if (const std::vector<OpId> path = pathOutAndBack(model, region.ops); !path.empty()) {
        constexpr size_t kMostNamed = 8;
        std::vector<std::string> names;
        for (const OpId op : path)
            names.push_back(describe(model, op));
        if (names.size() > kMostNamed)
            *names.erase(names.begin() + kMostNamed / 2, names.end() - kMostNamed / 2) = "…";
        throw Error({.message = text("These ops cannot run as one, because a path leaves them and comes back: {}. "
                                     "Select the ops on it too.",
                                     joined(names, " → ")),
                     .op = path[1]});
    }
    return withBorder(model, std::move(region), leavesRegion);
}

} // namespace tensorloom
