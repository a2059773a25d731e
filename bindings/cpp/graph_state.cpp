#include "bindings/cpp/graph_state.h"

namespace tensorloom::api {

GraphState& GraphState::of(const std::vector<Tensor>& tensors) {
    if (tensors.empty())
        throw Error("An op needs an operand, to tell which graph it belongs to.");
    for (const Tensor& tensor : tensors)
        tensors.front().m_graph->idOf(tensor);
    return *tensors.front().m_graph;
}

TensorId GraphState::idOf(const Tensor& tensor) const {
    if (tensor.m_graph.get() != this)
        throw Error("Tensors of two graphs cannot be mixed.");
    if (!builder || !builder->model().tensors.find({tensor.m_id}))
        throw Error("The tensor no longer exists.");
    return {tensor.m_id};
}

autodiff::Builder& GraphState::change() {
    m_snapshot = nullptr;
    session.reset();
    return *builder;
}

void GraphState::reset(const Snapshot& model) {
    m_edit = std::make_unique<ModelEdit>(model);
    m_ownBuilder = std::make_unique<autodiff::Builder>(*m_edit, m_noShapes);
    builder = m_ownBuilder.get();
    change().site.stem = "tensor";
    m_snapshot = model;
}

const Snapshot& GraphState::snapshot() {
    if (!m_edit)
        throw Error("Inside a custom op's gradient, tensors can only be combined by ops.");
    if (!m_snapshot)
        m_snapshot = m_edit->finish();
    return m_snapshot;
}

ElementType GraphState::elementOf(TensorId tensor) {
    if (elements[tensor] == ElementType::Undefined) {
        const Shapes shapes = inferShapes(m_edit ? *snapshot() : builder->model());
        if (!shapes.type(tensor).isKnown() && shapes.firstError())
            throw Error(shapes.firstError()->text());
        for (uint32_t index = 0; index < shapes.facts.size(); ++index)
            elements[{index}] = shapes.facts[index].type.element;
    }
    return elements[tensor];
}

Tensor GraphState::add(const std::string& type, const std::vector<Tensor>& operands, autodiff::Attributes attributes) {
    autodiff::Terms terms;
    for (const Tensor& operand : operands)
        terms.push_back({builder, idOf(operand)});
    const TensorId made = change().add(type, terms, std::move(attributes), {ElementType::Float32})[0].id;
    elements[made] = elements[terms[0].id];
    return handle(made);
}

tensorloom::Array toEngine(const Array& array, ElementType type) {
    if (elementCount(array.shape) != std::ssize(array.values))
        fail("An array of the shape {} needs {}, and has {}.", shapeText(array.shape),
             counted(elementCount(array.shape), "value"), array.values.size());
    return tensorloom::Array::of(array.shape, array.values).as(type);
}

Array fromEngine(const tensorloom::Array& array) {
    return {array.shape(), array.toVector<double>()};
}

} // namespace tensorloom::api
