#include "engine/autodiff/gradients.h"

#include "engine/autodiff/backward.h"
#include "engine/autodiff/expose.h"
#include "engine/graph/dependencies.h"
#include "engine/graph/queries.h"

namespace tensorloom {
namespace {

using namespace autodiff;

GradientRequest completed(const Model& model, GradientRequest request) {
    if (request.losses.empty())
        request.losses = markedLosses(model);
    if (request.losses.empty())
        fail("There is no loss to differentiate. Mark a tensor as the loss.");
    if (request.of.empty())
        request.of = parametersOf(model);
    for (const Declaration& input : request.isOfAll ? fedInputs(model) : std::vector<Declaration>{})
        request.alsoOf.push_back(input.tensor);
    for (const auto* tensors : {&request.losses, &request.of, &request.alsoOf})
        for (const TensorId tensor : *tensors)
            if (!model.tensors.find(tensor) || model[tensor].graph != model.mainGraph)
                fail("Only tensors of the main graph can be losses, or be asked for their gradient.");
    return request;
}

void seedLoss(Backward& backward, TensorId loss) {
    const Model& model = backward.forward();
    Builder& builder = backward.builder();
    const Term value = builder.term(loss);
    if (!value.facts().type.isTensor() || !isFloat(value.element))
        throw Error(problemAt(
            model, loss, text("A loss must hold floating-point numbers, and this is {}.", value.facts().type.text())));
    builder.site = {model.mainGraph, model[loss].name + ".back",
                    std::make_shared<const OpAnnotations>(
                        OpAnnotations{.role = OpRole::Gradient, .forwardOp = model[loss].producer.op})};
    backward.add(loss, filled(value.shape(), value.element, 1));
}

// A gradient that is handed on unchanged is named after the tensor furthest upstream, such as a bias.
void nameGradients(ModelEdit& edit, const Model& forward, const std::map<TensorId, TensorId>& gradients) {
    std::map<TensorId, TensorId> namedAfter;
    for (const auto& [tensor, gradient] : gradients)
        if (edit.model()[gradient].producer.op && gradient.index >= forward.tensors.capacity())
            if (TensorId& after = namedAfter[gradient]; !after || (forward[tensor].data && !forward[after].data))
                after = tensor;
    for (const auto& [gradient, tensor] : namedAfter)
        edit.renameTensor(gradient, edit.uniqueTensorName(forward[tensor].name + ".grad"));
}

} // namespace

std::vector<TensorId> markedLosses(const Model& model) {
    std::vector<TensorId> losses = tensorsOf(model, model.mainGraph);
    std::erase_if(losses, [&](TensorId tensor) { return !annotationsOf(model[tensor]).isLoss.value_or(false); });
    return losses;
}

std::vector<TensorId> parametersOf(const Model& model) {
    std::vector<TensorId> parameters = model.main().weights;
    std::erase_if(parameters, [&](TensorId tensor) { return !isParameter(model, tensor); });
    return parameters;
}

Result<Gradients> differentiate(const Snapshot& model, const GradientRequest& given) {
    return attempt([&] {
        const GradientRequest request = completed(*model, given);
        const Exposed forward = expose(model, request);
        const Activity activity(*forward.model, forward.shapes, request);
        ModelEdit edit(forward.model);
        Builder builder(edit, forward.shapes);
        Backward backward(*forward.model, activity, builder);
        for (const TensorId loss : request.losses)
            seedLoss(backward, loss);
        const Builder::Site afterLoss = builder.site;

        Gradients gradients{.losses = request.losses, .origins = Origins(*model, *forward.model)};
        Result<std::vector<BackwardStep>> steps =
            attempt([&] { return backward.propagate(model->mainGraph, request.apart); });
        if (!steps) {
            const OpId origin = gradients.origins[steps.error().op];
            throw Error(!origin || origin == steps.error().op
                            ? steps.error()
                            : problemAt(*model, origin, "Inside it, " + steps.error().text()));
        }
        gradients.steps = std::move(*steps);
        // What reaches the loss only through steps, such as Floor's, has a gradient of zero.
        builder.site = afterLoss;
        for (const TensorId tensor : request.of)
            if (!backward.gradients().contains(tensor) && activity.isOnPath(tensor))
                backward.add(tensor, zerosLike(builder.term(tensor)));

        for (const auto& [tensor, gradient] : backward.gradients())
            gradients.of[tensor] = gradient.id;
        nameGradients(edit, *forward.model, gradients.of);
        std::set<TensorId> kept = gradients.of | std::views::values | std::ranges::to<std::set>();
        for (const BackwardStep& step : gradients.steps)
            kept.insert_range(step.contributions);
        gradients.model = builder.finish(kept);
        return gradients;
    });
}

void addGradientOutput(ModelEdit& edit, TensorId of, TensorId gradient) {
    const Model& model = edit.model();
    const std::string name = model[of].name + ".grad";
    if (model[gradient].name != name) {
        if (edit.uniqueTensorName(name) != name)
            throw Error(problemAt(model, of, text("Its gradient is to be named '{}', but that name is taken.", name)));
        const OpId producer = model[gradient].producer.op;
        const TensorId named = edit.addTensor(model.mainGraph, name);
        GraphBuilder(edit, {model.mainGraph, {}, producer ? model[producer].annotations : nullptr})
            .addInto({named}, "Identity", {gradient});
        gradient = named;
    }
    edit.addOutput(model.mainGraph, gradient);
}

Result<Snapshot> withGradientOutputs(const Snapshot& model, std::vector<TensorId> losses) {
    return attempt([&] {
        std::vector<TensorId> weights = model->main().weights;
        std::erase_if(weights, [&](TensorId tensor) { return annotationsOf((*model)[tensor]).trainable == false; });
        const Gradients gradients = orFail(differentiate(model, {.losses = std::move(losses), .alsoOf = weights}));
        std::erase_if(weights, [&](TensorId tensor) { return !gradients.of.contains(tensor); });
        if (weights.empty())
            fail("No weights reach the loss through operands that have a gradient.");
        ModelEdit edit(gradients.model);
        for (const TensorId tensor : weights)
            addGradientOutput(edit, tensor, gradients.of.at(tensor));
        return edit.finish();
    });
}

} // namespace tensorloom
