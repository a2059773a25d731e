#include "engine/graph/op_copier.h"

#include "engine/graph/annotations.h"
#include "engine/graph/queries.h"

namespace tensorloom {

OpCopier::OpCopier(ModelEdit& edit, const Model& source, std::function<void(Op&, OpId)> adjust)
    : m_edit(edit), m_source(source), m_adjust(std::move(adjust)) {}

TensorId OpCopier::copyTensor(TensorId id, GraphId into, TensorMap& tensors) {
    if (!id || tensors.contains(id))
        return id ? tensors[id] : id;
    const Tensor& tensor = m_source[id];
    std::string name = m_edit.uniqueTensorName(tensor.name);
    const TensorId copy =
        tensor.data ? m_edit.addWeights(into, std::move(name), tensor.data) : m_edit.addTensor(into, std::move(name));
    if (tensor.annotations) {
        m_edit.change(copy).annotations = tensor.annotations;
        annotate(m_edit.change(copy),
                 [](TensorAnnotations& notes) { notes.sourcePosition = notes.outputPosition = std::nullopt; });
    }
    return tensors[id] = copy;
}

// Recurses into bodies, whose nesting is limited.
OpId OpCopier::copyOp(OpId id, GraphId into, TensorMap& tensors, OpId beside) {
    Op op = m_source[id];
    if (m_adjust)
        m_adjust(op, id);
    for (std::vector<TensorId>* ports : {&op.operands, &op.results})
        for (TensorId& tensor : *ports)
            tensor = copyTensor(tensor, into, tensors);
    for (Attribute& attribute : op.attributes)
        if (const GraphId* body = std::get_if<GraphId>(&attribute.value); body && *body)
            attribute.value = copyWhole(*body, tensors);
    return m_copies.emplace_back(m_edit.addOp(into, std::move(op), beside), id).first;
}

std::vector<OpId> OpCopier::copyContents(GraphId from, GraphId into, TensorMap& tensors, OpId beside) {
    for (const TensorId tensor : tensorsOf(m_source, from))
        copyTensor(tensor, into, tensors);
    for (const Declaration& output : m_source[from].outputs)
        copyTensor(output.tensor, into, tensors);
    std::vector<OpId> added;
    for (const OpId op : m_source[from].ops)
        added.push_back(copyOp(op, into, tensors, beside));
    return added;
}

GraphId OpCopier::copyWhole(GraphId graph, TensorMap& tensors) {
    const GraphId copy = m_edit.addGraph(m_source[graph].name);
    m_edit.change(copy).unmodelled = m_source[graph].unmodelled;
    copyContents(graph, copy, tensors);
    const auto mapped = [&](std::vector<Declaration> declarations) {
        for (Declaration& declaration : declarations)
            declaration.tensor = copyTensor(declaration.tensor, copy, tensors);
        return declarations;
    };
    m_edit.setInputs(copy, mapped(m_source[graph].inputs));
    m_edit.setOutputs(copy, mapped(m_source[graph].outputs));
    return copy;
}

} // namespace tensorloom
