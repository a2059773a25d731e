#include "engine/shapes/cost.h"

#include "engine/graph/change_set.h"
#include "engine/graph/literals.h"
#include "engine/graph/queries.h"
#include "engine/graph/weight_uses.h"

namespace tensorloom {
namespace {

int64_t bytesInFile(const StoredArray& data) {
    return (data.size() * bitsOf(data.type()) + 7) / 8;
}

void addLiteral(const Model& model, TensorId tensor, Cost& cost) {
    if (const Stored data = constantOf(model, tensor)) {
        cost.weightBytes += bytesInFile(*data);
        cost.parameters += parameterCount(model, tensor);
    }
}

Dim resultBytes(const Model& model, const Shapes& shapes, OpId op) {
    Dim bytes = 0;
    for (const TensorId result : model[op].results)
        if (result && !makesLiteral(model, op))
            bytes = bytes + shapes.type(result).bytes();
    return bytes;
}

// Adds the work and the results of the main graph's `ops` or, with a `sign` of -1, takes them away.
void addOps(const Model& model, const Shapes& shapes, std::span<const OpId> ops, int sign, TotalCost& total) {
    for (const OpId op : ops) {
        if (!model.ops.find(op) || model[op].graph != model.mainGraph)
            continue;
        const auto add = [&](Dim& sum, const Dim& part) {
            const Dim next = sign > 0 ? sum + part : sum - part;
            sum = next.isKnown() ? next : sum;
            return next.isKnown();
        };
        const bool hasWork = add(total.known.multiplyAdds, shapes.multiplyAdds.orBlank(op.index));
        if (!(add(total.known.resultBytes, resultBytes(model, shapes, op)) && hasWork) && sign > 0)
            total.uncounted.push_back(op);
    }
    std::ranges::sort(total.uncounted);
}

// What a literal counts for depends on the ops that read it, directly or a few steps on.
void gatherLiteralsNear(const Model& model, const ChangeSet& changes, std::set<TensorId>& found) {
    std::vector<TensorId> pending = changes.tensors;
    for (const OpId op : changes.ops) {
        if (!model.ops.find(op))
            continue;
        pending.append_range(model[op].operands);
        for (const TensorId result : model[op].results) {
            pending.push_back(result);
            for (const Port reader : result ? std::span(model[result].readers) : std::span<const Port>())
                pending.append_range(model[reader.op].operands);
        }
    }
    for (std::set<TensorId> seen; !pending.empty();) {
        const TensorId tensor = pending.back();
        pending.pop_back();
        if (!model.tensors.find(tensor) || !seen.insert(tensor).second)
            continue;
        found.insert(tensor);
        if (const OpId producer = model[tensor].producer.op; producer && handsOnWeights(model[producer]))
            pending.push_back(model[producer].operand(0));
    }
}

} // namespace

Cost costOf(const Model& model, const Shapes& shapes, OpId op) {
    return costOf(model, shapes, {&op, 1});
}

Cost costOf(const Model& model, const Shapes& shapes, std::span<const OpId> ops) {
    Cost cost;
    std::set<TensorId> literals;
    for (const OpId op : ops) {
        cost.multiplyAdds = cost.multiplyAdds + shapes.multiplyAdds.orBlank(op.index);
        cost.resultBytes = cost.resultBytes + resultBytes(model, shapes, op);
        for (const TensorId read : readsOf(model, op))
            if (isLiteral(model, read))
                literals.insert(beforeIdentities(model, read));
        for (const GraphId body : bodiesOf(model[op]))
            for (const GraphId inner : withBodies(model, body))
                for (const TensorId tensor : tensorsOf(model, inner))
                    if (isLiteral(model, tensor))
                        literals.insert(beforeIdentities(model, tensor));
    }
    for (const TensorId literal : literals)
        addLiteral(model, literal, cost);
    return cost;
}

TotalCost totalCost(const Model& model, const Shapes& shapes) {
    TotalCost total;
    for (const GraphId graph : allGraphs(model)) {
        for (const TensorId weights : model[graph].weights)
            addLiteral(model, weights, total.known);
        for (const OpId op : model[graph].ops)
            if (isConstantOp(model[op]))
                addLiteral(model, model[op].result(0), total.known);
    }
    addOps(model, shapes, model.main().ops, 1, total);
    return total;
}

TotalCost totalCostAfter(const Inferred& before, TotalCost total, const Inferred& after) {
    const ChangeSet changes = changesBetween(*before.model, *after.model);
    if (changesDefinitions(*before.model, *after.model, changes))
        return totalCost(*after.model, *after.shapes);

    std::set<TensorId> literals;
    gatherLiteralsNear(*before.model, changes, literals);
    gatherLiteralsNear(*after.model, changes, literals);
    Cost former;
    for (const TensorId literal : literals) {
        addLiteral(*before.model, literal, former);
        addLiteral(*after.model, literal, total.known);
    }
    total.known.parameters -= former.parameters;
    total.known.weightBytes -= former.weightBytes;

    const std::vector<OpId> ops = opsReached(before, after);
    std::erase_if(total.uncounted, [&](OpId op) { return std::ranges::binary_search(ops, op); });
    addOps(*before.model, *before.shapes, ops, -1, total);
    addOps(*after.model, *after.shapes, ops, 1, total);
    return total;
}

} // namespace tensorloom
