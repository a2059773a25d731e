#include "engine/ops/shape_context.h"

#include "engine/base/limits.h"
#include "engine/tensor/strided.h"

#include <bit>
#include <cmath>

namespace tensorloom {
namespace {

// Larger whole numbers are not all exact in float32, where exporters compute with sizes.
constexpr double kLargestExactFloat = 1 << 24;
constexpr int64_t kFinestFraction = 1 << 10;

// Floats count only where they are multiples of a small power of two, which arithmetic keeps exact.
std::optional<SymbolicElements> elementsOfConstant(const Array& array) {
    if (isInteger(array.type()) || array.type() == ElementType::Bool)
        return SymbolicElements{toDims(array.toVector<int64_t>())};
    if (array.type() != ElementType::Float32 && array.type() != ElementType::Float64)
        return std::nullopt;
    const std::vector<double> values = array.toVector<double>();
    SymbolicElements elements;
    for (const double value : values) {
        if (!(std::abs(value) <= kLargestExactFloat))
            return std::nullopt;
        while (std::fmod(value * static_cast<double>(elements.denominator), 1) != 0) {
            elements.denominator *= 2;
            if (elements.denominator > kFinestFraction)
                return std::nullopt;
        }
    }
    for (const double value : values)
        elements.numerators.emplace_back(static_cast<int64_t>(value * static_cast<double>(elements.denominator)));
    return elements;
}

ElementType impliedElement(const ShapeContext& op, const PortSchema& result) {
    const OpSchema& schema = *op.resolved().schema;
    for (int operand = 0; operand < op.operandCount() && result.typeVariable >= 0; ++operand)
        if (op.has(operand) && schema.operand(operand)->typeVariable == result.typeVariable)
            return op.element(operand);
    const uint32_t allowed = result.types.tensors;
    return std::has_single_bit(allowed) ? elementTypeFromNumber(std::countr_zero(allowed)) : ElementType::Undefined;
}

void checkResult(const ShapeContext& op, int index, const ValueType& type) {
    const PortSchema& port = *op.resolved().schema->result(index);
    // Before opset 9 the schema allows only floating-point constants, but exporters wrote all types.
    if (type.isKnown() && !port.types.allows(type) && (op.version() >= 9 || op.opType() != "Constant"))
        fail("At opset {} its result can be {}, but not {}.", op.resolved().opset, port.types.text(),
             type.isTensor() ? std::string(nameOf(type.element)) : type.text());
    if (!type.dims)
        return;
    if (type.dims->size() > limits::kAxes)
        fail("Its result would have {} axes, and the limit is {}.", type.dims->size(), limits::kAxes);
    if (std::ranges::any_of(*type.dims, [](const Dim& dim) { return dim.number().value_or(0) < 0; }))
        fail("Its result would have the shape {}, but no size can be negative.", dimsText(*type.dims));
}

} // namespace

ShapeContext::ShapeContext(const ResolvedOp& op, std::span<const Facts* const> operands, ShapeEnvironment& environment)
    : OpView(op), m_operands(operands), m_environment(&environment),
      m_results(std::max(op.op->results.size(), op.schema->results.size())) {}

void ShapeContext::infer() {
    checkAgainstSchema(*this);
    for (size_t index = 0; index < m_results.size(); ++index)
        m_results[index].type.element = impliedElement(*this, *resolved().schema->result(index));
    try {
        if (resolved().def->infer)
            resolved().def->infer(*this);
    } catch (const Undetermined&) {
        m_movedOperands = 0;
    }
    for (int index = 0; index < std::ssize(m_results); ++index)
        checkResult(*this, index, m_results[index].type);
}

const Facts& ShapeContext::facts(int operand) const {
    if (!has(operand))
        fail("{} is not wired.", operandName(operand));
    return *m_operands[operand];
}

const Dims& ShapeContext::dims(int operand) const {
    if (!type(operand).dims)
        throw Undetermined{};
    return *type(operand).dims;
}

const Dims& ShapeContext::resultDims(int index) const {
    if (!m_results[index].type.dims)
        throw Undetermined{};
    return *m_results[index].type.dims;
}

std::string ShapeContext::describe(int operand) const {
    return type(operand).dims ? text("{} ({})", operandName(operand), dimsText(dims(operand))) : operandName(operand);
}

const Array* ShapeContext::constant(int operand) const {
    const Stored& stored = facts(operand).constant;
    return stored && stored->load() ? &*stored->load() : nullptr;
}

std::optional<Shape> ShapeContext::constantIntegers(int operand) const {
    const Array* array = constant(operand);
    return array ? std::optional(array->toVector<int64_t>()) : std::nullopt;
}

Dims ShapeContext::list(int operand) const {
    if (type(operand).dims)
        requireRank(operand, 0, 1);
    if (const auto integers = constantIntegers(operand))
        return toDims(*integers);
    if (const auto& known = facts(operand).elements; known && known->denominator == 1)
        return known->numerators;
    const auto count = product(dims(operand)).number();
    if (!count || *count > kSmallTensorElements)
        throw Undetermined{};
    return Dims(*count);
}

Dim ShapeContext::single(int operand) const {
    requireOneElement(operand);
    if (const auto integers = constantIntegers(operand))
        return integers->front();
    const auto& known = facts(operand).elements;
    return known && known->denominator == 1 ? known->numerators.front() : Dim{};
}

std::optional<Dims> ShapeContext::listOrAttribute(int operand, std::string_view name) const {
    if (hasAttribute(name))
        return toDims(integers(name));
    return has(operand) ? std::optional(list(operand)) : std::nullopt;
}

std::optional<Shape> ShapeContext::integersOrAttribute(int operand, std::string_view name) const {
    const auto given = listOrAttribute(operand, name);
    if (given && !toShape(*given))
        throw Undetermined{};
    return given ? toShape(*given) : std::nullopt;
}

void ShapeContext::requireRank(int operand, int64_t least, int64_t most) const {
    if (rank(operand) >= least && rank(operand) <= most)
        return;
    const std::string_view limit = least == most ? "" : rank(operand) < least ? "at least " : "at most ";
    fail("{} needs {}{}, and {}.", operandName(operand), limit,
         counted(rank(operand) < least ? least : most, "axis", "axes"),
         rank(operand) == 0 ? "is a scalar" : text("{} has {}", dimsText(dims(operand)), rank(operand)));
}

void ShapeContext::requireOneElement(int operand) const {
    if (has(operand) && type(operand).dims && equal(product(dims(operand)), 1) == Truth::No)
        fail("{} must be a single number, and has the shape {}.", operandName(operand), dimsText(dims(operand)));
}

void ShapeContext::requireDims(int operand, const Dims& wanted) const {
    if (has(operand) && type(operand).dims &&
        !std::ranges::equal(dims(operand), wanted, [&](const Dim& a, const Dim& b) { return unify(a, b).has_value(); }))
        fail("{} must have the shape {} to go with {}, and has {}.", operandName(operand), dimsText(wanted),
             describe(0), dimsText(dims(operand)));
}

std::optional<Dim> ShapeContext::unify(const Dim& a, const Dim& b) const {
    if (a == b || !a.isKnown() || !b.isKnown())
        return a.isKnown() ? a : b;
    Dim left = m_environment->resolve(a);
    const Dim right = m_environment->resolve(b);
    switch (equal(left, right)) {
    case Truth::No: return std::nullopt;
    case Truth::Yes: return left;
    default: return m_environment->equate(left, right);
    }
}

std::optional<Dims> ShapeContext::broadcast(std::span<const Dim> a, std::span<const Dim> b) const {
    if (a.size() < b.size())
        std::swap(a, b);
    Dims result(a.begin(), a.end());
    for (size_t axis = 0; axis < b.size(); ++axis) {
        Dim& size = result[a.size() - b.size() + axis];
        if (size == b[axis] || b[axis] == 1)
            continue;
        const Dim left = m_environment->resolve(size);
        const Dim right = m_environment->resolve(b[axis]);
        const bool leftMayBeOne = left.range().contains(1);
        const bool rightMayBeOne = right.range().contains(1);
        if (left == 1 || right == 1 || left == right) {
            size = left == 1 ? right : left;
        } else if (leftMayBeOne || rightMayBeOne) {
            m_environment->noteBroadcast(left, right);
            // The second factor is for 0 against 1, which gives 0.
            size = !leftMayBeOne ? left : !rightMayBeOne ? right : maxOf(left, right) * minOf(minOf(left, right), 1);
        } else if (const auto unified = unify(left, right)) {
            size = *unified;
        } else {
            return std::nullopt;
        }
    }
    return result;
}

void ShapeContext::requireBroadcastsTo(int operand, const Dims& target) const {
    if (!has(operand) || !type(operand).dims)
        return;
    const auto result = broadcast(target, dims(operand));
    if (!result ||
        !std::ranges::equal(*result, target, [](const Dim& a, const Dim& b) { return equal(a, b) != Truth::No; }))
        fail("{} cannot be stretched to {}: counted from the right, each size must match or be 1.", describe(operand),
             dimsText(target));
}

std::optional<SymbolicElements> ShapeContext::elements(int operand) const {
    const Facts& known = facts(operand);
    if (known.elements)
        return *known.elements;
    if (!m_environment->tracksElements() || !known.constant || known.constant->size() > kSmallTensorElements ||
        !constant(operand))
        return std::nullopt;
    return elementsOfConstant(*constant(operand));
}

void ShapeContext::setElements(int index, SymbolicElements elements) {
    Facts& facts = m_results[index];
    const auto shape = facts.type.shape();
    if (!shape || product(*facts.type.dims) != std::ssize(elements.numerators) ||
        std::ranges::none_of(elements.numerators, &Dim::isKnown))
        return;
    if (const auto numbers = toShape(elements.numerators); numbers && elements.denominator == 1)
        facts.constant = store(Array::of(*shape, *numbers).as(facts.type.element));
    else
        facts.elements = std::make_shared<const SymbolicElements>(std::move(elements));
}

void ShapeContext::combineElements(const std::function<Dim(std::span<const Dim>)>& combine) {
    // Where all operands are constants, the kernel itself gives the result.
    if (std::ranges::none_of(m_operands, [](const Facts* operand) { return operand && operand->elements; }))
        return;
    const auto shape = m_results[0].type.shape();
    if (!shape || product(resultDims(0)).number().value_or(INT64_MAX) > kSmallTensorElements)
        return;
    std::vector<std::pair<Dims, Shape>> sources;
    for (int operand = 0; operand < operandCount(); ++operand) {
        auto known = has(operand) ? elements(operand) : SymbolicElements{{Dim{}}};
        if (!known || known->denominator != 1)
            return;
        sources.emplace_back(std::move(known->numerators),
                             broadcastStrides(has(operand) ? *type(operand).shape() : Shape{}, *shape));
    }
    SymbolicElements combined;
    for (Odometer at(*shape); at; ++at) {
        Dims arguments;
        for (const auto& [values, strides] : sources)
            arguments.push_back(values[at.offset(strides)]);
        combined.numerators.push_back(combine(arguments));
    }
    setElements(0, std::move(combined));
}

} // namespace tensorloom
