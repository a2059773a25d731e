#include "engine/graph/annotations.h"
#include "engine/graph/literals.h"
#include "engine/graph/pattern.h"
#include "engine/graph/queries.h"
#include "engine/ops/kernel_context.h"
#include "engine/ops/shape_context.h"
#include "engine/rewrite/folding.h"
#include "engine/rewrite/passes.h"

namespace tensorloom {
namespace {

// The file may hardly grow.
constexpr FoldLimits kFileLimits{.spareBytes = 64 << 10, .sharedOperandsCount = false, .usesFixedShapes = false};

std::vector<Stored> inferredResults(const Pass& pass, const Op& op) {
    std::vector<Stored> results;
    for (const TensorId result : op.results) {
        const Stored& known = pass.shapes[result].constant;
        if (result && (!known || (known->size() > kSmallTensorElements && !isConstantOp(op))))
            return {};
        results.push_back(known);
    }
    return results;
}

std::vector<Stored> computedResults(const Pass& pass, const ResolvedOp& op) {
    const auto isConstant = [&](TensorId tensor) { return pass.constant(tensor) != nullptr; };
    if (!op.def->evaluate || !canFold(pass.model(), pass.shapes, op.id, isConstant, kFileLimits))
        return {};
    std::vector<Facts> facts;
    for (const TensorId operand : op.op->operands)
        facts.push_back(operand ? Facts::of(pass.constant(operand)) : Facts{});
    std::vector<const Facts*> wired;
    for (const Facts& operand : facts)
        wired.push_back(operand.constant ? &operand : nullptr);
    ShapeEnvironment sizesAreNumbers;
    ShapeContext rule(op, wired, sizesAreNumbers);
    rule.infer();
    std::vector<Value> operands;
    for (const Facts& operand : facts)
        operands.push_back(operand.constant ? Value(orFail(operand.constant->load())) : Value{});
    KernelEnvironment environment;
    std::vector<Stored> results;
    for (const Value& result : KernelContext(op, operands, rule.results(), environment).evaluate())
        results.push_back(result.kind() == Value::Kind::Tensor ? store(result.array()) : nullptr);
    return results;
}

void replaceByConstants(const Pass& pass, OpId id, const std::vector<Stored>& values) {
    const Op op = pass.model()[id];
    const bool isTrainable = std::ranges::any_of(
        op.operands, [&](TensorId operand) { return operand && isParameter(pass.model(), operand); });
    for (const auto& [result, value] : std::views::zip(op.results, values)) {
        if (!result)
            continue;
        makeConstant(pass.edit, result, value);
        if (!isTrainable && isParameter(pass.model(), result))
            annotate(pass.edit.change(result), [](TensorAnnotations& notes) { notes.trainable = false; });
    }
    pass.edit.removeOp(id);
}

// Nothing where more than one size would have to be worked out, or a size may be 0.
std::optional<Shape> constantTarget(const Dims& source, const Dims& result) {
    Shape target;
    for (size_t axis = 0; axis < result.size(); ++axis) {
        const Dim& size = result[axis];
        if (!size.isKnown() || size.range().low < 1)
            return std::nullopt;
        target.push_back(size.number().value_or(axis < source.size() && source[axis] == size ? 0 : -1));
    }
    return std::ranges::count(target, -1) <= 1 ? std::optional(target) : std::nullopt;
}

} // namespace

void foldConstants(const Pass& pass) {
    const Model& model = pass.model();
    // Inference knows small values past the ops that must stay, so what follows those has to stay too.
    std::unordered_set<TensorId> staying;
    const auto stays = [&](TensorId tensor) {
        return tensor && (staying.contains(tensor) || annotationsOf(model[tensor]).stopsGradient.value_or(false) ||
                          (model[tensor].graph != pass.graph && pass.shapes[tensor].constant &&
                           !pass.constant(tensor) && isFloat(pass.shapes.type(tensor).element)));
    };
    for (const OpId id : std::vector(model[pass.graph].ops)) {
        // A resolver keeps pointers to ops, which edits move.
        const ResolvedOp op = OpResolver(model, pass.graph).resolve(id);
        const bool isConstantOutput = isConstantOp(*op.op) && isOutput(model, op.op->result(0));
        const bool measures = op.op->reads(OperandRole::Measured, 0);
        if (op.op->is(Trait::Quantises) || (!measures && std::ranges::any_of(op.op->operands, stays))) {
            for (const TensorId result : op.op->results)
                if (pass.shapes[result].constant)
                    staying.insert(result);
            continue;
        }
        if (pass.stop.stop_requested() || !op.def || !op.schema || isConstantOutput || isIdentity(*op.op) ||
            !bodiesOf(*op.op).empty())
            continue;
        std::vector<Stored> values = inferredResults(pass, *op.op);
        // An op that fails stays, since it may lie in a branch that never runs.
        if (values.empty())
            values = attempt([&] { return computedResults(pass, op); }).value_or(values);
        if (!values.empty())
            replaceByConstants(pass, id, values);
    }
}

void fixReshapeTargets(const Pass& pass) {
    const Model& model = pass.model();
    for (const OpId id : std::vector(model[pass.graph].ops)) {
        const Op& op = model[id];
        if (!pass.match("Reshape(x, target)"_pattern, id) || pass.constant(op.operand(1)) ||
            model[op.operand(1)].isInput)
            continue;
        const auto& result = pass.shapes.type(op.result(0)).dims;
        const auto target =
            result ? constantTarget(pass.shapes.type(op.operand(0)).dims.value_or(Dims{}), *result) : std::nullopt;
        if (!target)
            continue;
        pass.edit.setOperand(id, 1, pass.addConstant(displayName(model, id) + "_shape", Array::list(*target)));
        pass.edit.removeAttribute(id, "allowzero");
    }
}

} // namespace tensorloom
