#include "engine/rewrite/change_opset.h"

#include "engine/graph/queries.h"
#include "engine/ops/expansion.h"
#include "engine/ops/version_change.h"
#include "engine/rewrite/write_out.h"
#include "engine/shapes/inference.h"

namespace tensorloom {
namespace {

constexpr int64_t kOldestOpset = 7;
constexpr int64_t kAnyConstantOpset = 9;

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

// A function holds its constants as Constant ops, which before opset 9 make only floating-point numbers.
void requireFloatConstantsInFunctions(const Model& converted, const Model& original, int64_t opset) {
    for (const Function& function :
         opset < kAnyConstantOpset ? std::span(converted.functions) : std::span<const Function>())
        for (const TensorId constant : converted[function.graph].weights)
            if (const Tensor& tensor = converted[constant]; !isFloat(tensor.data->type()) && !tensor.readers.empty())
                throw Error(problemAt(original.ops.find(tensor.readers.front().op) ? original : converted,
                                      tensor.readers.front().op,
                                      text("At opset {}, a function cannot hold the {} constant that it reads.", opset,
                                           nameOf(tensor.data->type()))));
}

int64_t irVersionOf(ElementType type) {
    // The first element type of IR versions 9, 10 and so on, as ONNX numbers them.
    constexpr std::array kFirstTypes{17, 21, 23, 24, 25};
    const int64_t newer = std::ranges::upper_bound(kFirstTypes, std::to_underlying(type)) - kFirstTypes.begin();
    return newer == 0 ? 0 : 8 + newer;
}

int64_t neededIrVersion(const Model& model) {
    constexpr int64_t kWeightsThatAreNoInputs = 4;
    constexpr int64_t kFunctionsAndOptionals = 8;
    constexpr int64_t kAttributeDefaults = 9;
    constexpr int64_t kOverloads = 10;
    constexpr std::array<int64_t, 5> kByMlOpset{3, 6, 8, 9, 10};
    int64_t version = std::max(kWeightsThatAreNoInputs, irVersionFor(opsetVersion(model.opsets)));
    const auto raise = [&](int64_t least) { version = std::max(version, least); };
    if (const int64_t classical = opsetVersion(model.opsets, "ai.onnx.ml"); classical > 0)
        raise(kByMlOpset[std::min(classical, std::ssize(kByMlOpset)) - 1]);
    for (const Function& function : model.functions)
        raise(!function.overload.empty()  ? kOverloads
              : function.defaults.empty() ? kFunctionsAndOptionals
                                          : kAttributeDefaults);
    for (const GraphId graph : allGraphs(model)) {
        for (const TensorId weights : model[graph].weights)
            raise(irVersionOf(model[weights].data->type()));
        for (const auto* ports : {&model[graph].inputs, &model[graph].outputs})
            for (const Declaration& port : *ports)
                raise(std::max(irVersionOf(port.type.element), port.type.isOptional ? kFunctionsAndOptionals : 0));
    }
    return version;
}

} // namespace

Result<Snapshot> changeOpset(const Snapshot& model, int64_t opset) {
    if (opset < kOldestOpset || opset > newestOpset())
        return failure("The opset must be from {} to {}, and is {}.", kOldestOpset, newestOpset(), opset);
    const auto isAtOpset = [&](std::span<const Opset> opsets) { return opsetVersion(opsets) == opset; };
    if (isAtOpset(model->opsets) && std::ranges::all_of(model->functions, isAtOpset, &Function::opsets))
        return model;

    return attempt([&] {
        const Shapes shapes = inferShapes(*model, {.coversAllCalls = true});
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
        requireFloatConstantsInFunctions(*converted, *model, opset);
        // What is left for the schemas to find is mostly element types that the new opset lacks.
        if (const Shapes after = inferShapes(*converted); after.firstError() && !shapes.firstError()) {
            Diagnostic error = *after.firstError();
            error.message = text("It does not fit opset {}. {}", opset, error.message);
            error.op = model->ops.find(error.op) ? error.op : OpId{};
            throw Error(error);
        }
        return opset < opsetVersion(model->opsets) ? withOldestIrVersion(converted) : converted;
    });
}

Snapshot withOldestIrVersion(const Snapshot& model) {
    ModelEdit edit(model);
    edit.changeModel().irVersion = std::min(model->irVersion, neededIrVersion(*model));
    return edit.finish();
}

} // namespace tensorloom
