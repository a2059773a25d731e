#include "engine/targets/cpu/fast/written_out.h"

#include "engine/graph/by_op_type.h"
#include "engine/graph/graph_builder.h"
#include "engine/graph/literals.h"
#include "engine/graph/op_copier.h"
#include "engine/graph/queries.h"
#include "engine/ops/expansion.h"
#include "engine/ops/families/gradient_ops.h"
#include "engine/ops/families/own_schema.h"
#include "engine/outline/inlining.h"
#include "engine/rewrite/folding.h"
#include "engine/rewrite/write_out.h"
#include "engine/shapes/branches.h"

namespace tensorloom::cpu {
namespace {

// Gradient ops have primitives of their own, and a loss would gain nothing.
bool isWorthWritingOut(const Shapes& shapes, const ResolvedOp& op) {
    using enum ElementType;
    if (!op.def || op.def->evaluate || op.def->traits.has(Trait::Random) || op.def->traits.has(Trait::Quantises) ||
        op.def->domain == ops::kGradientDomain || !hasBody(op) || !op.op->result(0) || !bodiesOf(*op.op).empty())
        return false;
    const ValueType& type = shapes.type(op.op->result(0));
    return std::ranges::contains(std::array{Float32, Float16, Int8, UInt8}, type.element) &&
           !type.shape().value_or(Shape{}).empty();
}

GraphId decidedBranchOf(const Model& model, const Shapes& shapes, OpId id) {
    const GraphId taken = takenBranchOf(model[id], shapes);
    return taken && isDeterministic(model, model[id]) ? taken : GraphId{};
}

void writeOutBranch(ModelEdit& edit, const Model& model, OpId id, GraphId branch) {
    TensorMap tensors;
    for (const TensorId outer : capturedBy(model, id))
        tensors[outer] = outer;
    edit.setResults(id, {});
    OpCopier(edit, model).copyContents(branch, model.mainGraph, tensors, id);
    GraphBuilder builder(edit, {.graph = model.mainGraph, .beside = id});
    for (const auto& [result, output] : std::views::zip(model[id].results, model[branch].outputs))
        if (result)
            builder.addInto({result}, "Identity", {tensors.at(output.tensor)});
    edit.removeOp(id);
}

// Where the operands of a product from and to 8 bits lie, after those of its two factors.
struct QuantisedForm {
    std::string_view plainType;
    int bias = 0;
    int resultScale = 0;
};

const QuantisedForm* quantisedFormOf(const Model& model, const Shapes& shapes, const Op& op) {
    static const ByOpType<QuantisedForm> kStandard{{"QLinearConv", {"Conv", 8, 6}},
                                                   {"QLinearMatMul", {"MatMul", 8, 6}}};
    static constexpr QuantisedForm kGemm{"Gemm", 6, 7};
    const bool isGemm = op.domain == ops::kMicrosoftDomain && op.type == "QGemm";
    const QuantisedForm* form = isGemm ? &kGemm : kStandard.find(op);
    const auto isOneFloat = [&](int index) {
        const ValueType& type = shapes.type(op.operand(index));
        return !op.operand(index) ||
               (type.element == ElementType::Float32 && type.shape() && elementCount(*type.shape()) == 1);
    };
    const Stored weights = form ? literalValue(model, op.operand(3)) : nullptr;
    const auto* alpha = op.attribute<float>("alpha");
    const bool suits =
        weights && isInteger(weights->type()) && isInteger(shapes.type(op.operand(0)).element) && isOneFloat(1) &&
        isOneFloat(form->resultScale) && (op.is(Trait::Convolves) || weights->shape().size() == 2) &&
        (!alpha || *alpha == 1) && shapes.type(op.operand(4)).dims && shapes.type(op.operand(4)).dims->size() <= 1 &&
        shapes.type(op.operand(4)).dims == shapes.type(op.operand(5)).dims &&
        (!op.operand(form->bias) || shapes.type(op.operand(form->bias)).dims.value_or(Dims()).size() == 1);
    return suits ? form : nullptr;
}

// As dequantising, the plain op and quantising, which is the one form that the passes know. ONNX Runtime's conversions
// take an axis at any opset.
void writeOutQuantised(ModelEdit& edit, const Model& model, OpId id, const QuantisedForm& form) {
    const Op& op = model[id];
    if (opsetVersion(edit.model().opsets, ops::kMicrosoftDomain) == 0)
        edit.setOpset(ops::kMicrosoftDomain, 1);
    edit.setResults(id, {});
    GraphBuilder builder(edit, {.graph = model.mainGraph, .stem = "real", .beside = id});
    const auto restored = [&](std::vector<TensorId> operands, int64_t axis) {
        return builder.addOp("com.microsoft.DequantizeLinear", std::move(operands), {{"axis", axis}});
    };
    std::vector operands{restored({op.operand(0), op.operand(1), op.operand(2)}, 0),
                         restored({op.operand(3), op.operand(4), op.operand(5)},
                                  op.is(Trait::Convolves) || op.integer("transB") != 0 ? 0 : 1)};
    if (op.operand(form.bias))
        operands.push_back(restored({op.operand(form.bias), builder.addOp("Mul", {op.operand(1), op.operand(4)})}, 0));
    if (!op.operand(form.resultScale))
        builder.addInto(op.results, form.plainType, operands, op.attributes);
    else
        builder.addInto(op.results, "com.microsoft.QuantizeLinear",
                        {builder.addOp(form.plainType, operands, op.attributes), op.operand(form.resultScale),
                         op.operand(form.resultScale + 1)});
    edit.removeOp(id);
}

} // namespace

Snapshot writtenOut(const Snapshot& model, const Shapes& shapes, std::span<const OpId> ops) {
    OpResolver resolver(*model, model->mainGraph);
    ModelEdit edit(model);
    bool changes = false;
    for (const OpId id : ops) {
        const ResolvedOp op = resolver.resolve(id);
        if (const QuantisedForm* form = op.def ? quantisedFormOf(*model, shapes, *op.op) : nullptr)
            writeOutQuantised(edit, *model, id, *form);
        else if (const GraphId branch = op.def ? decidedBranchOf(*model, shapes, id) : GraphId{})
            writeOutBranch(edit, *model, id, branch);
        else if (!op.function && isWorthWritingOut(shapes, op))
            writeOut(op, shapes, edit);
        else if (!op.function)
            continue;
        changes = true;
    }
    return changes ? orFail(inlineAll(edit.finish())) : nullptr;
}

} // namespace tensorloom::cpu
