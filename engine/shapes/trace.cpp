#include "engine/shapes/trace.h"

#include "engine/graph/queries.h"
#include "engine/graph/structure_check.h"

#include <algorithm>
#include <ranges>

namespace tensorloom {
namespace {

bool isSorted(const Model& model) {
    bool areAll = true;
    model.graphs.forEach([&](GraphId, const Graph& graph) { areAll = areAll && graph.isSorted; });
    return areAll;
}

// Only such an op can take the model past the limits on nesting and expanding.
bool addsNesting(const Model& before, const Model& model, OpId id) {
    const Op* op = model.ops.find(id);
    return op && (calledFunction(model, *op) || !bodiesOf(*op).empty()) &&
           (!before.ops.find(id) || before[id].type != op->type);
}

} // namespace

std::optional<Revisits> Revisits::after(const Model& model, const ShapeOptions& options,
                                        std::span<const SymbolInfo> inputSymbols) {
    const InferenceTrace* earlier = options.earlier.shapes ? options.earlier.shapes->trace.get() : nullptr;
    if (!earlier || !options.given.empty() || options.coversAllCalls || earlier->bindings != options.bindings ||
        !std::ranges::equal(earlier->inputSymbols, inputSymbols))
        return std::nullopt;
    const Model& before = *options.earlier.model;
    ChangeSet changes = changesBetween(before, model);
    // After an unknown op, any op may take its type from the file, until an edit makes those stale.
    const bool changesStoredTypes = before.storedTypesMayBeStale != model.storedTypesMayBeStale ||
                                    (!model.storedTypesMayBeStale && !changes.graphs.empty());
    if (changesDefinitions(before, model, changes) || !isSorted(before) || !isSorted(model) ||
        (earlier->hasUnknownOps && changesStoredTypes) ||
        (std::ranges::any_of(changes.ops, [&](OpId op) { return addsNesting(before, model, op); }) &&
         !checkCalls(model)))
        return std::nullopt;

    Revisits revisits(model, std::move(changes));
    for (const OpId op : changedMainOps(before, model, revisits.m_changes))
        revisits.add(op);
    for (const OpId op : earlier->replayed)
        revisits.add(op);
    for (const OpId op : options.callPath)
        revisits.add(op);
    revisits.addOpsThatPassedAMark(before, *earlier);
    return revisits;
}

// An op that now stands on the other side of one that left a mark finds the symbols in another state.
void Revisits::addOpsThatPassedAMark(const Model& before, const InferenceTrace& earlier) {
    std::vector<OpId> marking(std::from_range, earlier.states | std::views::keys);
    marking.append_range(earlier.lastCallers | std::views::values);
    if (marking.empty())
        return;
    std::vector<uint32_t> marks(std::max(before.ops.capacity(), m_model->ops.capacity()));
    for (uint32_t number = 0; const OpId op : marking) {
        add(op);
        marks[op.index] = ++number;
    }
    std::vector<uint64_t> passed(marks.size());
    for (uint64_t sum = 0; const OpId op : before.main().ops)
        passed[op.index] = std::exchange(sum, sum + marks[op.index]);
    for (uint64_t sum = 0; const OpId op : m_model->main().ops)
        if (passed[op.index] != std::exchange(sum, sum + marks[op.index]))
            add(op);
}

bool Revisits::wereEnough(const InferenceTrace& earlier, const InferenceTrace& now) const {
    const auto isStillEnteredLast = [&](const auto& entry) {
        const auto& [function, caller] = entry;
        return m_model->ops.find(caller) && now.lastCallers.contains(function) &&
               placeOf(now.lastCallers.at(function)) >= placeOf(caller);
    };
    return now.states == earlier.states && std::ranges::all_of(earlier.lastCallers, isStillEnteredLast);
}

std::vector<OpId> opsReached(const Inferred& before, const Inferred& after) {
    const Model& model = *after.model;
    std::vector<OpId> ops = changedMainOps(*before.model, model, changesBetween(*before.model, model));
    const auto add = [&](OpId op) {
        if (const OpId outer = model.ops.find(op) ? enclosingOpIn(model, op, model.mainGraph) : OpId{})
            ops.push_back(outer);
    };
    for (const TensorId tensor : after.shapes->facts.differencesFrom<TensorId>(before.shapes->facts)) {
        if (!model.tensors.find(tensor))
            continue;
        add(model[tensor].producer.op);
        for (const Port reader : model[tensor].readers)
            add(reader.op);
    }
    std::ranges::for_each(after.shapes->multiplyAdds.differencesFrom<OpId>(before.shapes->multiplyAdds), add);
    std::ranges::sort(ops);
    ops.erase(std::ranges::unique(ops).begin(), ops.end());
    return ops;
}

} // namespace tensorloom
