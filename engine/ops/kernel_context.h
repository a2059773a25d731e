#pragma once

#include "engine/ops/facts.h"
#include "engine/ops/op_view.h"

#include <any>
#include <list>
#include <random>

namespace tensorloom {

// What a kernel needs from the run around it. The defaults suit computing one op on its own.
class KernelEnvironment {
public:
    virtual ~KernelEnvironment() = default;

    virtual Array allocate(int /*result*/, ElementType type, Shape shape) { return {type, std::move(shape)}; }
    // Whether the operand has the same elements in every run.
    virtual bool isConstant(int /*operand*/) const { return false; }
    virtual std::vector<Value> runBody(GraphId body, std::vector<Value> inputs);
    virtual uint64_t nextSeed() { return 0; }

    std::any cache; // the kernel's own, from one run to the next
};

// A kernel's view of its op. Results have the types and shapes that the shape rule gave for these operands.
// A kernel is not called where all its results are empty.
class KernelContext : public OpView {
public:
    // An operand left out is None.
    KernelContext(const ResolvedOp& op, std::span<const Value> operands, std::span<const Facts> results,
                  KernelEnvironment& environment);

    // Calls the op's kernel, and returns its results. Throws Error.
    std::vector<Value> evaluate();
    KernelEnvironment& environment() const { return *m_environment; }

    const Value& value(int operand) const { return m_operands[operand]; }
    const Array& operand(int index) const { return value(index).array(); }
    const Shape& shape(int index) const { return operand(index).shape(); }
    int64_t rank(int index) const { return operand(index).rank(); }
    ElementType element(int index) const { return value(index).element(); }

    // The operand's elements as T, converted if need be; none for an operand left out.
    template <class T>
    std::span<const T> in(int index) {
        return has(index) ? converted(index, elementTypeOf<T>()).template values<T>() : std::span<const T>{};
    }
    template <class T>
    T single(int index, T fallback = {}) {
        return in<T>(index).empty() ? fallback : in<T>(index).front();
    }
    // For a list that older versions hold in an attribute. Empty where neither is given.
    Shape integersOrAttribute(int index, std::string_view name) const;

    const ValueType& resultType(int index) const { return m_types[index].type; }
    Shape resultShape(int index) const;
    // The result's own memory, with undefined elements.
    Array& result(int index) { return writable(index, resultType(index).element); }
    // Memory for the result as T, which is rounded to the result's type once the kernel returns.
    template <class T>
    std::span<T> out(int index) {
        return writable(index, elementTypeOf<T>()).template writable<T>();
    }
    // For a result made elsewhere, or whose shape depends on data. An array is converted to the result's type.
    void setResult(int index, Value value);

    // An object made from `problem`, which is kept for as long as the problem stays the same.
    template <class T, class Problem>
    T& cached(const Problem& problem) {
        const auto* kept = std::any_cast<std::shared_ptr<T>>(&m_environment->cache);
        if (!kept || (*kept)->problem() != problem)
            kept = &m_environment->cache.emplace<std::shared_ptr<T>>(std::make_shared<T>(problem));
        return **kept;
    }

    // Seeded by the op's `seed` attribute, or else by the run.
    std::mt19937_64 randomGenerator() const;

private:
    const Array& converted(int index, ElementType type);
    Array& writable(int index, ElementType type);
    Value finished(int index);

    std::span<const Value> m_operands;
    std::span<const Facts> m_types;
    KernelEnvironment* m_environment;
    std::list<std::pair<int, Array>> m_converted;
    std::vector<Array> m_written;
    std::vector<Value> m_set;
};

// Counts a negative index from the end, and fails with its value where it lies outside the axis.
int64_t checkedIndex(int64_t index, int64_t size);

} // namespace tensorloom
