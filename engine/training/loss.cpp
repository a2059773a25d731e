#include "engine/training/loss.h"

#include "engine/autodiff/gradients.h"
#include "engine/graph/literals.h"
#include "engine/graph/pattern.h"
#include "engine/graph/queries.h"

namespace tensorloom {
namespace {

using namespace autodiff;
using Loss = TrainingSetup::Loss;

TensorId firstOutput(const Model& model) {
    if (model.main().outputs.empty())
        fail("There is no output to judge. Add an Output and wire a result to it, or mark a tensor as the loss.");
    return model.main().outputs.front().tensor;
}

Term addTargets(Builder& builder, ElementType element, Dims dims) {
    // A formula cannot be declared, and the loss checks the size anyway.
    for (Dim& size : dims)
        size = size.number() || size.symbolName() ? size : Dim{};
    ModelEdit& edit = builder.edit();
    const TensorId targets = edit.addTensor(edit.model().mainGraph, edit.uniqueTensorName("targets"));
    edit.addInput(edit.model().mainGraph, targets, {element, std::move(dims)});
    return {&builder, targets, element};
}

Term meanOf(const Term& x) {
    return call("ReduceMean", {x}, {whole("keepdims", 0)});
}

Term crossEntropy(const Term& scores, const Dims& dims, AddedLoss& added) {
    const int64_t rank = std::ssize(dims);
    if (rank < 2)
        fail("Cross-entropy needs a score for each class of each example, and the output is {}.", dimsText(dims));
    const int64_t classAxis = rank > 3 ? 1 : rank - 1;
    Dims labels = dims;
    labels.erase(labels.begin() + classAxis);
    const Term targets = addTargets(*scores.builder, ElementType::Int64, labels);
    added.targets = targets.id;
    if (rank != 3)
        return call("SoftmaxCrossEntropyLoss", {scores, targets});
    const Term any = scores.integers({-1});
    return call("SoftmaxCrossEntropyLoss", {reshape(scores, join({any, scores.size(2)})), reshape(targets, any)});
}

Term distance(const Term& scores, const Term& targets, Loss kind) {
    if (kind == Loss::BinaryCrossEntropy)
        return call("Softplus", {scores}) - scores * targets;
    const Term error = scores - targets;
    if (kind == Loss::SquaredError)
        return call("Pow", {error, error.number(2)});
    const Term size = call("Abs", {error});
    return kind == Loss::AbsoluteError ? size : where(less(size, 1), error * error * 0.5, size - 0.5);
}

} // namespace

TensorId predictionsOf(const Model& model) {
    const std::vector<TensorId> losses = markedLosses(model);
    if (losses.empty())
        return firstOutput(model);
    for (const Pattern* drawn :
         {&"SoftmaxCrossEntropyLoss(Transpose(x), ...)"_pattern, &"SoftmaxCrossEntropyLoss(x, ...)"_pattern})
        if (const std::optional<Found> found =
                losses.size() == 1 ? match({model}, *drawn, losses.front()) : std::nullopt)
            return (*found)["x"];
    return {};
}

OpId squashingOpOf(const Model& model) {
    const OpId op =
        model.main().outputs.empty() ? OpId{} : model[beforeIdentities(model, firstOutput(model))].producer.op;
    return op && model[op].is(Trait::Squashes) ? op : OpId{};
}

Loss likelyLoss(const Model& model, const Shapes& shapes) {
    const OpId squashing = squashingOpOf(model);
    const std::optional<Dims>& dims = shapes.type(firstOutput(model)).dims;
    if (squashing && !model[squashing].is(Trait::SharesOut))
        return Loss::BinaryCrossEntropy;
    const bool scoresTokens =
        dims && dims->size() == 3 && dims->back() == std::ssize(annotationsOf(model[firstOutput(model)]).labels);
    return squashing || scoresTokens || (dims && dims->size() == 2 && dims->back() != 1) ? Loss::CrossEntropy
                                                                                         : Loss::SquaredError;
}

AddedLoss addLoss(Builder& builder, Loss kind) {
    const Model& model = builder.model();
    const Term output = builder.term(firstOutput(model));
    if (!output.facts().type.isTensor() || !isFloat(output.element) || !output.facts().type.dims)
        throw Error(problemAt(model, output.id,
                              text("A loss needs an output of floating-point numbers with known axes, and this is {}.",
                                   output.facts().type.text())));
    AddedLoss added{.kind = kind, .predictions = output.id};
    const OpId squashing = squashingOpOf(model);
    added.skipsSquashing =
        squashing && kind == (!model[squashing].is(Trait::SharesOut) ? Loss::BinaryCrossEntropy : Loss::CrossEntropy);
    const Term scores = added.skipsSquashing ? builder.term(model[squashing].operand(0)) : output;

    // It runs where the scores are made.
    const OpId maker = model[scores.id].producer.op;
    const OpAnnotations marks{.placement = maker ? annotationsOf(model[maker]).placement : nullptr};
    builder.site = {model.mainGraph, "loss", std::make_shared<const OpAnnotations>(marks)};
    Term loss;
    if (kind == Loss::CrossEntropy) {
        loss = crossEntropy(scores, output.dims(), added);
    } else {
        const Term targets = addTargets(builder, output.element, output.dims());
        added.targets = targets.id;
        loss = meanOf(distance(scores, targets, kind));
    }
    builder.edit().renameTensor(loss.id, builder.edit().uniqueTensorName("loss"));
    annotate(builder.edit().change(loss.id), [](TensorAnnotations& notes) { notes.isLoss = true; });
    added.loss = loss.id;
    return added;
}

} // namespace tensorloom
