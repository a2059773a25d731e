#include "engine/ops/kernel_context.h"

#include "engine/tensor/convert.h"

#include <bit>

namespace tensorloom {

std::vector<Value> KernelEnvironment::runBody(GraphId /*body*/, std::vector<Value> /*inputs*/) {
    fail("Its body can only run as part of a model.");
}

KernelContext::KernelContext(const ResolvedOp& op, std::span<const Value> operands, std::span<const Facts> results,
                             KernelEnvironment& environment)
    : OpView(op), m_operands(operands), m_types(results), m_environment(&environment), m_written(results.size()),
      m_set(results.size()) {}

std::vector<Value> KernelContext::evaluate() {
    const bool allAreEmpty = std::ranges::all_of(m_types.first(resultCount()), [](const Facts& facts) {
        return facts.type.isTensor() && facts.type.dims && std::ranges::contains(*facts.type.dims, Dim(0)) &&
               facts.type.shape();
    });
    for (int index = 0; allAreEmpty && index < resultCount(); ++index)
        result(index);
    if (!allAreEmpty)
        resolved().def->evaluate(*this);
    std::vector<Value> results;
    for (int index = 0; index < resultCount(); ++index)
        results.push_back(wants(index) ? finished(index) : Value{});
    return results;
}

Value KernelContext::finished(int index) {
    Value value = m_written[index].type() == ElementType::Undefined ? m_set[index] : m_written[index];
    const ValueType& type = resultType(index);
    if (value.kind() == Value::Kind::None && type.isKnown() && !type.isOptional)
        fail("Its result number {} is not available with these attributes.", index + 1);
    if (value.kind() != Value::Kind::Tensor || !type.isKnown() || value.element() == type.element)
        return value;
    Array rounded = m_environment->allocate(index, type.element, value.array().shape());
    convertInto(rounded, value.array());
    return rounded;
}

Shape KernelContext::integersOrAttribute(int index, std::string_view name) const {
    return has(index) ? operand(index).toVector<int64_t>() : integers(name);
}

Shape KernelContext::resultShape(int index) const {
    const auto shape = resultType(index).shape();
    if (!shape)
        fail("The size of its result is too large to compute.");
    return *shape;
}

void KernelContext::setResult(int index, Value value) {
    m_set[index] = std::move(value);
    m_written[index] = {};
}

const Array& KernelContext::converted(int index, ElementType type) {
    if (element(index) == type)
        return operand(index);
    for (const auto& [operandIndex, array] : m_converted)
        if (operandIndex == index && array.type() == type)
            return array;
    return m_converted.emplace_back(index, operand(index).as(type)).second;
}

Array& KernelContext::writable(int index, ElementType type) {
    Array& array = m_written[index];
    if (array.type() != type)
        array = type == resultType(index).element ? m_environment->allocate(index, type, resultShape(index))
                                                  : Array(type, resultShape(index));
    return array;
}

std::mt19937_64 KernelContext::randomGenerator() const {
    if (!hasAttribute("seed"))
        return std::mt19937_64(m_environment->nextSeed());
    return std::mt19937_64(std::bit_cast<uint32_t>(number("seed")) + static_cast<uint64_t>(integer("seed")));
}

int64_t checkedIndex(int64_t index, int64_t size) {
    if (index < -size || index >= size)
        fail("The index {} is out of range for an axis of size {}.", index, size);
    return index < 0 ? index + size : index;
}

} // namespace tensorloom
