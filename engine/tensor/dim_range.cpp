// Bounds of formulas, and the comparisons that stand on them. A bound is always true, though not always tight.

#include "engine/base/text.h"
#include "engine/tensor/polynomial.h"

#include <algorithm>

namespace tensorloom {
namespace {

constexpr int64_t kNoLow = Interval::kNoLow;
constexpr int64_t kNoHigh = Interval::kNoHigh;

// How many atoms of one formula are opened up; each can double the work.
constexpr int kRefinements = 4;

bool isUnbounded(int64_t end) {
    return end == kNoLow || end == kNoHigh;
}

// An end that overflows to the far side would claim too much.
Interval settled(int64_t low, int64_t high) {
    return {std::min(low, kNoHigh - 1), std::max(high, kNoLow + 1)};
}

int64_t addEnds(int64_t a, int64_t b, int64_t unbounded) {
    int64_t total = 0;
    return a == unbounded || b == unbounded || __builtin_add_overflow(a, b, &total) ? unbounded : total;
}

Interval operator+(Interval a, Interval b) {
    return settled(addEnds(a.low, b.low, kNoLow), addEnds(a.high, b.high, kNoHigh));
}

int64_t multiplyEnds(int64_t a, int64_t b) {
    int64_t product = 0;
    if (a != 0 && b != 0 && (isUnbounded(a) || isUnbounded(b) || __builtin_mul_overflow(a, b, &product)))
        return (a < 0) == (b < 0) ? kNoHigh : kNoLow;
    return product;
}

Interval operator*(Interval a, Interval b) {
    const auto [low, high] = std::minmax({multiplyEnds(a.low, b.low), multiplyEnds(a.low, b.high),
                                          multiplyEnds(a.high, b.low), multiplyEnds(a.high, b.high)});
    return settled(low, high);
}

int64_t divideEnd(int64_t end, int64_t divisor) {
    return isUnbounded(end) ? end : floorQuotient(end, divisor);
}

Interval extremeOf(bool isMin, Interval a, Interval b) {
    return isMin ? Interval{std::min(a.low, b.low), std::min(a.high, b.high)}
                 : Interval{std::max(a.low, b.low), std::max(a.high, b.high)};
}

Interval rangeWithin(const Dim& dim, int refinements);

// Adding up the terms' ranges misses that h - 2 * (h // 2) is 0 or 1, and that a - min(a, b) is never negative.
// Opening the atom lets its operands cancel against the other terms.
Interval rangeByOpening(const Dim& dim, const Term& term, int refinements) {
    const Atom& atom = *term.onlyAtom();
    const Dim others = dim - Polynomial::sum({term});
    if (atom.kind == Atom::Kind::Quotient) {
        // d * (x // d) = x - r, for some r from 0 to d - 1.
        const int64_t divisor = *atom.operands[1].number();
        const Interval scaled = rangeWithin(others * divisor + atom.operands[0] * term.coefficient, refinements) +
                                Interval{0, divisor - 1} * Interval{-term.coefficient, -term.coefficient};
        return {isUnbounded(scaled.low) ? scaled.low : -floorQuotient(-scaled.low, divisor),
                divideEnd(scaled.high, divisor)};
    }
    const bool isMin = (atom.kind == Atom::Kind::Min) == (term.coefficient > 0);
    std::optional<Interval> result;
    for (const Dim& operand : atom.operands) {
        const Interval one = rangeWithin(others + operand * term.coefficient, refinements);
        result = result ? extremeOf(isMin, *result, one) : one;
    }
    return *result;
}

bool canOpen(const Atom* atom) {
    return atom && (atom->kind == Atom::Kind::Min || atom->kind == Atom::Kind::Max ||
                    (atom->kind == Atom::Kind::Quotient && atom->operands[1].number()));
}

Interval rangeWithin(const Dim& dim, int refinements) {
    if (const auto number = dim.number())
        return {*number, *number};
    if (!dim.isKnown())
        return {};
    Interval total{0, 0};
    const Term* outermost = nullptr;
    int variableTerms = 0;
    for (const Term& term : Polynomial::view(dim)) {
        Interval product{term.coefficient, term.coefficient};
        for (const auto& atom : term.atoms)
            product = product * atom->range;
        total = total + product;
        variableTerms += term.atoms.empty() ? 0 : 1;
        if (canOpen(term.onlyAtom()) &&
            (!outermost || term.onlyAtom()->text.size() > outermost->onlyAtom()->text.size()))
            outermost = &term;
    }
    if (outermost && variableTerms > 1 && refinements > 0)
        return total.intersect(rangeByOpening(dim, *outermost, refinements - 1));
    return total;
}

Interval differenceOf(const Dim& a, const Dim& b) {
    const Dim difference = a - b;
    return difference.isKnown() ? difference.range() : a.range() + b.range() * Interval{-1, -1};
}

} // namespace

Interval Interval::intersect(Interval other) const {
    return {std::max(low, other.low), std::min(high, other.high)};
}

std::string Interval::text() const {
    if (low == high)
        return std::to_string(low);
    if (high == kNoHigh)
        return low == kNoLow ? "any number" : tensorloom::text("{} or more", low);
    return low == kNoLow ? tensorloom::text("at most {}", high) : tensorloom::text("{} to {}", low, high);
}

Interval atomRange(Atom::Kind kind, std::span<const Dim> operands) {
    Interval a = operands[0].range();
    if (kind == Atom::Kind::Min || kind == Atom::Kind::Max) {
        for (const Dim& operand : operands.subspan(1))
            a = extremeOf(kind == Atom::Kind::Min, a, operand.range());
        return a;
    }
    // A divisor of 0 stops the run, so it does not count.
    Interval b = operands[1].range();
    if (b.low < 0)
        return {};
    b = {std::max<int64_t>(b.low, 1), std::max<int64_t>(b.high, 1)};
    if (kind == Atom::Kind::Remainder)
        return {0, b.high == kNoHigh ? kNoHigh : b.high - 1};
    return {divideEnd(a.low, a.low < 0 ? b.low : b.high), divideEnd(a.high, a.high < 0 ? b.high : b.low)};
}

Interval Dim::range() const {
    return rangeWithin(*this, kRefinements);
}

Truth equal(const Dim& a, const Dim& b) {
    if (a == b)
        return a.isKnown() ? Truth::Yes : Truth::Unknown;
    if (a.number() && b.number())
        return Truth::No;
    const Interval difference = differenceOf(a, b);
    if (!difference.contains(0))
        return Truth::No;
    return difference.low == difference.high ? Truth::Yes : Truth::Unknown;
}

Truth lessOrEqual(const Dim& a, const Dim& b) {
    if (a.number() && b.number())
        return *a.number() <= *b.number() ? Truth::Yes : Truth::No;
    const Interval difference = differenceOf(a, b);
    return difference.high <= 0 ? Truth::Yes : difference.low > 0 ? Truth::No : Truth::Unknown;
}

Truth less(const Dim& a, const Dim& b) {
    const Truth opposite = lessOrEqual(b, a);
    return opposite == Truth::Unknown ? opposite : opposite == Truth::Yes ? Truth::No : Truth::Yes;
}

} // namespace tensorloom
