#include "engine/targets/popart/folding.h"

#include "engine/graph/graph_builder.h"
#include "engine/graph/literals.h"
#include "engine/graph/queries.h"
#include "engine/ops/op_def.h"
#include "engine/rewrite/folding.h"
#include "engine/rewrite/passes.h"
#include "engine/rewrite/simplify.h"
#include "engine/runtime/session.h"
#include "engine/targets/cpu/cpu_backend.h"
#include "engine/targets/popart/support.h"

namespace tensorloom::popart {
namespace {

constexpr int64_t kMostGrowthBytes = 16 << 20;
constexpr int64_t kWidestCast = 8;
constexpr int64_t kMostCountedTrips = 10'000;

std::unordered_set<OpId> constantOps(const Model& model, const Shapes& shapes) {
    std::unordered_set<OpId> constant;
    const auto isConstant = [&](TensorId read) {
        return model[read].data || constant.contains(model[read].producer.op);
    };
    for (const OpId id : model.main().ops)
        if (canFold(model, shapes, id, isConstant,
                    {.spareBytes = hasOp(model[id]) ? kMostGrowthBytes : INT64_MAX,
                     .growth = kWidestCast,
                     .usesFixedShapes = false,
                     .runsAnything = true}))
            constant.insert(id);
    return constant;
}

// The results of constant ops that others need, unless they are stated as plainly as they can be.
std::vector<TensorId> lastConstants(const Model& model, const std::unordered_set<OpId>& constant) {
    const auto varies = [&](Port reader) {
        return !constant.contains(enclosingOpIn(model, reader.op, model.mainGraph));
    };
    std::vector<TensorId> last;
    for (const OpId id : model.main().ops) {
        const Op& op = model[id];
        if (!constant.contains(id) || isConstantOp(op) || op.is(Trait::Packs))
            continue;
        std::ranges::copy_if(op.results, std::back_inserter(last), [&](TensorId result) {
            return result && (isOutput(model, result) || std::ranges::any_of(model[result].readers, varies));
        });
    }
    return last;
}

void state(ModelEdit& edit, TensorId tensor, const Value& value) {
    const Tensor before = edit.model()[tensor];
    if (value.kind() == Value::Kind::Tensor) {
        makeConstant(edit, tensor, store(value.array().copy()));
    } else if (value.kind() == Value::Kind::Sequence && !value.items().empty()) {
        GraphBuilder builder(edit, {.graph = before.graph, .beside = before.producer.op});
        std::vector<TensorId> items;
        for (const Value& item : value.items())
            items.push_back(builder.addConstant(before.name, item.array().copy()));
        edit.setResult(before.producer.op, before.producer.index, {});
        builder.addInto({tensor}, "SequenceConstruct", items);
    }
}

Snapshot withMainGraphComputed(const Snapshot& model, const Shapes& shapes, const std::stop_token& stop) {
    const std::vector<TensorId> wanted = lastConstants(*model, constantOps(*model, shapes));
    if (wanted.empty())
        return model;
    const RunResult result = orFail(Session(model, cpuBackend()).run({.wanted = wanted}, {.stop = stop}));
    ModelEdit edit(model);
    for (const TensorId tensor : wanted)
        state(edit, tensor, orFail(result.value(tensor)));
    return removeUnused(edit.finish());
}

size_t opCount(const Model& model) {
    size_t count = 0;
    for (const GraphId graph : allGraphs(model))
        count += std::ranges::count_if(model[graph].ops, [&](OpId op) { return !isConstantOp(model[op]); });
    return count;
}

// The carried values, by number, that a Loop's condition depends on.
std::set<size_t> carriedIntoCondition(const Model& model, const Graph& body) {
    std::set<size_t> carried;
    std::unordered_set<TensorId> seen;
    for (std::vector pending{body.outputs[0].tensor}; !pending.empty();) {
        const TensorId tensor = pending.back();
        pending.pop_back();
        if (!seen.insert(tensor).second || model[tensor].graph == model.mainGraph)
            continue;
        const auto input = std::ranges::find(body.inputs, tensor, &Declaration::tensor) - body.inputs.begin();
        if (input >= 2 && input < std::ssize(body.inputs)) {
            carried.insert(input - 2);
            pending.push_back(body.outputs[input - 1].tensor);
        } else if (model[tensor].producer.op) {
            pending.append_range(readsOf(model, model[tensor].producer.op));
        }
    }
    return carried;
}

// Runs only that part of the loop which decides whether it goes on.
std::optional<int64_t> tripsOf(const Snapshot& model, OpId id, const std::stop_token& stop) {
    const Op& loop = (*model)[id];
    const GraphId bodyId = bodiesOf(loop).front();
    const Graph& body = (*model)[bodyId];
    const Stored stated = loop.operand(0) ? constantOf(*model, loop.operand(0)) : store(Array::scalar(INT64_MAX));
    if (!stated || !isDeterministic(*model, loop))
        return std::nullopt;
    const int64_t limit = std::min(orFail(stated->load()).toVector<int64_t>().front(), kMostCountedTrips);

    ModelEdit edit(model);
    const auto newTensor = [&](GraphId graph) { return edit.addTensor(graph, edit.uniqueTensorName("trip")); };
    std::vector<TensorId> operands{newTensor(loop.graph), loop.operand(1)};
    edit.setData(operands[0], store(Array::scalar(limit)));
    std::vector<Declaration> inputs{body.inputs[0], body.inputs[1]};
    std::vector<Declaration> outputs{body.outputs[0]};
    std::vector<TensorId> results;
    for (const size_t carried : carriedIntoCondition(*model, body)) {
        operands.push_back(loop.operand(2 + carried));
        inputs.push_back(body.inputs[2 + carried]);
        outputs.push_back(body.outputs[1 + carried]);
        results.push_back(newTensor(loop.graph));
    }
    outputs.push_back({newTensor(bodyId), {ElementType::Int64, Dims{}}});
    edit.addOp(bodyId, {.type = "Identity", .operands = {body.inputs[0].tensor}, .results = {outputs.back().tensor}});
    results.push_back(newTensor(loop.graph));
    edit.setInputs(bodyId, inputs);
    edit.setOutputs(bodyId, outputs);
    edit.setOperands(id, operands);
    edit.setResults(id, results);
    edit.setOutputs(loop.graph, {{results.back()}});

    const Result<RunResult> run = Session(removeUnused(edit.finish()), cpuBackend()).run({}, {.stop = stop});
    const int64_t trips = run ? orFail(run->value(results.back())).array().size() : kMostCountedTrips;
    return trips < kMostCountedTrips ? std::optional(trips) : std::nullopt;
}

} // namespace

Snapshot withConstantsFolded(const Snapshot& model, const Shapes& shapes, const std::stop_token& stop) {
    ModelEdit edit(model);
    for (const GraphId graph : allGraphs(*model)) {
        foldConstants({edit, shapes, graph, stop});
        edit.tidy();
    }
    const Snapshot folded = withMainGraphComputed(removeUnused(edit.finish()), shapes, stop);
    return opCount(*folded) == opCount(*model) && folded->tensors.capacity() == model->tensors.capacity() &&
                   folded->main().ops == model->main().ops
               ? model
               : folded;
}

Snapshot withTripsCounted(const Snapshot& model, const std::stop_token& stop) {
    Snapshot counted = model;
    for (const OpId id : model->main().ops) {
        const Op& loop = (*model)[id];
        if (!match({*model}, "Loop(_, condition, ...)"_pattern, id) || !constantOf(*model, loop.operand(1)))
            continue;
        if (const std::optional<int64_t> trips = tripsOf(model, id, stop)) {
            ModelEdit edit(counted);
            edit.setOperand(id, 0,
                            edit.addWeights(loop.graph, edit.uniqueTensorName("trips"), store(Array::scalar(*trips))));
            edit.setOperand(id, 1, {});
            counted = edit.finish();
        }
    }
    return counted;
}

} // namespace tensorloom::popart
