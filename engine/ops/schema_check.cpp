#include "engine/ops/shape_context.h"

namespace tensorloom {
namespace {

using Arity = PortSchema::Arity;

std::string typeName(const ValueType& type) {
    return type.isTensor() ? std::string(nameOf(type.element))
                           : text("{} {}", type.isOptional ? "an" : "a", type.text());
}

void checkCounts(const ShapeContext& op, const OpSchema& schema) {
    if (op.operandCount() > 0 && !schema.operand(op.operandCount() - 1))
        fail("It takes at most {}, and has {}.", counted(std::ssize(schema.operands), "operand"), op.operandCount());
    if (op.resultCount() > 0 && !schema.result(op.resultCount() - 1))
        fail("It makes at most {}, and has {}.", counted(std::ssize(schema.results), "result"), op.resultCount());
    if (op.resultCount() == 0)
        fail("It has no result.");

    std::vector<std::string> unwired;
    for (int index = 0; index < std::max<int>(op.operandCount(), std::ssize(schema.operands)); ++index) {
        const PortSchema& port = *schema.operand(index);
        const bool isNeeded = port.arity == Arity::Single ||
                              (port.arity == Arity::Variadic && (index < op.operandCount() || port.fewest > 0));
        if (isNeeded && !op.has(index))
            unwired.push_back(op.operandName(index));
    }
    if (!unwired.empty())
        fail("Nothing is wired to {}.", listed(unwired));
}

void checkTypes(const ShapeContext& op, const OpSchema& schema) {
    constexpr int kMostVariables = 16;
    std::array<int, kMostVariables> firstOfVariable{};
    firstOfVariable.fill(-1);
    for (int index = 0; index < op.operandCount(); ++index) {
        const PortSchema& port = *schema.operand(index);
        if (op.has(index) && op.type(index).isOptional && !port.types.optionals)
            fail("{} is an optional; OptionalGetElement takes its value out.", op.operandName(index));
        if (!op.has(index) || !op.type(index).isKnown())
            continue;
        if (!port.types.allows(op.type(index)))
            fail("{} must be {}, and is {}.", op.operandName(index), port.types.text(), typeName(op.type(index)));
        if (port.typeVariable < 0 || port.typeVariable >= kMostVariables)
            continue;
        int& first = firstOfVariable[port.typeVariable];
        if (first < 0)
            first = index;
        if (op.element(first) != op.element(index))
            fail("{} is {} but {} is {}; they must have the same type.", op.operandName(first),
                 typeName(op.type(first)), op.operandName(index), typeName(op.type(index)));
    }
}

void checkAttributes(const ShapeContext& op, const OpSchema& schema) {
    for (const Attribute& attribute : op.resolved().attributes()) {
        const AttributeSchema* described = schema.attribute(attribute.name);
        // ONNX reserves names with two underscores for tools' own use.
        if (!described && !attribute.name.starts_with("__"))
            fail("It has no attribute '{}' at opset {}.", attribute.name, op.resolved().opset);
        if (described && described->kind != kindOf(attribute.value))
            fail("{} must be {}, and is {}.", attribute.name, describe(described->kind),
                 describe(kindOf(attribute.value)));
    }
    for (const AttributeSchema& described : schema.attributes)
        if (described.isRequired && !op.hasAttribute(described.name))
            fail("It needs the attribute {}.", described.name);
}

} // namespace

void checkAgainstSchema(const ShapeContext& op) {
    const OpSchema& schema = *op.resolved().schema;
    checkCounts(op, schema);
    checkTypes(op, schema);
    checkAttributes(op, schema);
}

} // namespace tensorloom
