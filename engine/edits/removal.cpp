#include "engine/edits/removal.h"

#include "engine/edits/notes.h"
#include "engine/edits/wiring.h"
#include "engine/graph/queries.h"

namespace tensorloom {
namespace {

// Nothing leaves them unwired.
void rewireReaders(ModelEdit& edit, TensorId tensor, TensorId to) {
    for (const Port reader : std::vector(edit.model()[tensor].readers))
        edit.setOperand(reader.op, reader.index, to);
}

void removeOp(ModelEdit& edit, OpId id) {
    const Op op = edit.model()[id];
    for (const TensorId result : op.results)
        if (result)
            rewireReaders(edit, result, {});
    edit.removeOp(id);
    for (const TensorId operand : op.operands)
        dropIfOrphaned(edit, operand);
}

void removeOutput(ModelEdit& edit, TensorId tensor) {
    const GraphId graph = edit.model()[tensor].graph;
    std::vector<Declaration> outputs = edit.model()[graph].outputs;
    std::erase_if(outputs, [&](const Declaration& output) { return output.tensor == tensor; });
    edit.setOutputs(graph, std::move(outputs));
    setPosition(edit, Part::output(tensor), {});
    if (!isDefined(edit.model()[tensor]))
        edit.removeTensor(tensor);
}

void removePart(ModelEdit& edit, const Part& part) {
    switch (part.kind) {
    case Part::Kind::Op: removeOp(edit, part.op); break;
    case Part::Kind::Output: removeOutput(edit, part.tensor); break;
    case Part::Kind::Note: removeNote(edit, part.index); break;
    case Part::Kind::Source:
        if (!edit.model()[part.tensor].producer.op)
            edit.removeTensor(part.tensor);
        break;
    case Part::Kind::Wire:
        if (part.op || (isOutput(edit.model(), part.tensor) && isDefined(edit.model()[part.tensor])))
            unwire(edit, Socket::of(part));
        break;
    }
}

void closeGap(ModelEdit& edit, OpId op) {
    const Model& model = edit.model();
    const TensorId source = tensorAt(model, {mainOperandOf(model, op)});
    const TensorId result = model[op].result(0);
    if (!source || !result)
        return;
    rewireReaders(edit, result, source);
    if (isOutput(model, result))
        wireUp(edit, source, {.output = result});
}

} // namespace

Result<Snapshot> removeParts(const Snapshot& model, const Parts& parts) {
    return edited(model, [&](ModelEdit& edit) {
        for (const Part& part : parts)
            if (exists(edit.model(), part))
                removePart(edit, part);
    });
}

Result<Snapshot> removeAndReconnect(const Snapshot& model, const Parts& parts) {
    return edited(model, [&](ModelEdit& edit) {
        for (const Part& part : parts) {
            if (!exists(edit.model(), part))
                continue;
            if (part.kind == Part::Kind::Op)
                closeGap(edit, part.op);
            removePart(edit, part);
        }
    });
}

} // namespace tensorloom
