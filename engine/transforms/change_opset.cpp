#include "engine/transforms/change_opset.h"

#include "engine/graph/queries.h"
#include "engine/ops/expansion.h"
#include "engine/ops/version_change.h"
#include "engine/shapes/inference.h"
#include "engine/transforms/write_out.h"

namespace tensorloom {
namespace {

constexpr int64_t kOldestOpset = 7;

void setVersion(std::vector<Opset>& opsets, int64_t version) {
    for (Opset& opset : opsets)
        if (opset.domain.empty() || opset.domain == "ai.onnx")
            opset.version = version;
}

void dropAttributesThatAreGone(const ResolvedOp& op, const OpSchema& schema, int64_t opset, ModelEdit& edit) {
    for (const Attribute& attribute : std::vector(edit.model()[op.id].attributes)) {
        if (schema.attribute(attribute.name))
            continue;
        const AttributeSchema* former = op.schema->attribute(attribute.name);
        if (former && attribute.value != former->defaultValue && kindOf(former->defaultValue) != AttributeKind::Other)
            fail("Opset {} has no way to say {} = {}.", opset, attribute.name, attributeText(attribute.value));
        if (former && kindOf(former->defaultValue) == AttributeKind::Other)
            fail("Opset {} has no attribute {}.", opset, attribute.name);
        edit.removeAttribute(op.id, attribute.name);
    }
    std::vector<TensorId> operands = edit.model()[op.id].operands;
    while (!operands.empty() && !operands.back())
        operands.pop_back();
    edit.setOperands(op.id, operands);
}

void convert(const ResolvedOp& op, const Shapes& shapes, int64_t opset, ModelEdit& edit) {
    const OpSchema* schema = findSchema({}, op.op->type, opset);
    if (!op.schema || schema == op.schema)
        return;
    const auto takesFromCall = [](const Attribute& attribute) { return !attribute.reference.empty(); };
    const bool hasReferences = std::ranges::any_of(op.op->attributes, takesFromCall);
    if (op.def && op.def->changeVersion) {
        const Op before = edit.model()[op.id];
        VersionChange change(op, opset, shapes.facts, edit);
        op.def->changeVersion(change);
        const Op& after = edit.model()[op.id];
        if (hasReferences && (after.operands != before.operands || after.results != before.results ||
                              attributesKey(after.attributes) != attributesKey(before.attributes)))
            fail("It takes an attribute from the call of its function, so it cannot be rewritten for opset {}.", opset);
        schema = findSchema({}, after.type, opset);
    }
    if (schema && !schema->isDeprecated) {
        if (std::ranges::any_of(op.op->attributes, [&](const Attribute& attribute) {
                return takesFromCall(attribute) && !schema->attribute(attribute.name);
            }))
            fail("It takes an attribute from the call of its function that opset {} does not have.", opset);
        dropAttributesThatAreGone(op, *schema, opset, edit);
    } else if (hasBody(op) && !hasReferences) {
        writeOut(op, shapes, edit);
    } else {
        fail("Opset {} has no {}.", opset, op.op->type);
    }
}

} // namespace

Result<Snapshot> changeOpset(const Snapshot& model, int64_t opset) {
    if (opset < kOldestOpset || opset > newestOpset())
        return failure("The opset must be from {} to {}, and is {}.", kOldestOpset, newestOpset(), opset);
    const auto isAtOpset = [&](std::span<const Opset> opsets) { return opsetVersion(opsets) == opset; };
    if (isAtOpset(model->opsets) && std::ranges::all_of(model->functions, isAtOpset, &Function::opsets))
        return model;

    return attempt([&] {
        const Shapes shapes = inferShapes(*model);
        ModelEdit edit(model);
        edit.setOpset({}, opset);
        for (Function& function : edit.changeModel().functions)
            setVersion(function.opsets, opset);
        edit.changeModel().irVersion = std::max(model->irVersion, irVersionFor(opset));
        for (const GraphId graph : allGraphs(*model)) {
            OpResolver resolver(*model, graph);
            for (const OpId id : (*model)[graph].ops) {
                if (!(*model)[id].isStandard())
                    continue;
                if (const auto done = attempt([&] { convert(resolver.resolve(id), shapes, opset, edit); }); !done)
                    throw Error(problemAt(*model, id, done.error().message));
            }
        }
        const Snapshot converted = edit.finish();
        // What is left for the schemas to find is mostly element types that the new opset lacks.
        if (const Shapes after = inferShapes(*converted); after.firstError() && !shapes.firstError()) {
            Diagnostic error = *after.firstError();
            error.message = text("It does not fit opset {}. {}", opset, error.message);
            error.op = model->ops.find(error.op) ? error.op : OpId{};
            throw Error(error);
        }
        return converted;
    });
}

} // namespace tensorloom
