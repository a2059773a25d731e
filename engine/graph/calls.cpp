#include "engine/graph/calls.h"

#include "engine/base/limits.h"
#include "engine/graph/literals.h"
#include "engine/graph/queries.h"
#include "engine/graph/traversal.h"

namespace tensorloom {
namespace {

int placeAmongInputs(const Model& model, TensorId input) {
    const std::vector<Declaration>& inputs = model[model[input].graph].inputs;
    return static_cast<int>(std::ranges::find(inputs, input, &Declaration::tensor) - inputs.begin());
}

bool isInputOfAFunction(const Model& model, TensorId tensor) {
    return tensor && model[tensor].isInput && model[tensor].graph != model.mainGraph &&
           !model[model[tensor].graph].owner;
}

} // namespace

std::vector<CallPath> callPathsTo(const Model& model, GraphId graph) {
    const Function* function = enclosingFunction(model, graph);
    if (!function)
        return {CallPath{}};
    std::map<GraphId, std::vector<CallPath>> toCallers;
    std::vector<CallPath> paths;
    for (const OpId call : callSitesOf(model, function->graph)) {
        const auto [entry, isNew] = toCallers.try_emplace(model[call].graph);
        if (isNew)
            entry->second = callPathsTo(model, model[call].graph);
        for (const CallPath& path : entry->second)
            paths.emplace_back(path).push_back(call);
    }
    return paths;
}

TensorId argumentFor(const Model& model, TensorId tensor, std::span<const OpId> path) {
    for (int depth = 0; depth < limits::kNesting && isInputOfAFunction(model, tensor); ++depth) {
        const std::vector<OpId> calls = depth < std::ssize(path) ? std::vector{path[path.size() - 1 - depth]}
                                                                 : callSitesOf(model, model[tensor].graph);
        if (calls.empty())
            break;
        tensor = model[calls.front()].operand(placeAmongInputs(model, tensor));
    }
    return tensor;
}

std::unordered_set<TensorId> inputsForWeights(const Model& model, GraphId graph) {
    const Function* function = enclosingFunction(model, graph);
    const std::vector<OpId> calls = function ? callSitesOf(model, function->graph) : std::vector<OpId>{};
    std::unordered_set<TensorId> inputs;
    for (size_t index = 0; !calls.empty() && index < model[function->graph].inputs.size(); ++index)
        if (const TensorId given = argumentFor(model, model[calls.front()].operand(index));
            given && isLiteral(model, given))
            inputs.insert(model[function->graph].inputs[index].tensor);
    return inputs;
}

std::optional<int> aliasedOperand(const Model& model, const Function& function, int result) {
    const Graph& graph = model[function.graph];
    for (int index = 0; index < std::ssize(graph.inputs) && result < std::ssize(graph.outputs); ++index)
        if (viewChain(model, graph.inputs[index].tensor, graph.outputs[result].tensor))
            return index;
    return std::nullopt;
}

} // namespace tensorloom
