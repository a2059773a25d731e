#include "engine/outline/outlining.h"

#include "engine/graph/dependencies.h"
#include "engine/graph/queries.h"
#include "engine/outline/call_ordering.h"
#include "engine/outline/region.h"

namespace tensorloom {
namespace {

void requireNoCycle(const Model& model, GraphId graph) {
    if (const std::vector<OpId> cycle = Dependencies(model, graph).findCycle(); !cycle.empty())
        throw Error(cycleProblem(model, cycle));
}

Outlined outlineInstances(const Snapshot& model, std::span<const Instance> instances, std::string_view name) {
    requireNoCycle(*model, (*model)[instances.front().front()].graph);
    ModelEdit edit(model);
    Outlined outlined{.calls = buildFunction(edit, instances, name).calls};
    outlined.model = edit.finish();
    requireAnOrder(*outlined.model);
    return outlined;
}

} // namespace

Result<Outlined> outlineSelection(const Snapshot& model, std::span<const OpId> selection, std::string_view name) {
    return attempt([&] { return outlineInstances(model, std::array{regionOf(*model, selection).ops}, name); });
}

Result<Outlined> outlineRepeat(const Snapshot& model, const Repeats& repeats, const Repeat& block) {
    return attempt([&] {
        std::vector<Instance> instances;
        for (int number = 0; number < block.count(); ++number)
            instances.push_back(repeats.instance(block, number) | std::ranges::to<Instance>());
        if (!std::ranges::all_of(instances | std::views::join, [&](OpId op) { return model->ops.find(op); }))
            fail("The model has changed since this repeat was found.");
        return outlineInstances(model, instances, block.name);
    });
}

// Outer blocks go first. Their first instance then lives on in the function, where inner blocks find it, and the
// others are gone. That gives the same functions as starting inside, and needs no two instances parsed alike.
Result<Snapshot> outlineRepeats(const Snapshot& model, const Repeats& repeats, const std::stop_token& stop) {
    return attempt([&] {
        requireNoCycle(*model, repeats.graph);
        const bool isOrdered = hasOrdering(*model);
        ModelEdit edit(model);
        std::vector<OpId> stored = repeats.order;
        for (const Repeat& block : repeats.blocks) {
            if (stop.stop_requested())
                fail("Outlining was cancelled.");
            std::vector<Instance> instances;
            std::vector<int> starts;
            for (const int start : block.starts) {
                Instance instance(stored.begin() + start, stored.begin() + start + block.size);
                if (instance.front() && !whyNotOneCall(edit.model(), instance)) {
                    instances.push_back(std::move(instance));
                    starts.push_back(start);
                }
            }
            if (block.saving == 0 || instances.size() < 2)
                continue;

            const int calls = static_cast<int>(instances.size());
            const std::optional<ModelEdit> before = isOrdered ? std::optional(edit) : std::nullopt;
            const BuiltFunction built = buildFunction(edit, instances, block.name, (calls - 1) * block.size - calls);
            if (before && !attempt([&] { requireAnOrder(*edit.finish()); })) {
                edit = *before;
                continue;
            }
            for (const int start : starts)
                std::fill_n(stored.begin() + start, block.size, OpId{});
            std::ranges::copy(built.ops, stored.begin() + starts.front());
        }
        return edit.finish();
    });
}

int64_t storedOpCount(const Model& model) {
    int64_t count = 0;
    for (const GraphId graph : allGraphs(model))
        count += std::ssize(model[graph].ops);
    return count;
}

} // namespace tensorloom
