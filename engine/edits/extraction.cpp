#include "engine/edits/extraction.h"

#include "engine/graph/literals.h"
#include "engine/graph/op_copier.h"
#include "engine/outline/region.h"
#include "engine/rewrite/extract.h"
#include "engine/rewrite/simplify.h"
#include "engine/shapes/inference.h"

namespace tensorloom {
namespace {

// Copies of the ops take the place of the main graph.
Snapshot extractInner(const Snapshot& snapshot, const Region& cut, const CallPath& calls) {
    const Model& model = *snapshot;
    const Shapes shapes = inferShapes(model, {.callPath = calls});
    ModelEdit edit(snapshot);
    const GraphId graph = edit.addGraph("part");
    TensorMap tensors;
    for (const TensorId input : cut.inputs) {
        const TensorId given = argumentFor(model, input, calls);
        const TensorId copy = tensors[input] = edit.addTensor(graph, model[input].name);
        if (const Stored data = given ? literalValue(model, given) : nullptr) {
            edit.setData(copy, data);
            edit.change(copy).annotations = model[given].annotations;
        } else {
            edit.addInput(graph, copy, shapes.type(input));
        }
    }
    for (const OpId op : cut.ops)
        for (const TensorId result : model[op].results)
            if (result)
                tensors[result] = edit.addTensor(graph, model[result].name);
    for (const OpId op : cut.ops)
        OpCopier(edit, model).copyOp(op, graph, tensors);
    for (const TensorId output : cut.outputs)
        edit.addOutput(graph, tensors.at(output), shapes.type(output));
    edit.removeGraph(std::exchange(edit.changeModel().mainGraph, graph));
    return removeUnused(edit.finish());
}

} // namespace

Result<Snapshot> extractParts(const Snapshot& model, const Parts& parts, const CallPath& calls) {
    return attempt([&] {
        const std::vector<OpId> ops = opsAmong(parts);
        const GraphId graph = ops.empty() ? model->mainGraph : (*model)[ops.front()].graph;
        std::vector<OpId> chosen = (*model)[graph].ops;
        std::erase_if(chosen, [&](OpId op) { return !parts.contains(Part::of(op)); });
        Region cut = cutOut(*model, graph, std::move(chosen));
        if (cut.outputs.empty())
            fail("No op is selected.");
        if (graph == model->mainGraph)
            std::erase_if(cut.inputs, [&](TensorId input) { return isLiteral(*model, input); });
        const Snapshot part = graph == model->mainGraph ? orFail(extract(model, cut.inputs, cut.outputs))
                                                        : extractInner(model, cut, calls);
        ModelEdit edit(part);
        annotate(edit.changeModel(), [](ModelAnnotations& annotations) { annotations.notes.clear(); });
        return orFail(forgetPositions(edit.finish(), part->mainGraph));
    });
}

} // namespace tensorloom
