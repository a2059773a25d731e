#include "engine/ops/op_view.h"

#include "engine/graph/queries.h"

namespace tensorloom {

void ResolvedOp::requireKnown() const {
    if (function || (def && schema))
        return;
    const std::string name = op->isStandard() ? op->type : op->domain + "." + op->type;
    if (opset == 0 && (def || schema))
        fail("The model does not say which version of the domain '{}' it uses.",
             op->isStandard() ? "ai.onnx" : op->domain);
    if (!schema && def) {
        int64_t first = opset;
        while (first < newestOpset() && !findSchema(op->domain, op->type, first))
            ++first;
        fail("{} needs opset {} or later, and the model uses {}.", name, first, opset);
    }
    if (schema)
        fail("{} is not supported: it is kept and drawn, but cannot run.", name);
    fail("{} is an unknown op: it is kept and drawn, but cannot run.", name);
}

OpResolver::OpResolver(const Model& model, GraphId graph) : m_model(&model), m_opsets(opsetsAt(model, graph)) {}

OpResolver::OpResolver(const ResolvedOp& call) : OpResolver(*call.model, call.function->graph) {
    m_callAttributes.assign(call.attributes().begin(), call.attributes().end());
    m_callAttributes.insert(m_callAttributes.end(), call.function->defaults.begin(), call.function->defaults.end());
    leaveOutInputs(call.function->graph, *call.op);
}

void OpResolver::leaveOutInputs(GraphId definition, const Op& op) {
    const std::vector<Declaration>& inputs = (*m_model)[definition].inputs;
    for (size_t index = 0; index < inputs.size(); ++index)
        if (!op.operand(index))
            m_leftOut.push_back(inputs[index].tensor);
}

ResolvedOp OpResolver::resolve(OpId id) {
    const Op& op = (*m_model)[id];
    ResolvedOp& known = m_byType[op.type];
    if (!known.op || known.op->domain != op.domain || known.op->overload != op.overload) {
        known = {m_model, id, &op, opsetVersion(m_opsets, op.domain), calledFunction(*m_model, op)};
        if (!known.function) {
            known.schema = schemaOf(*m_model, id);
            known.def = findOpDef(op.domain, op.type);
        }
    }
    ResolvedOp resolved{m_model, id, &op, known.opset, known.function, known.schema, known.def};
    if (std::ranges::find_first_of(op.operands, m_leftOut) != op.operands.end()) {
        Op trimmed = op;
        std::ranges::replace_if(
            trimmed.operands, [&](TensorId operand) { return std::ranges::contains(m_leftOut, operand); }, TensorId{});
        resolved.trimmed = std::make_shared<const Op>(std::move(trimmed));
        resolved.op = resolved.trimmed.get();
    }
    if (std::ranges::all_of(op.attributes, [](const Attribute& attribute) { return attribute.reference.empty(); }))
        return resolved;
    resolved.boundAttributes.emplace();
    for (const Attribute& attribute : op.attributes) {
        const Attribute* source =
            attribute.reference.empty() ? &attribute : findAttribute(m_callAttributes, attribute.reference);
        if (source)
            resolved.boundAttributes->push_back({attribute.name, source->value});
    }
    return resolved;
}

std::string OpView::operandName(int operand) const {
    const PortSchema* port = m_op->schema ? m_op->schema->operand(operand) : nullptr;
    return port && port->arity != PortSchema::Arity::Variadic ? port->name : text("operand {}", operand + 1);
}

const AttributeValue* OpView::findValue(std::string_view name) const {
    if (const Attribute* given = findAttribute(m_op->attributes(), name))
        return &given->value;
    const AttributeSchema* described = m_op->schema->attribute(name);
    return described ? &described->defaultValue : nullptr;
}

std::string OpView::choice(std::string_view name, std::initializer_list<std::string_view> allowed) const {
    std::string value = string(name, std::string(*allowed.begin()));
    if (!std::ranges::contains(allowed, value))
        fail("{} must be {}, and is \"{}\".", name,
             listed(std::vector<std::string>(allowed.begin(), allowed.end()), "or"), value);
    return value;
}

int64_t OpView::integerAtLeast(std::string_view name, int64_t least, int64_t fallback) const {
    const int64_t value = integer(name, fallback);
    if (value < least || value > INT32_MAX)
        fail("{} must be {}, and is {}.", name,
             value < least ? text("at least {}", least) : text("at most {}", INT32_MAX), value);
    return value;
}

ElementType OpView::elementType(std::string_view name, ElementType fallback) const {
    const int64_t number = integer(name);
    const ElementType type = number == 0 ? fallback : elementTypeFromNumber(number);
    if (type == ElementType::Undefined)
        fail("{} is {}, which names no element type.", name, number);
    return type;
}

int64_t normalAxis(int64_t axis, int64_t rank) {
    if (axis < -rank || axis >= rank)
        fail("There is no axis {} in a tensor of {}.", axis, counted(rank, "axis", "axes"));
    return axis < 0 ? axis + rank : axis;
}

Shape normalAxes(Shape axes, int64_t rank) {
    for (auto axis = axes.begin(); axis != axes.end(); ++axis) {
        *axis = normalAxis(*axis, rank);
        if (std::find(axes.begin(), axis, *axis) != axis)
            fail("Axis {} is named twice.", *axis);
    }
    return axes;
}

} // namespace tensorloom
