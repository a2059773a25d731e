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

// Equal for instances whose ops and inner wiring agree.
std::string structureOf(const Model& model, const Instance& instance) {
    std::unordered_map<OpId, size_t> places;
    std::string key;
    for (const OpId id : instance) {
        const Op& op = model[id];
        key += text("{}.{} {} {}", op.domain, op.type, bodiesOf(op).empty() ? attributesKey(op.attributes) : "",
                    op.results.size());
        for (const TensorId operand : op.operands) {
            const Port producer = operand ? model[operand].producer : Port{};
            key += places.contains(producer.op) ? text(" {}:{}", places[producer.op], producer.index)
                   : operand                    ? " +"
                                                : " -";
        }
        places.emplace(id, places.size());
    }
    return key;
}

} // namespace

Result<Outlined> outlineInstances(const Snapshot& model, std::span<const Instance> instances, std::string_view name) {
    return attempt([&] {
        if (instances.empty())
            fail("Select at least one op that computes something.");
        std::unordered_set<OpId> taken;
        for (const Instance& instance : instances)
            if (!std::ranges::all_of(instance, [&](OpId op) { return taken.insert(op).second; }) ||
                structureOf(*model, instance) != structureOf(*model, instances.front()))
                fail("A function needs instances whose ops correspond one by one.");
        const GraphId graph = regionOf(*model, instances.front()).graph;
        requireNoCycle(*model, graph);
        ModelEdit edit(model);
        Outlined outlined{.calls = buildFunction(edit, instances, name).calls};
        outlined.model = edit.finish();
        requireNoCycle(*outlined.model, graph);
        requireAnOrder(*outlined.model);
        return outlined;
    });
}

Result<Outlined> outlineSelection(const Snapshot& model, std::span<const OpId> selection, std::string_view name) {
    return attempt([&] { return orFail(outlineInstances(model, std::array{regionOf(*model, selection).ops}, name)); });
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

} // namespace tensorloom
