#include "engine/edits/functions.h"

#include "engine/edits/fitting.h"
#include "engine/edits/wiring.h"
#include "engine/graph/calls.h"
#include "engine/graph/literals.h"
#include "engine/graph/op_copier.h"
#include "engine/graph/queries.h"
#include "engine/graph/structure_check.h"
#include "engine/layers/initialisers.h"
#include "engine/outline/function_builder.h"

namespace tensorloom {
namespace {

std::vector<TensorId> tensorsIn(const std::vector<Declaration>& declarations) {
    return declarations | std::views::transform(&Declaration::tensor) | std::ranges::to<std::vector>();
}

// Where each of `now` stood among `former`, or -1. An output that was wired anew has another tensor in its place.
std::vector<int> formerPlaces(const std::vector<TensorId>& former, const std::vector<TensorId>& now) {
    std::vector<int> places;
    for (int index = 0; index < std::ssize(now); ++index) {
        const int found = static_cast<int>(std::ranges::find(former, now[index]) - former.begin());
        const bool isRewired =
            former.size() == now.size() && (former[index] == now[index] || !std::ranges::contains(now, former[index]));
        const int place = isRewired ? index : found < std::ssize(former) ? found : -1;
        places.push_back(std::ranges::contains(places, place) ? -1 : place);
    }
    return places;
}

void followSignature(ModelEdit& edit, const Model& before, GraphId graph) {
    const Model& model = edit.model();
    const std::vector<TensorId> inputs = tensorsIn(model[graph].inputs);
    const std::vector<TensorId> outputs = tensorsIn(model[graph].outputs);
    if (inputs == tensorsIn(before[graph].inputs) && outputs == tensorsIn(before[graph].outputs))
        return;
    for (const OpId call : callSitesOf(model, graph)) {
        const Op former = model[call];
        std::vector<TensorId> operands;
        for (const int place : formerPlaces(tensorsIn(before[graph].inputs), inputs))
            operands.push_back(place < 0 ? TensorId{} : former.operand(place));
        std::vector<TensorId> results;
        for (const int place : formerPlaces(tensorsIn(before[graph].outputs), outputs))
            results.push_back(place < 0 || !former.result(place) ? addResultFor(edit, call) : former.result(place));
        edit.setOperands(call, operands);
        edit.setResults(call, results);
        for (const TensorId operand : former.operands)
            dropIfOrphaned(edit, operand);
        for (const TensorId result : former.results)
            if (result && !model[result].producer.op && !isOutput(model, result))
                edit.removeTensor(result);
    }
    edit.tidy();
}

// Fresh ones where the editor knows how the originals were made.
TensorId addWeightsLike(ModelEdit& edit, OpId call, const std::string& role, const Tensor& like, int64_t fanIn) {
    const GraphId graph = edit.model()[call].graph;
    const TensorId weights =
        edit.addWeights(graph, edit.uniqueTensorName(displayName(edit.model(), call) + "." + role), like.data);
    annotate(edit.change(weights), [&](TensorAnnotations& notes) { notes.trainable = annotationsOf(like).trainable; });
    if (const auto initialiser = annotationsOf(like).initialiser)
        initialise(edit, weights, initialiser->kind, like.data->type(), like.data->shape(), fanIn);
    return weights;
}

bool liftWeights(ModelEdit& edit, GraphId function) {
    const Model& model = edit.model();
    std::vector<TensorId> own;
    for (const GraphId graph : withBodies(model, function))
        std::ranges::copy_if(model[graph].weights, std::back_inserter(own), [&](TensorId weights) {
            return isParameter(model, weights) || annotationsOf(model[weights]).initialiser;
        });
    const std::vector<OpId> calls = own.empty() ? std::vector<OpId>{} : callSitesOf(model, function);
    if (calls.empty())
        return false;
    for (const TensorId weights : own) {
        const Tensor original = model[weights];
        const int64_t fanIn = fanInOf(model, weights);
        for (const OpId call : calls)
            edit.setOperand(call, static_cast<int>(model[function].inputs.size()),
                            addWeightsLike(edit, call, original.name, original, fanIn));
        const TensorId input = edit.addTensor(function, original.name);
        edit.addInput(function, input, {});
        edit.replaceTensor(weights, input);
        edit.removeTensor(weights);
    }
    edit.tidy();
    return true;
}

bool dropAbandonedWeights(ModelEdit& edit, const Model& before, GraphId function) {
    const Model& model = edit.model();
    bool hasDropped = false;
    for (int index = static_cast<int>(model[function].inputs.size()); index-- > 0;) {
        const TensorId input = model[function].inputs[index].tensor;
        const bool isAbandoned =
            model[input].readers.empty() && before.tensors.find(input) && !before[input].readers.empty();
        if (!isAbandoned || isOutput(model, input) || !inputsForWeights(model, function).contains(input))
            continue;
        for (const OpId call : callSitesOf(model, function)) {
            std::vector<TensorId> operands = model[call].operands;
            const TensorId given = model[call].operand(index);
            operands.resize(model[function].inputs.size());
            operands.erase(operands.begin() + index);
            edit.setOperands(call, operands);
            dropIfOrphaned(edit, given);
        }
        edit.removeTensor(input);
        edit.tidy();
        hasDropped = true;
    }
    return hasDropped;
}

const Function& functionOf(const Model& model, OpId call) {
    const Function* function = calledFunction(model, model[call]);
    if (!function)
        throw Error(problemAt(model, call, "It is not a call of a function."));
    return *function;
}

void pointAt(ModelEdit& edit, OpId call, const Function& function) {
    edit.setOpType(call, function.name, function.domain);
    edit.change(call).overload = function.overload;
}

} // namespace

Result<Snapshot> followFunctions(const Snapshot& before, const Snapshot& edited) {
    const auto isUntouched = [&](const Function& function) {
        const auto isSameTensor = [&](const Declaration& input) {
            return before->tensors.find(input.tensor) == edited->tensors.find(input.tensor);
        };
        const auto isSameGraph = [&](GraphId graph) {
            return before->graphs.find(graph) == edited->graphs.find(graph);
        };
        return std::ranges::all_of(withBodies(*edited, function.graph), isSameGraph) &&
               std::ranges::all_of((*edited)[function.graph].inputs, isSameTensor);
    };
    if (std::ranges::all_of(edited->functions, isUntouched))
        return edited;
    if (const Result<void> sound = checkCalls(*edited); !sound)
        return checkCalls(*before) ? Result<Snapshot>(std::unexpected(sound.error())) : edited;

    return attempt([&] {
        ModelEdit edit(edited);
        for (const Function& function : edited->functions)
            if (before->graphs.find(function.graph))
                followSignature(edit, *before, function.graph);
        // Each round carries weights one level outwards.
        for (bool hasChanged = true; std::exchange(hasChanged, false);)
            for (const Function& function : edited->functions)
                hasChanged = liftWeights(edit, function.graph) || dropAbandonedWeights(edit, *before, function.graph) ||
                             hasChanged;
        return edit.finish();
    });
}

void furnishCall(ModelEdit& edit, OpId op, const Function& function) {
    const Model& model = edit.model();
    const std::vector<OpId> others = callSitesOf(model, function.graph);
    const Graph graph = model[function.graph];
    importDomain(edit, model[op].graph, {function.domain, 1});
    pointAt(edit, op, function);
    edit.setOperands(op, std::vector<TensorId>(graph.inputs.size()));
    for (int index = 0; index < std::ssize(graph.inputs) && !others.empty(); ++index) {
        const TensorId given = argumentFor(model, model[others.front()].operand(index));
        Tensor like = given ? model[given] : Tensor{};
        like.data = given ? literalValue(model, given) : nullptr;
        if (like.data)
            edit.setOperand(op, index,
                            addWeightsLike(edit, op, model[graph.inputs[index].tensor].name, like,
                                           model[given].data ? fanInOf(model, given) : 1));
    }
    for (int index = 0; index < std::ssize(graph.outputs); ++index)
        edit.setResult(op, index, addResultFor(edit, op));
}

Result<Snapshot> detachCall(const Snapshot& model, OpId call) {
    return edited(model, [&](ModelEdit& edit) {
        Function copy = functionOf(*model, call);
        TensorMap tensors;
        copy.name = uniqueFunctionName(*model, copy.name);
        copy.graph = OpCopier(edit, *model).copyWhole(copy.graph, tensors);
        // A function has names of its own, and the call remembers its ops by them.
        for (const auto& [original, copied] : tensors)
            edit.renameTensor(copied, (*model)[original].name);
        edit.change(copy.graph).name = copy.name;
        pointAt(edit, call, copy);
        edit.changeModel().functions.push_back(std::move(copy));
    });
}

Result<Snapshot> renameFunction(const Snapshot& model, OpId call, std::string_view name) {
    return edited(model, [&](ModelEdit& edit) {
        const Function& former = functionOf(*model, call);
        if (name != former.name && name != uniqueFunctionName(*model, name))
            fail("A function's name is made of letters, digits and _, and differs from those of the others. {} would "
                 "do.",
                 uniqueFunctionName(*model, name));
        Function& function = edit.changeModel().functions[&former - model->functions.data()];
        function.name = name;
        edit.change(function.graph).name = name;
        for (const OpId each : callSitesOf(*model, function.graph))
            pointAt(edit, each, function);
    });
}

} // namespace tensorloom
