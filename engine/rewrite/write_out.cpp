#include "engine/rewrite/write_out.h"

#include "engine/graph/queries.h"
#include "engine/ops/expansion.h"
#include "engine/ops/families/gradient_ops.h"
#include "engine/rewrite/merge.h"
#include "engine/rewrite/simplify.h"

namespace tensorloom {

void writeOut(const ResolvedOp& op, const Shapes& shapes, ModelEdit& edit) {
    std::vector<ValueType> types;
    for (const TensorId operand : op.op->operands) {
        types.push_back(shapes.type(operand));
        if (operand && !types.back().isKnown())
            fail("Writing it out in other ops needs its operands' types to be known.");
    }
    // The types let the definition's own ops be converted.
    ModelEdit typed(bodyOf(op, types));
    const Graph definition = typed.model().main();
    std::vector<Declaration> inputs;
    for (size_t index = 0; index < definition.inputs.size(); ++index) {
        if (op.op->operand(index))
            inputs.push_back({definition.inputs[index].tensor, types[index]});
        else
            typed.removeTensor(definition.inputs[index].tensor);
    }
    typed.setInputs(typed.model().mainGraph, inputs);
    std::vector<Declaration> outputs;
    TensorMap tensors;
    for (size_t index = 0; index < definition.outputs.size(); ++index) {
        if (op.op->result(index)) {
            outputs.push_back(definition.outputs[index]);
            tensors[outputs.back().tensor] = op.op->result(index);
        }
    }
    typed.setOutputs(typed.model().mainGraph, outputs);
    for (size_t index = 0; index < definition.inputs.size(); ++index)
        if (op.op->operand(index))
            tensors[definition.inputs[index].tensor] = op.op->operand(index);

    edit.setResults(op.id, {});
    const OpAnnotations& marks = annotationsOf(*op.op);
    for (const OpId added : GraphCopier(edit, removeUnused(typed.finish())).copyMainGraph(op.op->graph, tensors, op.id))
        if (op.op->annotations)
            annotate(edit.change(added), [&](OpAnnotations& notes) { notes = inheritedFrom(marks); });
    edit.removeOp(op.id);
}

Result<Snapshot> withStandardOps(const Snapshot& model) {
    const auto isOurs = [&](const Op& op) { return op.domain == ops::kGradientDomain && !calledFunction(*model, op); };
    if (opsetVersion(model->opsets, ops::kGradientDomain) == 0)
        return model;
    return attempt([&] {
        const Shapes shapes = inferShapes(*model, {.coversAllCalls = true});
        ModelEdit edit(model);
        for (const GraphId graph : allGraphs(*model)) {
            OpResolver resolver(*model, graph);
            for (const OpId id : (*model)[graph].ops) {
                if (!isOurs((*model)[id]) || !hasBody(resolver.resolve(id)))
                    continue;
                if (const auto done = attempt([&] { writeOut(resolver.resolve(id), shapes, edit); }); !done)
                    throw Error(problemAt(*model, id, done.error().message));
            }
        }
        if (!std::ranges::contains(model->functions, ops::kGradientDomain, &Function::domain))
            std::erase_if(edit.changeModel().opsets,
                          [](const Opset& opset) { return opset.domain == ops::kGradientDomain; });
        return edit.finish();
    });
}

OpAnnotations inheritedFrom(const OpAnnotations& marks) {
    return {.priority = marks.priority,
            .phase = marks.phase,
            .stage = marks.stage,
            .recomputes = marks.recomputes,
            .role = marks.role,
            .forwardOp = marks.forwardOp,
            .placement = marks.placement};
}

} // namespace tensorloom
