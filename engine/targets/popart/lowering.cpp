// Lowering goes in rounds, since each step uncovers work for the others: an unrolled loop has constant indices, and
// an op's definition has shape arithmetic. The opset falls only at the end.

#include "engine/targets/popart/lowering.h"

#include "engine/autodiff/expose.h"
#include "engine/base/limits.h"
#include "engine/graph/queries.h"
#include "engine/ops/expansion.h"
#include "engine/rewrite/change_opset.h"
#include "engine/rewrite/passes.h"
#include "engine/rewrite/simplify.h"
#include "engine/rewrite/write_out.h"
#include "engine/targets/popart/folding.h"
#include "engine/targets/popart/rewrites.h"
#include "engine/targets/popart/support.h"

namespace tensorloom::popart {
namespace {

using namespace autodiff;

constexpr int kMostRounds = 400;
constexpr size_t kMostOpsetRefusals = 20; // each takes a pass over the model

enum class Rewriting { None, ForInference, ForTraining };

Shapes soundShapes(const Model& model, const std::stop_token& stop) {
    Shapes shapes = inferShapes(model, {.stop = stop});
    if (stop.stop_requested())
        fail("The export was cancelled.");
    if (const Diagnostic* error = shapes.firstError())
        throw Error(*error);
    return shapes;
}

bool hasFixedSizes(const Shapes& shapes, const Op& op) {
    const auto isFixed = [&](TensorId tensor) {
        return !tensor ||
               (shapes.type(tensor).isTensor() && shapes.type(tensor).isKnown() && shapes.type(tensor).shape());
    };
    return std::ranges::all_of(op.operands, isFixed) && std::ranges::all_of(op.results, isFixed);
}

std::optional<Terms> unrolledControl(OpTerms& op) {
    const Op& record = *op.resolved().op;
    if (record.is("Loop") && op.knownIntegers(0) == Shape{0} && op.resultCount() == op.operandCount() - 2) {
        Terms carried;
        for (int index = 2; index < op.operandCount(); ++index)
            carried.push_back(op.x(index));
        return carried;
    }
    return withoutControlFlow(op);
}

std::optional<Terms> inOtherOps(OpTerms& op, const Shapes& shapes, bool isForTraining) {
    const Op& record = *op.resolved().op;
    if (std::optional<Terms> results = unrolledControl(op))
        return results;
    if (!hasFixedSizes(shapes, record))
        return std::nullopt;
    if (std::optional<Terms> results = rewritten(op, isForTraining))
        return results;
    const Rule* rule = hasOp(record) ? nullptr : findRule(record);
    return rule && rule->lower ? std::optional(rule->lower(op)) : std::nullopt;
}

// An op that fails stays as it is, and is refused in the end.
bool rewrite(const ResolvedOp& op, const Shapes& shapes, bool isForTraining, Builder& builder) {
    builder.site = {op.op->graph, displayName(*op.model, op.id),
                    std::make_shared<const OpAnnotations>(inheritedFrom(annotationsOf(*op.op))), op.id};
    const auto work = [&] {
        const TensorMap noCopies;
        OpTerms terms(op, builder, noCopies);
        if (const std::optional<Terms> results = inOtherOps(terms, shapes, isForTraining))
            replaceResults(builder, op, *results);
        else if (!hasOp(*op.op) && hasBody(op) && bodiesOf(*op.op).empty())
            writeOut(op, shapes, builder.edit());
        else
            return false;
        return true;
    };
    return op.schema && attempt(work).value_or(false);
}

Snapshot withOpsRewritten(const Snapshot& model, const Shapes& shapes, bool isForTraining) {
    ModelEdit edit(model);
    Builder builder(edit, shapes);
    OpResolver resolver(*model, model->mainGraph);
    bool hasChanged = false;
    for (const GraphId graph : allGraphs(*model)) {
        // The body of an op that has just been unrolled is gone.
        if (!edit.model().graphs.find(graph))
            continue;
        for (const OpId op : (*model)[graph].ops) {
            hasChanged = rewrite(resolver.resolve(op), shapes, isForTraining, builder) || hasChanged;
            if (edit.model().ops.capacity() > limits::kOps)
                fail("Written out for PopART, the model has more than {} ops, which is the limit.",
                     withSeparators(limits::kOps));
        }
    }
    return hasChanged ? removeUnused(builder.finish()) : model;
}

Snapshot settled(Snapshot model, Rewriting rewriting, const std::stop_token& stop) {
    const bool rewritesOps = rewriting != Rewriting::None;
    for (int round = 0; round < kMostRounds; ++round) {
        const Shapes shapes = soundShapes(*model, stop);
        Snapshot next = withConstantsFolded(model, shapes, stop);
        if (next == model && rewritesOps)
            next = withOpsRewritten(model, shapes, rewriting == Rewriting::ForTraining);
        if (next == model && rewritesOps)
            next = withTripsCounted(model, stop);
        if (next == model)
            break;
        model = next;
    }
    return model;
}

Snapshot withoutIdentities(const Snapshot& model, const std::stop_token& stop) {
    const Shapes shapes = soundShapes(*model, stop);
    ModelEdit edit(model);
    for (const GraphId graph : allGraphs(*model)) {
        removeIdentities({edit, shapes, graph, stop});
        edit.tidy();
    }
    return removeUnused(edit.finish());
}

// Makes an op's results inputs, so that the rest of the model can still be judged.
Snapshot cutOut(const Snapshot& model, const Shapes& shapes, const std::vector<Diagnostic>& refusals) {
    ModelEdit edit(model);
    for (const Diagnostic& refusal : refusals) {
        const OpId op = refusal.op ? enclosingOpIn(*model, refusal.op, model->mainGraph) : OpId{};
        if (!edit.model().ops.find(op))
            continue;
        edit.setResults(op, {});
        edit.removeOp(op);
        for (const TensorId result : (*model)[op].results)
            if (result)
                edit.addInput(model->mainGraph, result, shapes.type(result));
    }
    return edit.finish();
}

std::vector<Diagnostic> refusalsOf(const Model& model, const Shapes& shapes, bool isForTraining) {
    std::vector<Diagnostic> refusals;
    for (const Declaration& input : model.main().inputs)
        if (const std::string objection = objectionTo(input.type); !objection.empty())
            refusals.push_back(problemAt(model, input.tensor, "It " + objection));
    for (const GraphId graph : allGraphs(model))
        for (const OpId op : model[graph].ops)
            if (std::string objection = objectionTo(model, shapes, op, isForTraining); !objection.empty())
                refusals.push_back(problemAt(model, op, std::move(objection)));
    return refusals;
}

Lowered atOldOpset(Snapshot model, bool isForTraining, const std::stop_token& stop) {
    const Shapes shapes = soundShapes(*model, stop);
    Lowered lowered{.refusals = refusalsOf(*model, shapes, isForTraining)};
    // Refused types would only be refused again, in other words.
    if (std::ranges::any_of(model->main().inputs, [](const Declaration& in) { return !objectionTo(in.type).empty(); }))
        return lowered;
    model = cutOut(model, shapes, lowered.refusals);
    for (size_t left = kMostOpsetRefusals; left > 0 && !stop.stop_requested(); --left) {
        const Result<Snapshot> old = changeOpset(model, kOpset);
        if (old && lowered.refusals.empty()) {
            lowered.model = settled(*old, Rewriting::None, stop);
            lowered.refusals = refusalsOf(*lowered.model, soundShapes(*lowered.model, stop), isForTraining);
        }
        if (old)
            break;
        lowered.refusals.push_back(old.error());
        if (!old.error().op)
            break;
        model = cutOut(model, shapes, {old.error()});
    }
    if (stop.stop_requested())
        fail("The export was cancelled.");
    return lowered;
}

// While they are inputs, nothing is folded into them.
Snapshot withParametersAsInputs(const Snapshot& model, std::map<TensorId, Stored>& parameters) {
    ModelEdit edit(model);
    for (const TensorId tensor : model->main().weights) {
        if (!isParameter(*model, tensor))
            continue;
        const Stored& data = parameters[tensor] = (*model)[tensor].data;
        edit.setData(tensor, nullptr);
        edit.addInput(model->mainGraph, tensor, {data->type(), toDims(data->shape())});
    }
    return edit.finish();
}

// Opset 11 leaves a Dropout's mode to the session.
Snapshot withDropoutMode(const Snapshot& model, bool isStated) {
    ModelEdit edit(model);
    for (const OpId op : model->main().ops)
        if ((*model)[op].reads(OperandRole::TrainingSwitch))
            edit.setOperand(op, 2,
                            isStated ? edit.addWeights(model->mainGraph, edit.uniqueTensorName("trains"),
                                                       store(Array::scalar(true)))
                                     : TensorId{});
    return edit.finish();
}

// PopART trains every initializer, and a BatchNormalization only where it lists all five results.
Snapshot readyToTrain(const Snapshot& model, const std::map<TensorId, Stored>& parameters) {
    ModelEdit edit(model);
    const GraphId main = model->mainGraph;
    std::set<TensorId> statistics;
    for (const OpId id : model->main().ops) {
        const Op& op = (*model)[id];
        if (!op.reads(OperandRole::Statistic))
            continue;
        for (const int index : {3, 4}) {
            // Each op updates its own.
            const Tensor& shared = (*model)[op.operand(index)];
            if (shared.data && !statistics.insert(op.operand(index)).second)
                edit.setOperand(id, index, edit.addWeights(main, edit.uniqueTensorName(shared.name), shared.data));
        }
        for (const int index : {1, 2, 3, 4})
            if (!op.result(index))
                edit.setResult(id, index,
                               edit.addTensor(main, edit.uniqueTensorName(displayName(*model, id) + ".statistic")));
    }
    for (const TensorId tensor : model->main().weights) {
        if (statistics.contains(tensor))
            continue;
        edit.setData(tensor, nullptr);
        GraphBuilder(edit, {.graph = main, .beside = model->main().ops.front()})
            .stateInto(tensor, (*model)[tensor].data);
    }
    std::vector<Declaration> inputs = model->main().inputs;
    std::erase_if(inputs, [&](const Declaration& input) { return parameters.contains(input.tensor); });
    edit.setInputs(main, inputs);
    for (const auto& [tensor, data] : parameters)
        edit.setData(tensor, data);
    return removeUnused(edit.finish());
}

} // namespace

Lowered lower(const Snapshot& model, bool isForTraining, const std::stop_token& stop) {
    std::map<TensorId, Stored> parameters;
    Snapshot current = removeUnused(model);
    if (isForTraining)
        current = withDropoutMode(withParametersAsInputs(current, parameters), true);
    current = withoutIdentities(
        settled(current, isForTraining ? Rewriting::ForTraining : Rewriting::ForInference, stop), stop);
    current = withIndicesFromFront(current, soundShapes(*current, stop));
    Lowered lowered = atOldOpset(isForTraining ? withDropoutMode(current, false) : current, isForTraining, stop);
    if (!lowered.refusals.empty())
        lowered.model = nullptr;
    else if (isForTraining)
        lowered.model = readyToTrain(lowered.model, parameters);
    return lowered;
}

} // namespace tensorloom::popart
