#include "engine/ops/axis_use.h"

#include "engine/graph/queries.h"

namespace tensorloom {
namespace {

decltype(OpDef::worksAlong) answerOf(const OpDef& def) {
    using enum OpFamily;
    if (def.worksAlong)
        return def.worksAlong;
    if (std::ranges::contains(std::array{Activation, Arithmetic, Logic, Conversion}, def.family) ||
        def.traits.has(Trait::Rearranges) || def.traits.has(Trait::Product) || def.traits.has(Trait::Reduces))
        return ops::alongNoAxis;
    const bool takesBatchFirst =
        std::ranges::contains(std::array{Layer, Normalisation, Pooling}, def.family) || def.traits.has(Trait::Loss);
    return takesBatchFirst ? ops::notAlongBatch : nullptr;
}

} // namespace

std::optional<bool> worksAlong(const ResolvedOp& op, const SharedVector<Facts>& facts, int operand, int64_t axis) {
    const auto answer = op.def && op.schema && bodiesOf(*op.op).empty() ? answerOf(*op.def) : nullptr;
    std::vector<const Facts*> operands;
    for (const TensorId tensor : op.op->operands)
        operands.push_back(tensor ? &facts.orBlank(tensor.index) : nullptr);
    ShapeEnvironment environment;
    try {
        return answer ? answer(ShapeContext(op, operands, environment), operand, axis) : std::nullopt;
    } catch (const Undetermined&) {
        return std::nullopt;
    } catch (const Error&) {
        return std::nullopt;
    }
}

std::optional<bool> ops::alongNoAxis(const ShapeContext&, int, int64_t) {
    return false;
}

std::optional<bool> ops::alongEveryAxis(const ShapeContext&, int, int64_t) {
    return true;
}

std::optional<bool> ops::notAlongBatch(const ShapeContext&, int, int64_t axis) {
    return axis == 0 ? std::optional(false) : std::nullopt;
}

std::optional<bool> ops::alongItsAxis(const ShapeContext& op, int operand, int64_t axis) {
    return normalAxis(op.integer("axis"), op.rank(operand)) == axis;
}

std::optional<bool> ops::alongItsAxes(const ShapeContext& op, int operand, int64_t axis) {
    const std::optional<Shape> axes = op.has(1) ? op.constantIntegers(1) : op.integers("axes");
    return axes.transform(
        [&](const Shape& all) { return std::ranges::contains(normalAxes(all, op.rank(operand)), axis); });
}

std::optional<bool> ops::fromItsAxisOn(const ShapeContext& op, int operand, int64_t axis) {
    return operand == 0 && normalAxis(op.integer("axis"), op.rank(0)) <= axis;
}

} // namespace tensorloom
