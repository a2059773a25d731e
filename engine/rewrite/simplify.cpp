#include "engine/rewrite/simplify.h"

#include "engine/graph/annotations.h"
#include "engine/graph/dependencies.h"
#include "engine/graph/queries.h"
#include "engine/onnx/named_tensors.h"
#include "engine/rewrite/passes.h"

namespace tensorloom {
namespace {

constexpr int kMostRounds = 8;
constexpr int64_t kOptionalInputsIr = 4; // before it, all weights had to be listed as inputs

void removeUnusedOps(ModelEdit& edit, GraphId graph, const std::set<std::string>& named, bool keepsLosses) {
    const Model& model = edit.model();
    std::vector<TensorId> outputs;
    for (const Declaration& output : model[graph].outputs)
        outputs.push_back(output.tensor);
    for (const TensorId tensor : keepsLosses ? tensorsOf(model, graph) : std::vector<TensorId>())
        if (annotationsOf(model[tensor]).isLoss.value_or(false))
            outputs.push_back(tensor);
    const auto needed = opsBetween(model, graph, {}, outputs) | std::ranges::to<std::unordered_set>();
    for (const OpId op : std::vector(model[graph].ops) | std::views::reverse)
        if (!needed.contains(op))
            edit.removeOp(op);
    for (const TensorId weights : std::vector(model[graph].weights))
        if (model[weights].readers.empty() && !isOutput(model, weights) && !named.contains(model[weights].name) &&
            (!model[weights].isInput || model.irVersion < kOptionalInputsIr))
            edit.removeTensor(weights);
    edit.tidy();
}

void removeUncalledFunctions(ModelEdit& edit) {
    const Model& model = edit.model();
    std::set<GraphId> reached{model.mainGraph};
    for (std::vector pending{model.mainGraph}; !pending.empty() && !model.functions.empty();) {
        const std::vector<GraphId> graphs = withBodies(model, pending.back());
        pending.pop_back();
        for (const GraphId graph : graphs)
            for (const OpId op : model[graph].ops)
                if (const Function* function = calledFunction(model, model[op]);
                    function && reached.insert(function->graph).second)
                    pending.push_back(function->graph);
    }
    for (const Function& function : model.functions)
        if (!reached.contains(function.graph))
            edit.removeGraph(function.graph);
    std::erase_if(edit.changeModel().functions,
                  [&](const Function& function) { return !reached.contains(function.graph); });
}

Snapshot withoutUnused(const Snapshot& model, bool keepsLosses) {
    const std::set<std::string> named = namesInUnmodelledParts(*model);
    ModelEdit edit(model);
    // Inner graphs first, since what they read keeps outer ops alive.
    for (const GraphId graph : allGraphs(*model) | std::views::reverse)
        if (edit.model().graphs.find(graph))
            removeUnusedOps(edit, graph, named, keepsLosses);
    removeUncalledFunctions(edit);
    return edit.finish();
}

Snapshot prepared(const Snapshot& model) {
    ModelEdit edit(model);
    if (model->irVersion < kOptionalInputsIr) {
        edit.setInputs(model->mainGraph, fedInputs(*model));
        edit.changeModel().irVersion = kOptionalInputsIr;
    }
    for (const GraphId graph : allGraphs(*model))
        if (!isInOrder(*model, graph))
            edit.change(graph).ops = sortedOps(*model, graph);
    return edit.finish();
}

Shapes shapesForAnyInput(const Model& model, const std::stop_token& stop) {
    ShapeOptions options{.stop = stop};
    for (const Declaration& input : model.main().inputs) {
        if (const Stored& data = model[input.tensor].data) {
            const auto shape = input.type.shape();
            options.given[input.tensor] = {{data->type(), shape ? toDims(*shape) : Dims(data->shape().size())}};
        }
    }
    Shapes shapes = inferShapes(model, options);
    if (stop.stop_requested())
        fail("Simplifying was cancelled.");
    if (const Diagnostic* error = shapes.firstError())
        throw Error(*error);
    return shapes;
}

} // namespace

Stored Pass::constant(TensorId tensor) const {
    return tensor && !model()[tensor].isInput ? constantOf(model(), tensor) : nullptr;
}

TensorId Pass::addConstant(const std::string& name, Array array) const {
    return edit.addWeights(graph, edit.uniqueTensorName(name), store(std::move(array)));
}

std::optional<Found> Pass::match(const Pattern& pattern, OpId op, const Found::Test& accepts) const {
    const auto fillOf = [&](TensorId tensor) {
        const Stored data = constant(tensor);
        return data && !isParameter(model(), tensor) ? onlyNumberIn(*data) : std::nullopt;
    };
    return tensorloom::match({model(), {}, fillOf}, pattern, op, accepts);
}

bool Pass::isIrreplaceable(TensorId tensor) const {
    const TensorAnnotations& marks = annotationsOf(model()[tensor]);
    return marks.isLoss.value_or(false) || marks.stopsGradient.value_or(false) ||
           (named && named->contains(model()[tensor].name));
}

Snapshot removeUnused(const Snapshot& model) {
    return withoutUnused(model, false);
}

Result<Snapshot> simplify(const Snapshot& model, std::stop_token stop) {
    return attempt([&] {
        const std::set<std::string> named = namesInUnmodelledParts(*model);
        Snapshot current = withoutUnused(prepared(model), true);
        for (int round = 0; round < kMostRounds; ++round) {
            const Shapes shapes = shapesForAnyInput(*current, stop);
            ModelEdit edit(current);
            // Functions stay as they are: what inference finds in one holds for one call only.
            for (const auto step :
                 {foldConstants, fixReshapeTargets, removeIdentities, mergeDuplicates, foldBatchNormalization}) {
                for (const GraphId graph : withBodies(*current, current->mainGraph)) {
                    step({edit, shapes, graph, stop, &named});
                    edit.tidy();
                }
            }
            const int64_t before = storedOpCount(*current);
            current = withoutUnused(edit.finish(), true);
            if (storedOpCount(*current) == before)
                break;
        }
        if (stop.stop_requested())
            fail("Simplifying was cancelled.");
        return current;
    });
}

} // namespace tensorloom
