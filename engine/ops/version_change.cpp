#include "engine/ops/version_change.h"

#include "engine/graph/queries.h"

namespace tensorloom {

VersionChange::VersionChange(const ResolvedOp& op, int64_t opset, const SharedVector<Facts>& facts, ModelEdit& edit)
    : OpView(op), m_target(opset), m_facts(&facts), m_edit(&edit) {}

const Facts& VersionChange::facts(int index) const {
    return m_facts->orBlank(operand(index).index);
}

int64_t VersionChange::rank(int index) const {
    if (!facts(index).type.dims)
        fail("Opset {} needs the rank of {} to be known.", m_target, operandName(index));
    return std::ssize(*facts(index).type.dims);
}

Array VersionChange::constant(int index) const {
    const Stored own = constantOf(*resolved().model, operand(index));
    const Stored known = own ? own : facts(index).constant;
    if (!known)
        fail("Opset {} needs {} to be a constant.", m_target, operandName(index));
    return orFail(known->load());
}

void VersionChange::refuse(std::string_view what) const {
    fail("Opset {} has no way to say {}.", m_target, what);
}

void VersionChange::setOperand(int index, TensorId tensor) {
    std::vector<TensorId> operands = m_edit->model()[resolved().id].operands;
    operands.resize(std::max<size_t>(operands.size(), index + 1));
    operands[index] = tensor;
    while (!operands.empty() && !operands.back())
        operands.pop_back();
    setOperands(operands);
}

void VersionChange::setOperands(const std::vector<TensorId>& operands) {
    m_edit->setOperands(resolved().id, operands);
}

void VersionChange::setAttribute(std::string_view name, AttributeValue value) {
    m_edit->setAttribute(resolved().id, name, std::move(value));
}

void VersionChange::removeAttribute(std::string_view name) {
    m_edit->removeAttribute(resolved().id, name);
}

void VersionChange::setOpType(std::string type) {
    m_edit->setOpType(resolved().id, std::move(type));
}

void VersionChange::keepResults(int count) {
    const Model& model = *resolved().model;
    std::vector<TensorId> results = resolved().op->results;
    for (int index = count; index < resultCount(); ++index)
        if (wants(index) && (!model[results[index]].readers.empty() || isOutput(model, results[index])))
            refuse(text("its result '{}'", model[results[index]].name));
    results.resize(std::min(count, resultCount()));
    m_edit->setResults(resolved().id, results);
}

GraphBuilder VersionChange::builder() const {
    return {*m_edit, {resolved().op->graph, displayName(*resolved().model, resolved().id), nullptr, resolved().id}};
}

void VersionChange::addAfter(std::string_view type, std::vector<TensorId> otherOperands,
                             std::vector<Attribute> attributes) {
    const TensorId result = resolved().op->result(0);
    const TensorId between = builder().addTensor("before_" + lowerCase(type));
    m_edit->setResult(m_edit->model()[result].producer.op, 0, between);
    otherOperands.insert(otherOperands.begin(), between);
    builder().addInto({result}, type, std::move(otherOperands), std::move(attributes));
}

void VersionChange::attributeBecomesOperand(int64_t since, std::string_view name, int index, Shape shape,
                                            ElementType type) {
    if (risesTo(since) && hasAttribute(name)) {
        const Attribute& attribute = *findAttribute(resolved().attributes(), name);
        Array array = orFail(valueOfConstantOp(attribute)->load());
        if (array.rank() == 0 && type == ElementType::Undefined && !facts(0).type.isKnown())
            fail("Opset {} needs the element type of {} to be known.", m_target, operandName(0));
        if (array.rank() == 0)
            array = array.as(type != ElementType::Undefined ? type : facts(0).type.element).reshaped(std::move(shape));
        setOperand(index, addConstant(array, name));
        removeAttribute(name);
    }
    if (fallsBelow(since) && has(index)) {
        const Array array = constant(index);
        const OpSchema* schema = findSchema({}, opType(), since - 1);
        const AttributeKind kind = schema->attribute(name)->kind;
        if (kind == AttributeKind::Ints && array.size() > 0)
            setAttribute(name, array.toVector<int64_t>());
        else if (kind == AttributeKind::Floats)
            setAttribute(name, array.toVector<float>());
        else if (array.size() > 0)
            setAttribute(name, kind == AttributeKind::Int ? AttributeValue(array.toVector<int64_t>().front())
                                                          : array.toVector<float>().front());
        setOperand(index, {});
    }
}

} // namespace tensorloom
