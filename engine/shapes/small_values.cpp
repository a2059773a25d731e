#include "engine/shapes/small_values.h"

#include "engine/graph/queries.h"
#include "engine/ops/kernel_context.h"

#include <numeric>

namespace tensorloom {
namespace {

std::optional<int64_t> elementsIn(const ValueType& type) {
    return type.isTensor() && type.dims ? product(*type.dims).number() : std::nullopt;
}

bool isSmall(const ValueType& type) {
    return elementsIn(type).value_or(INT64_MAX) <= kSmallTensorElements && type.shape();
}

// Each is unknown where the operand has none.
SymbolicElements elementsOrUnknown(const ShapeContext& op, int operand) {
    auto known = op.elements(operand);
    return known ? std::move(*known) : SymbolicElements{Dims(*elementsIn(op.type(operand)))};
}

} // namespace

bool readsSmallConstants(const ResolvedOp& op, std::span<const Facts* const> operands) {
    const auto isSmallConstant = [](const Facts* operand) {
        return !operand ||
               (operand->constant && operand->constant->size() <= kSmallTensorElements && operand->constant->load());
    };
    return op.def->evaluate && !op.def->traits.has(Trait::Random) && std::ranges::all_of(operands, isSmallConstant) &&
           bodiesOf(*op.op).empty();
}

void computeConstants(ShapeContext& op) {
    for (int index = 0; index < op.resultCount(); ++index) {
        const Facts& result = op.result(index);
        const bool dependsOnData = result.type.dims && !result.type.shape();
        if (op.wants(index) && (result.constant || !result.type.isTensor() || !(dependsOnData || isSmall(result.type))))
            return;
    }
    std::vector<Value> operands;
    for (int index = 0; index < op.operandCount(); ++index)
        operands.push_back(op.has(index) ? Value(*op.constant(index)) : Value{});
    KernelEnvironment environment;
    const std::vector<Value> results = KernelContext(op.resolved(), operands, op.results(), environment).evaluate();
    for (int index = 0; index < op.resultCount(); ++index)
        if (op.wants(index))
            op.result(index) = Facts::of(results[index]);
}

void moveElements(ShapeContext& op) {
    bool hasElements = false;
    for (int index = 0; index < op.operandCount(); ++index) {
        if (!op.has(index))
            continue;
        if (!isSmall(op.type(index)) || (index >= op.movedOperands() && !op.constant(index)))
            return;
        hasElements = hasElements || (index < op.movedOperands() && op.elements(index));
    }
    std::vector<Facts> positionTypes;
    for (int index = 0; index < op.resultCount() && hasElements; ++index) {
        if (!isSmall(op.result(index).type))
            return;
        positionTypes.push_back({{ElementType::Int64, op.result(index).type.dims}});
    }
    if (!hasElements)
        return;

    int64_t denominator = 1;
    for (int index = 0; index < op.movedOperands(); ++index)
        denominator = std::lcm(denominator, elementsOrUnknown(op, index).denominator);
    Dims pool;
    std::vector<Value> operands(op.operandCount());
    for (int index = 0; index < op.operandCount(); ++index) {
        if (index >= op.movedOperands()) {
            operands[index] = op.has(index) ? Value(*op.constant(index)) : Value{};
            continue;
        }
        const SymbolicElements elements = elementsOrUnknown(op, index);
        Array positions(ElementType::Int64, *op.type(index).shape());
        std::ranges::iota(positions.writable<int64_t>(), std::ssize(pool));
        operands[index] = positions;
        for (const Dim& numerator : elements.numerators)
            pool.push_back(numerator * (denominator / elements.denominator));
    }

    KernelEnvironment environment;
    const std::vector<Value> results = KernelContext(op.resolved(), operands, positionTypes, environment).evaluate();
    for (int index = 0; index < op.resultCount(); ++index) {
        if (!op.wants(index))
            continue;
        SymbolicElements moved{.denominator = denominator};
        for (const int64_t position : results[index].array().values<int64_t>())
            moved.numerators.push_back(pool[position]);
        op.setElements(index, std::move(moved));
    }
}

} // namespace tensorloom
