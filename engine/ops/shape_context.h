#pragma once

#include "engine/ops/facts.h"
#include "engine/ops/op_view.h"

namespace tensorloom {

// What a shape rule needs from beyond its op. The defaults suit a run, where every size is a number.
class ShapeEnvironment {
public:
    virtual ~ShapeEnvironment() = default;

    virtual bool tracksElements() const { return false; }
    // The simplest spelling, given the equalities found so far.
    virtual Dim resolve(const Dim& dim) const { return dim; }
    // Notes that two resolved sizes, which may be equal, have to be. Returns the better spelling.
    virtual Dim equate(const Dim& a, const Dim& b) { return a.isKnown() ? a : b; }
    virtual void noteBroadcast(const Dim& /*a*/, const Dim& /*b*/) {}
    virtual Dim freshSymbol(std::string_view /*stem*/, const Dim& /*bound*/, int64_t /*least*/) { return {}; }
    virtual void warn(const std::string& /*message*/) {}

    // The facts of a body's outputs, or nothing where bodies are not analysed. Only a pass that `counts` reports
    // problems; it adds `repeats` times the body's work to the op's.
    virtual std::optional<std::vector<Facts>> inferBody(GraphId /*body*/, std::span<const Facts> /*inputs*/,
                                                        bool /*counts*/, const Dim& /*repeats*/) {
        return std::nullopt;
    }
};

// Thrown by a rule that knows too little to go on. It is no problem: the results keep what they have so far.
struct Undetermined {};

// A shape rule's view of its op. Operands have passed the schema's checks of number and type, and results start
// with the element type that the schema implies.
class ShapeContext : public OpView {
public:
    // An operand left out is null.
    ShapeContext(const ResolvedOp& op, std::span<const Facts* const> operands, ShapeEnvironment& environment);

    // Checks the op against its schema, then applies its rule if it has one. Throws Error for a problem.
    void infer();
    std::vector<Facts>& results() { return m_results; }
    ShapeEnvironment& environment() const { return *m_environment; }

    const Facts& facts(int operand) const;
    const ValueType& type(int operand) const { return facts(operand).type; }
    ElementType element(int operand) const { return type(operand).element; }
    const Dims& dims(int operand) const; // Undetermined where the rank is unknown
    int64_t rank(int operand) const { return std::ssize(dims(operand)); }
    std::string describe(int operand) const; // "A (2×3)"

    // Null where the operand's elements are not known.
    const Array* constant(int operand) const;
    std::optional<Shape> constantIntegers(int operand) const;
    // The elements of an operand that lists sizes or axes, each unknown or not. Undetermined where their number is.
    Dims list(int operand) const;
    // The same for an operand that holds one number.
    Dim single(int operand) const;
    // For a list that older versions hold in an attribute. Nothing where neither is given.
    std::optional<Dims> listOrAttribute(int operand, std::string_view name) const;
    // The same, but Undetermined unless all are numbers.
    std::optional<Shape> integersOrAttribute(int operand, std::string_view name) const;

    void requireRank(int operand, int64_t rank) const { requireRank(operand, rank, rank); }
    void requireRank(int operand, int64_t least, int64_t most) const;
    void requireRankAtLeast(int operand, int64_t least) const { requireRank(operand, least, INT64_MAX); }
    // These two accept an operand that is left out or of unknown rank.
    void requireOneElement(int operand) const;
    void requireDims(int operand, const Dims& wanted) const;

    // One size that both must be; nothing where they cannot.
    std::optional<Dim> unify(const Dim& a, const Dim& b) const;
    // NumPy's rule; nothing where two sizes clash.
    std::optional<Dims> broadcast(std::span<const Dim> a, std::span<const Dim> b) const;
    void requireBroadcastsTo(int operand, const Dims& target) const;
    // A symbol for a size that depends on data.
    Dim fresh(std::string_view stem, const Dim& bound = {}, int64_t least = 0) const {
        return m_environment->freshSymbol(stem, bound, least);
    }

    Facts& result(int index) { return m_results[index]; }
    const Dims& resultDims(int index) const;
    void setDims(int index, Dims dims) { m_results[index].type.dims = std::move(dims); }
    void setElement(int index, ElementType element) { m_results[index].type.element = element; }

    // Symbolic elements (see Facts). An operand that has none gives nothing.
    std::optional<SymbolicElements> elements(int operand) const;
    void setElements(int index, SymbolicElements elements);
    // Computes the first result's elements from the operands' whole numbers, broadcast against each other.
    void combineElements(const std::function<Dim(std::span<const Dim>)>& combine);
    // States that the kernel only rearranges the elements of the first `count` operands.
    void movesElementsOf(int count) { m_movedOperands = count; }
    int movedOperands() const { return m_movedOperands; }

private:
    std::span<const Facts* const> m_operands;
    ShapeEnvironment* m_environment;
    std::vector<Facts> m_results;
    int m_movedOperands = 0;
};

// The checks that a schema implies: the number and types of operands, and the names and kinds of attributes.
void checkAgainstSchema(const ShapeContext& op);

} // namespace tensorloom
