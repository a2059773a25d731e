#include "engine/graph/graph_builder.h"

#include "engine/graph/queries.h"

namespace tensorloom {

TensorId GraphBuilder::addTensor(std::string_view role) {
    const std::string name = site.stem.empty() ? std::string(role) : text("{}.{}", site.stem, role);
    return m_edit.addTensor(site.graph, m_edit.uniqueTensorName(name));
}

TensorId GraphBuilder::addConstant(std::string_view role, Array value) {
    const TensorId tensor = addTensor(role);
    m_edit.setData(tensor, store(std::move(value)));
    return tensor;
}

OpId GraphBuilder::addInto(std::vector<TensorId> results, std::string_view type, std::vector<TensorId> operands,
                           std::vector<Attribute> attributes) {
    const size_t dot = type.rfind('.');
    Op op{.type = std::string(type.substr(dot + 1)),
          .operands = std::move(operands),
          .results = std::move(results),
          .attributes = std::move(attributes),
          .annotations = site.annotations};
    if (dot != std::string_view::npos) {
        op.domain = type.substr(0, dot);
        if (opsetVersion(model().opsets, op.domain) == 0)
            m_edit.setOpset(op.domain, 1);
    }
    if (site.namesOps)
        op.name = m_edit.uniqueOpName(lowerCase(op.type));
    for (std::vector<TensorId>* ports : {&op.operands, &op.results})
        while (!ports->empty() && !ports->back())
            ports->pop_back();
    return m_edit.addOp(site.graph, std::move(op), site.beside);
}

TensorId GraphBuilder::addOp(std::string_view type, std::vector<TensorId> operands, std::vector<Attribute> attributes) {
    const OpId op = addInto({}, type, std::move(operands), std::move(attributes));
    m_edit.setResult(op, 0, addTensor(site.namesOps ? model()[op].name + "_out" : lowerCase(model()[op].type)));
    return model()[op].result(0);
}

void GraphBuilder::castInto(TensorId result, TensorId operand, ElementType type) {
    addInto({result}, "Cast", {operand}, {{"to", int64_t{std::to_underlying(type)}}});
}

void GraphBuilder::stateInto(TensorId result, Stored value) {
    addInto({result}, "Constant", {}, {{"value", std::move(value)}});
}

} // namespace tensorloom
