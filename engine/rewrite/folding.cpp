#include "engine/rewrite/folding.h"

#include "engine/graph/graph_builder.h"
#include "engine/graph/literals.h"
#include "engine/graph/queries.h"
#include "engine/ops/op_def.h"

namespace tensorloom {

bool isDeterministic(const Model& model, const Op& op) {
    return findOpDef(op.domain, op.type) && !op.is(Trait::Random) &&
           std::ranges::all_of(bodiesOf(op), [&](GraphId body) {
               return std::ranges::all_of(model[body].ops,
                                          [&](OpId inner) { return isDeterministic(model, model[inner]); });
           });
}

bool canFold(const Model& model, const Shapes& shapes, OpId id, const std::function<bool(TensorId)>& isConstant,
             const FoldLimits& limits) {
    const Op& op = model[id];
    const auto bytesIn = [&](TensorId tensor) {
        const Stored& data = model[tensor].data;
        return data ? data->size() * bytesOf(data->type()) : shapes.type(tensor).bytes().number();
    };
    auto room = static_cast<double>(limits.spareBytes);
    for (const auto [index, operand] : std::views::enumerate(op.operands)) {
        if (operand && isConstant(operand))
            room += limits.sharedOperandsCount || model[operand].readers.size() == 1
                        ? static_cast<double>(limits.growth) * static_cast<double>(bytesIn(operand).value_or(0))
                        : 0;
        else if (operand && !(limits.usesFixedShapes && op.reads(OperandRole::Measured, static_cast<int>(index)) &&
                              shapes.type(operand).isKnown() && shapes.type(operand).shape()))
            return false;
    }
    if ((!limits.runsAnything && !bodiesOf(op).empty()) || !isDeterministic(model, op) ||
        !std::ranges::all_of(capturedBy(model, id), isConstant))
        return false;
    for (const TensorId result : op.results) {
        const std::optional<int64_t> bytes = result ? bytesIn(result) : 0;
        if (!bytes && !limits.runsAnything)
            return false;
        room -= static_cast<double>(bytes.value_or(0));
    }
    return room >= 0 || isConstantOp(op);
}

void makeConstant(ModelEdit& edit, TensorId result, Stored value) {
    const Port producer = edit.model()[result].producer;
    edit.setResult(producer.op, producer.index, {});
    // Not every runtime lets weights be an output.
    if (isOutput(edit.model(), result))
        GraphBuilder(edit, {.graph = edit.model()[result].graph, .beside = producer.op})
            .stateInto(result, std::move(value));
    else
        edit.setData(result, std::move(value));
}

} // namespace tensorloom
