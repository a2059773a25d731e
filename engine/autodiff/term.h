#pragma once

// Writing ops as formulas. The ops are those of opset 21 and later.

#include "engine/graph/annotations.h"
#include "engine/graph/graph_builder.h"
#include "engine/shapes/inference.h"

#include <utility>

namespace tensorloom::autodiff {

class Builder;

// A tensor of the graph being built. One that names nothing is an operand left out.
struct Term {
    Builder* builder = nullptr;
    TensorId id;
    ElementType element = ElementType::Undefined;

    explicit operator bool() const { return bool(id); }

    // Constants: a scalar of this term's element type, and int64 ones.
    Term number(double value) const;
    Term integer(int64_t value) const;
    Term integers(const Shape& values) const;
    Term constant(const Array& array) const;

    // Known for the model's own tensors only; nothing for those built since.
    const Facts& facts() const;
    const Dims& dims() const; // fails where the rank is unknown
    int64_t rank() const { return std::ssize(dims()); }

    // Lists of int64, which are constants where the sizes are numbers.
    Term shape() const;
    Term sizes(int64_t first, int64_t end) const;
    Term size(int64_t axis) const { return sizes(axis, axis + 1); }
};

using Terms = std::vector<Term>;
using Attributes = std::vector<Attribute>;

// Adds ops to an edit. It states no shapes; inference finds them afterwards.
class Builder : public GraphBuilder {
public:
    Builder(ModelEdit& edit, const Shapes& shapes) : GraphBuilder(edit, {edit.model().mainGraph}), m_shapes(shapes) {}

    Term term(TensorId tensor);
    Term newTerm(ElementType element, std::string_view role);
    // Lets a copy of one of the model's tensors have its facts.
    void noteCopy(TensorId original, TensorId copy);
    const Facts& factsOf(TensorId tensor) const;

    // A result of type Undefined is left out.
    Terms add(std::string_view type, const Terms& operands, Attributes attributes,
              const std::vector<ElementType>& results);
    Term constant(const Array& array);
    // Null for all but the constants made here.
    const Array* madeConstant(TensorId tensor) const;
    Term shapeOf(const Term& term);

    // The ops that have been added to the main graph since the last call.
    std::vector<OpId> takeAdded() { return std::exchange(m_added, {}); }
    // Removes the constants that nothing came to read, but for `kept`, and publishes the edit.
    Snapshot finish(const std::set<TensorId>& kept = {});

private:
    const Shapes& m_shapes;
    std::unordered_map<TensorId, TensorId> m_originals;
    std::map<std::string, Term> m_constants; // by type, shape and bytes
    std::unordered_map<TensorId, Array> m_constantValues;
    std::map<TensorId, Term> m_shapeTerms;
    std::vector<OpId> m_added;
};

// One op with one result, whose element type follows from the op's type and its operands.
Term call(std::string_view type, const Terms& operands, Attributes attributes = {});

Attribute whole(std::string name, int64_t value);

Term operator-(const Term& x);
Term operator+(const Term& a, const Term& b);
Term operator-(const Term& a, const Term& b);
Term operator*(const Term& a, const Term& b);
Term operator/(const Term& a, const Term& b);
Term operator+(const Term& a, double b);
Term operator-(const Term& a, double b);
Term operator*(const Term& a, double b);
Term operator-(double a, const Term& b);
Term operator/(double a, const Term& b);

Term greater(const Term& a, double b);
Term less(const Term& a, double b);
Term where(const Term& condition, const Term& ifTrue, const Term& ifFalse);
// `x` where the condition holds, and zero elsewhere.
Term masked(const Term& condition, const Term& x);
Term cast(const Term& x, ElementType element);

// Lists of sizes, end to end.
Term join(const Terms& lists);
Term concat(const Terms& parts, int64_t axis);
Term reshape(const Term& x, const Term& shape);
// Also where that has a size of 0, which reshape() takes to mean "as before".
Term reshapeLike(const Term& x, const Term& other);
Term expand(const Term& x, const Term& shape);
Term filled(const Term& shape, ElementType element, double value);
Term zerosLike(const Term& x);
// These return `x` itself where there are no axes.
Term unsqueeze(const Term& x, const Shape& axes);
Term squeeze(const Term& x, const Shape& axes);
Term sumOver(const Term& x, const Shape& axes, bool keepsAxes = false);
Term transpose(const Term& x, const Shape& order);
Term part(const Term& x, int64_t axis, int64_t first, int64_t end);
// 0, 1, … up to the one number in `count`.
Term positions(const Term& count);

// The numbers from `first` up to `end`.
Shape axesFrom(int64_t first, int64_t end);

} // namespace tensorloom::autodiff
