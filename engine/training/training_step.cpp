#include "engine/training/training_step.h"

#include "engine/graph/dependencies.h"
#include "engine/graph/literals.h"
#include "engine/graph/queries.h"
#include "engine/graph/weight_uses.h"
#include "engine/outline/inlining.h"
#include "engine/training/loss.h"
#include "engine/training/optimiser.h"
#include "engine/training/setup_edits.h"
#include "engine/training/state_updates.h"

namespace tensorloom {
namespace {

using namespace autodiff;

bool behavesOtherwiseInTraining(const Op& op) {
    return op.reads(OperandRole::TrainingSwitch) || op.reads(OperandRole::Statistic);
}

// Calls share their function's ops, but each has statistics of its own.
Snapshot withTrainingOpsInlined(const Snapshot& model) {
    for (const Function& function : model->functions)
        for (const OpId op : (*model)[function.graph].ops)
            if (behavesOtherwiseInTraining((*model)[op]))
                return orFail(inlineAll(model));
    return model;
}

// The backward pass runs a body again, so it could neither repeat a mask nor keep statistics there.
void requireNoTrainingModeInBodies(const Model& model) {
    const auto isZero = [&](TensorId tensor) {
        const Stored value = tensor ? constantOf(model, tensor) : nullptr;
        return value && value->size() == 1 && orFail(value->load()).toVector<double>().front() == 0;
    };
    for (const GraphId graph : withBodies(model, model.mainGraph)) {
        for (const OpId id : graph == model.mainGraph ? std::vector<OpId>() : model[graph].ops) {
            const Op& op = model[id];
            if (op.reads(OperandRole::TrainingSwitch) && !isZero(op.operand(1)) &&
                (!op.operand(2) || isZero(op.operand(2))))
                throw Error(problemAt(model, id,
                                      "It cannot be put in training mode inside an If, a Loop or a Scan. Move it out, "
                                      "or remove it."));
            if (op.reads(OperandRole::Statistic) && annotationsOf(model[op.operand(1)]).trainable != false)
                throw Error(problemAt(model, id,
                                      "Its statistics cannot be trained inside an If, a Loop or a Scan. Move it out, "
                                      "or freeze its scale to keep them as they are."));
        }
    }
}

// A BatchNormalization whose scale is frozen keeps its statistics too. Those that share theirs update them in turn.
void enterTrainingMode(Builder& builder, std::vector<StateUpdate>& updates) {
    ModelEdit& edit = builder.edit();
    const Model& model = edit.model();
    requireNoTrainingModeInBodies(model);
    for (const OpId id : sortedOps(model, model.mainGraph)) {
        const Op op = model[id];
        if (op.reads(OperandRole::TrainingSwitch) && (!op.operand(2) || constantOf(model, op.operand(2))))
            edit.setOperand(id, 2, builder.constant(Array::scalar(true)).id);
        if (!op.reads(OperandRole::Statistic) || annotationsOf(model[op.operand(1)]).trainable == false ||
            !model[op.operand(3)].data || !model[op.operand(4)].data)
            continue;
        edit.setAttribute(id, "training_mode", int64_t{1});
        for (const int index : {1, 2}) {
            const TensorId before = op.operand(2 + index);
            if (!op.result(index))
                edit.setResult(id, index,
                               edit.addTensor(op.graph, edit.uniqueTensorName(model[before].name + ".updated")));
            if (const auto shared = std::ranges::find(updates, before, &StateUpdate::before); shared == updates.end())
                updates.push_back({before, model[id].result(index)});
            else
                edit.setOperand(id, 2 + index, std::exchange(shared->after, model[id].result(index)));
        }
    }
}

Snapshot atNewOpset(const Snapshot& model) {
    return orFail(changeOpsetInliningIfNeeded(model, std::max(opsetVersion(model->opsets), kNewDocumentOpset)));
}

// The forward pass up to one number, the loss.
Snapshot withLoss(const Snapshot& drawn, const StepOptions& options, TrainingStep& step) {
    const Snapshot model = atNewOpset(options.hasOptimiser ? withTrainingOpsInlined(drawn) : drawn);
    const Shapes shapes = inferShapes(*model);
    if (const Diagnostic* error = shapes.firstError())
        throw Error(*error);
    ModelEdit edit(model);
    Builder builder(edit, shapes);
    if (options.hasOptimiser)
        enterTrainingMode(builder, step.updates);
    builder.site.stem = "loss";
    Terms losses;
    for (const TensorId tensor : markedLosses(*model)) {
        const Term loss = builder.term(tensor);
        const std::optional<Shape> shape = loss.facts().type.shape();
        const bool isOneNumber = shape && elementCount(*shape) == 1;
        losses.push_back(isOneNumber || !isFloat(loss.element) ? loss
                                                               : call("ReduceSum", {loss}, {whole("keepdims", 0)}));
    }
    if (losses.empty()) {
        const TrainingSetup::Loss chosen = trainingSetupOf(*model).loss;
        const AddedLoss added =
            addLoss(builder, chosen == TrainingSetup::Loss::Automatic ? likelyLoss(*model, shapes) : chosen);
        step.loss = added.loss;
        step.predictions = added.predictions;
        step.targets = added.targets;
    } else {
        step.loss = std::ranges::fold_left_first(losses, [](const Term& sum, const Term& loss) {
                        return sum + cast(loss, sum.element);
                    })->id;
        annotate(edit.change(step.loss), [](TensorAnnotations& notes) { notes.isLoss = true; });
        step.predictions = predictionsOf(*model);
    }
    return builder.finish();
}

} // namespace

Snapshot withOwnStatistics(const Snapshot& model) {
    std::optional<ModelEdit> edit;
    for (const OpId id : model->main().ops) {
        const Op& op = (*model)[id];
        if (!isIdentity(op) || !op.operand(0) || !op.result(0) || !(*model)[op.operand(0)].data ||
            isOutput(*model, op.result(0)) || !isRunningStatistic(*model, op.operand(0)))
            continue;
        if (!edit)
            edit.emplace(model);
        edit->setResults(id, {});
        edit->removeOp(id);
        edit->setData(op.result(0), (*model)[op.operand(0)].data);
    }
    return edit ? edit->finish() : model;
}

Result<Snapshot> inTrainingMode(const Snapshot& drawn) {
    return attempt([&] {
        const Snapshot flat = withTrainingOpsInlined(withOwnStatistics(drawn));
        if (std::ranges::none_of(flat->main().ops, [&](OpId op) { return behavesOtherwiseInTraining((*flat)[op]); }))
            return drawn;
        const Snapshot model = atNewOpset(flat);
        const Shapes shapes = inferShapes(*model);
        if (const Diagnostic* error = shapes.firstError())
            throw Error(*error);
        ModelEdit edit(model);
        Builder builder(edit, shapes);
        std::vector<StateUpdate> statistics;
        enterTrainingMode(builder, statistics);
        return builder.finish();
    });
}

Result<TrainingStep> makeTrainingStep(const Snapshot& drawn, const StepOptions& options) {
    return attempt([&] {
        const Snapshot model = options.hasOptimiser ? withOwnStatistics(drawn) : drawn;
        const TrainingSetup setup = trainingSetupOf(*model);
        orFail(checkSetup(setup));
        TrainingStep step;
        const Snapshot forward = withLoss(model, options, step);
        step.gradients =
            orFail(differentiate(forward, {.losses = {step.loss}, .isOfAll = options.isOfAll, .apart = options.apart}));
        step.parameters = parametersOf(*model);
        std::erase_if(step.parameters, [&](TensorId tensor) { return !step.gradients.of.contains(tensor); });
        if (step.parameters.empty() && (options.hasOptimiser || step.gradients.of.empty()))
            fail("No parameter reaches the loss, so there is nothing to train. Add a layer with weights, or make some "
                 "weights trainable.");

        ModelEdit edit(step.model());
        std::vector<Declaration> outputs{{step.loss}};
        if (options.hasOptimiser)
            addOptimiser(edit, setup, step);
        for (const StateUpdate& update : step.updates) {
            outputs.push_back({update.after});
            tagUpdate(edit, update);
        }
        for (const TensorId parameter : options.hasOptimiser ? std::span<TensorId>() : step.parameters)
            outputs.push_back({step.gradients.of.at(parameter)});
        edit.setOutputs(edit.model().mainGraph, std::move(outputs));

        Recomputed recomputed = orFail(recompute(edit.finish(), {setup.memoryBudget, options.sizes, options.stop}));
        step.gradients.model = std::move(recomputed.model);
        step.gradients.origins = Origins(*model, *step.model());
        step.recomputation = std::move(recomputed.figures);
        return step;
    });
}

std::map<TensorId, Value> firstState(const TrainingStep& step) {
    std::map<TensorId, Value> state;
    for (const StateUpdate& update : step.updates)
        state[update.before] = orFail((*step.model())[update.before].data->load());
    return state;
}

Snapshot forExport(const TrainingStep& step) {
    ModelEdit edit(step.model());
    const Model& model = edit.model();
    GraphBuilder builder(edit, {model.mainGraph});
    // Like its targets, a step's examples come prepared.
    for (const Declaration& input : fedInputs(model))
        if (!annotationsOf(model[input.tensor]).columns.empty())
            annotate(edit.change(input.tensor), [](TensorAnnotations& notes) { notes.columns.clear(); });
    // ONNX Runtime 1.26 crashes on a float16 input that has a default, so such weights come and go as float32.
    const auto makeInput = [&](TensorId tensor) {
        const Tensor weights = model[tensor];
        if (weights.isInput)
            return tensor;
        if (weights.data->type() == ElementType::Float16) {
            edit.renameTensor(tensor, edit.uniqueTensorName(weights.name + ".f16"));
            edit.setData(tensor, nullptr);
            const TensorId wide = edit.addWeights(model.mainGraph, weights.name,
                                                  store(orFail(weights.data->load()).as(ElementType::Float32)));
            builder.castInto(tensor, wide, ElementType::Float16);
            tensor = wide;
        }
        edit.addInput(model.mainGraph, tensor, {model[tensor].data->type(), toDims(weights.data->shape())});
        return tensor;
    };
    std::vector<Declaration> outputs = model.main().outputs;
    for (const StateUpdate& update : step.updates) {
        const TensorId input = makeInput(update.before);
        TensorId& output = std::ranges::find(outputs, update.after, &Declaration::tensor)->tensor;
        if (input != update.before) {
            output = edit.addTensor(model.mainGraph, "");
            builder.castInto(output, update.after, ElementType::Float32);
        }
        edit.renameTensor(output, edit.uniqueTensorName(model[input].name + ".new"));
    }
    edit.setOutputs(model.mainGraph, std::move(outputs));
    if (step.rate) {
        makeInput(step.rate);
        return edit.finish();
    }
    edit.setOutputs(model.mainGraph, {{step.loss}});
    for (const TensorId parameter : step.parameters)
        addGradientOutput(edit, makeInput(parameter), step.gradients.of.at(parameter));
    return edit.finish();
}

} // namespace tensorloom
