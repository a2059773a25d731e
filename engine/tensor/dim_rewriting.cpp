// Division, remainder, min and max: each is simplified as far as it goes before it becomes an atom.

#include "engine/tensor/polynomial.h"

#include <algorithm>
#include <numeric>

namespace tensorloom {
namespace {

Dim makeAtom(Atom::Kind kind, std::vector<Dim> operands) {
    if (!std::ranges::all_of(operands, &Dim::isKnown))
        return {};
    const Interval range = atomRange(kind, operands);
    if (range.low == range.high)
        return range.low;
    return Polynomial::of({kind, atomText(kind, operands), range, std::move(operands)});
}

std::optional<Term> divideTerm(Term dividend, const Term& divisor) {
    if (dividend.coefficient == INT64_MIN || dividend.coefficient % divisor.coefficient != 0)
        return std::nullopt;
    dividend.coefficient /= divisor.coefficient;
    for (const auto& atom : divisor.atoms) {
        const auto found =
            std::ranges::find_if(dividend.atoms, [&](const auto& own) { return own->text == atom->text; });
        if (found == dividend.atoms.end())
            return std::nullopt;
        dividend.atoms.erase(found);
    }
    return dividend;
}

// Long division by a formula; nothing where it leaves a remainder.
std::optional<Dim> divideExactly(Dim dividend, const Dim& divisor) {
    Dim quotient = 0;
    while (dividend != 0) {
        if (!dividend.isKnown() || !quotient.isKnown())
            return std::nullopt;
        const auto term = divideTerm(Polynomial::termsOf(dividend).front(), Polynomial::view(divisor).front());
        if (!term)
            return std::nullopt;
        const Dim step = Polynomial::sum({*term});
        quotient = quotient + step;
        dividend = dividend - step * divisor;
    }
    return quotient;
}

// The largest term that divides every term of both.
Term commonFactor(const Dim& a, const Dim& b) {
    std::vector<Term> terms = Polynomial::termsOf(a);
    std::ranges::copy(Polynomial::termsOf(b), std::back_inserter(terms));
    Term common{0, {}};
    for (const Term& term : terms)
        common.coefficient = term.coefficient == INT64_MIN ? 1 : std::gcd(common.coefficient, term.coefficient);
    for (const auto& atom : terms.front().atoms) {
        common.atoms.push_back(atom);
        if (!std::ranges::all_of(terms, [&](const Term& term) { return divideTerm(term, common).has_value(); }))
            common.atoms.pop_back();
    }
    return common;
}

Dim withoutFactor(const Dim& dim, const Term& factor) {
    std::vector<Term> terms = Polynomial::termsOf(dim);
    for (Term& term : terms) {
        const auto divided = divideTerm(term, factor);
        if (!divided)
            return {};
        term = *divided;
    }
    return Polynomial::sum(std::move(terms));
}

Dim divideByFormula(const Dim& a, const Dim& b) {
    if (const auto exact = divideExactly(a, b))
        return *exact;
    if (const Term factor = commonFactor(a, b); factor.coefficient != 1 || !factor.atoms.empty())
        return floorDiv(withoutFactor(a, factor), withoutFactor(b, factor));
    if (a.range().low >= 0 && less(a, b) == Truth::Yes)
        return 0;
    return makeAtom(Atom::Kind::Quotient, {a, b});
}

// No term of `rest` is a multiple of the divisor, and 0 <= constant < divisor.
Dim divideRest(std::vector<Term> rest, int64_t constant, int64_t divisor) {
    if (rest.empty())
        return 0;
    const Dim variable = Polynomial::sum(rest);
    const Dim dividend = variable + constant;

    // -x // 4 = -((x + 3) // 4), so that a quotient has one spelling.
    if (rest.front().coefficient < 0)
        return -floorDiv(-dividend + (divisor - 1), divisor);

    // (2 * x + 3) // 4 = (x + 1) // 2
    int64_t common = divisor;
    for (const Term& term : rest)
        common = std::gcd(common, term.coefficient);
    if (common > 1)
        return floorDiv(withoutFactor(variable, {common, {}}) + constant / common, divisor / common);

    // (x // 2 + y) // 4 = (x + 2 * y) // 8
    for (const Term& term : rest) {
        const Atom* inner = term.onlyAtom();
        if (inner && term.coefficient == 1 && inner->kind == Atom::Kind::Quotient && inner->operands[1].number()) {
            const Dim others = dividend - Polynomial::sum({term});
            return floorDiv(inner->operands[0] + others * inner->operands[1], inner->operands[1] * divisor);
        }
    }
    return makeAtom(Atom::Kind::Quotient, {dividend, divisor});
}

Dim divideByNumber(const Dim& a, int64_t divisor) {
    if (const Interval range = a.range(); range.low != Interval::kNoLow && range.high != Interval::kNoHigh &&
                                          floorQuotient(range.low, divisor) == floorQuotient(range.high, divisor))
        return floorQuotient(range.low, divisor);

    std::vector<Term> whole;
    std::vector<Term> rest;
    int64_t constant = 0;
    for (const Term& term : Polynomial::view(a)) {
        if (term.atoms.empty()) {
            whole.push_back({floorQuotient(term.coefficient, divisor), {}});
            constant = term.coefficient % divisor + (term.coefficient % divisor < 0 ? divisor : 0);
        } else if (term.coefficient % divisor == 0) {
            whole.push_back({term.coefficient / divisor, term.atoms});
        } else {
            rest.push_back(term);
        }
    }
    return Polynomial::sum(std::move(whole)) + divideRest(std::move(rest), constant, divisor);
}

Dim extreme(Atom::Kind kind, const Dim& a, const Dim& b) {
    if (!a.isKnown() || !b.isKnown())
        return {};
    const auto beats = [kind](const Dim& x, const Dim& y) {
        return (kind == Atom::Kind::Min ? lessOrEqual(x, y) : lessOrEqual(y, x)) == Truth::Yes;
    };
    if (beats(a, b))
        return a;
    if (beats(b, a))
        return b;

    std::vector<Dim> operands;
    for (const Dim* side : {&a, &b}) {
        const Atom* nested = asAtom(*side);
        for (const Dim& candidate : nested && nested->kind == kind ? std::span(nested->operands) : std::span(side, 1)) {
            if (std::ranges::any_of(operands, [&](const Dim& kept) { return beats(kept, candidate); }))
                continue;
            std::erase_if(operands, [&](const Dim& kept) { return beats(candidate, kept); });
            operands.push_back(candidate);
        }
    }
    if (operands.size() == 1)
        return operands.front();
    std::ranges::sort(operands, {}, [](const Dim& dim) { return std::pair(dim.number().has_value(), dim.text()); });
    return makeAtom(kind, std::move(operands));
}

} // namespace

Dim floorDiv(const Dim& a, const Dim& b) {
    if (!a.isKnown() || !b.isKnown() || b == 0)
        return {};
    if (!b.number())
        return divideByFormula(a, b);
    if (*b.number() < 0)
        return floorDiv(-a, -b);
    if (a.number())
        return floorQuotient(*a.number(), *b.number());
    return b == 1 ? a : divideByNumber(a, *b.number());
}

Dim ceilDiv(const Dim& a, const Dim& b) {
    if (b.number() || !b.isKnown() || b.range().low < 1 || (a.isKnown() && divideExactly(a, b)))
        return -floorDiv(-a, b);
    return floorDiv(a + b - 1, b);
}

// By a number, a remainder is spelled through the quotient, so that padding to a multiple cancels:
// (h + (7 - h % 7) % 7) // 7 comes out as (h + 6) // 7.
Dim floorMod(const Dim& a, const Dim& b) {
    const Dim quotient = floorDiv(a, b);
    const Atom* unsimplified = asAtom(quotient);
    if (!b.number() && unsimplified && unsimplified->kind == Atom::Kind::Quotient)
        return makeAtom(Atom::Kind::Remainder, {a, b});
    return a - b * quotient;
}

Dim minOf(const Dim& a, const Dim& b) {
    return extreme(Atom::Kind::Min, a, b);
}

Dim maxOf(const Dim& a, const Dim& b) {
    return extreme(Atom::Kind::Max, a, b);
}

} // namespace tensorloom
