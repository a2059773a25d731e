#include "engine/edits/fixes.h"

#include "engine/edits/layers.h"
#include "engine/edits/wiring.h"
#include "engine/ops/op_def.h"

namespace tensorloom {
namespace {

Fix insertion(std::string label, Port operand, const std::string& type, const std::vector<Attribute>& attributes = {}) {
    return {std::move(label), [=](const Snapshot& model) {
                return edited(model, [&](ModelEdit& edit) {
                    requireExisting(*model, Part::of(operand.op));
                    const Op& reader = (*model)[operand.op];
                    const OpId op = addSimpleOp(edit, reader.graph, type, {reader.operand(operand.index)});
                    for (const Attribute& attribute : attributes)
                        edit.setAttribute(op, attribute.name, attribute.value);
                    edit.setOperand(operand.op, operand.index, edit.model()[op].result(0));
                });
            }};
}

std::optional<Fix> flattenFor(const Model& model, const Shapes& shapes, OpId op) {
    const std::optional<Dims>& dims = shapes.type(model[op].operand(0)).dims;
    if (!model[op].is("Gemm") || !dims || dims->size() <= 2)
        return {};
    return insertion("Insert Flatten", {op, 0}, "Flatten");
}

std::optional<Fix> refitFor(const Model& model, const Shapes& shapes, OpId op) {
    if (!hasUnfitWeights(model, shapes, op))
        return {};
    return Fix{"Reset weights to fit", [op](const Snapshot& present) { return refitWeights(present, op); }};
}

// Where two operands must share an element type, the later one is cast to the earlier one's.
std::optional<Fix> castFor(const Model& model, const Shapes& shapes, OpId op) {
    const OpSchema* schema = schemaOf(model, op);
    std::map<int, ElementType> chosen;
    for (int index = 0; schema && index < model[op].operands.size() && schema->operand(index); ++index) {
        const ValueType& type = shapes.type(model[op].operands[index]);
        const PortSchema& port = *schema->operand(index);
        if (!type.isKnown() || !type.isTensor())
            continue;
        ElementType wanted = port.types.allows(type) ? type.element : ElementType::Float32;
        if (!port.types.allows({.element = wanted}))
            wanted = ElementType::Int64;
        if (port.typeVariable >= 0)
            wanted = chosen.emplace(port.typeVariable, wanted).first->second;
        if (wanted != type.element && port.types.allows({.element = wanted}))
            return insertion(text("Cast {} to {}", port.name, nameOf(wanted)), {op, index}, "Cast",
                             {{"to", static_cast<int64_t>(wanted)}});
    }
    return {};
}

} // namespace

std::optional<Fix> fixFor(const Model& model, const Shapes& shapes, const Diagnostic& problem) {
    if (!model.ops.find(problem.op) || problem.severity != Severity::Error)
        return {};
    for (const auto find : {flattenFor, castFor, refitFor})
        if (std::optional<Fix> fix = find(model, shapes, problem.op))
            return fix;
    return {};
}

} // namespace tensorloom
