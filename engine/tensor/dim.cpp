// The normal form, with sums, products and substitution.

#include "engine/tensor/polynomial.h"

#include <algorithm>

namespace tensorloom {
namespace {

// Past these, a formula helps nobody and costs time on every wire.
constexpr size_t kMostTerms = 32;
constexpr size_t kMostFactors = 16;
constexpr size_t kLongestAtom = 400;

void collectSymbols(const Dim& dim, std::set<std::string>& names) {
    for (const Term& term : Polynomial::view(dim)) {
        for (const auto& atom : term.atoms) {
            if (atom->kind == Atom::Kind::Symbol)
                names.insert(atom->text);
            for (const Dim& operand : atom->operands)
                collectSymbols(operand, names);
        }
    }
}

Dim apply(Atom::Kind kind, const Dim& a, const Dim& b) {
    switch (kind) {
    case Atom::Kind::Quotient: return floorDiv(a, b);
    case Atom::Kind::Remainder: return floorMod(a, b);
    case Atom::Kind::Min: return minOf(a, b);
    default: return maxOf(a, b);
    }
}

} // namespace

int compareAtoms(const Term& a, const Term& b) {
    if (a.atoms.size() != b.atoms.size())
        return a.atoms.size() > b.atoms.size() ? -1 : 1;
    for (size_t i = 0; i < a.atoms.size(); ++i)
        if (const int order = a.atoms[i] == b.atoms[i] ? 0 : a.atoms[i]->text.compare(b.atoms[i]->text))
            return order;
    return 0;
}

const Atom* asAtom(const Dim& dim) {
    const std::span<const Term> terms = Polynomial::view(dim);
    return terms.size() == 1 && terms[0].coefficient == 1 ? terms[0].onlyAtom() : nullptr;
}

std::vector<Term> Polynomial::termsOf(const Dim& dim) {
    if (dim.m_formula)
        return dim.m_formula->terms;
    return dim.m_number == 0 ? std::vector<Term>{} : std::vector{Term{dim.m_number, {}}};
}

std::span<const Term> Polynomial::view(const Dim& dim) {
    return dim.m_formula ? std::span(dim.m_formula->terms) : std::span<const Term>{};
}

Dim Polynomial::sum(std::vector<Term> terms) {
    std::ranges::sort(terms, [](const Term& a, const Term& b) { return compareAtoms(a, b) < 0; });
    size_t kept = 0;
    for (size_t i = 0; i < terms.size(); ++i) {
        if (kept > 0 && compareAtoms(terms[kept - 1], terms[i]) == 0) {
            if (__builtin_add_overflow(terms[kept - 1].coefficient, terms[i].coefficient, &terms[kept - 1].coefficient))
                return {};
        } else {
            std::swap(terms[kept++], terms[i]);
        }
    }
    terms.resize(kept);
    std::erase_if(terms, [](const Term& term) { return term.coefficient == 0; });
    if (terms.empty())
        return 0;
    if (terms.front().atoms.empty())
        return terms.front().coefficient;
    // The lowest int64 cannot be negated, which printing and division do.
    if (terms.size() > kMostTerms || terms.front().atoms.size() > kMostFactors ||
        std::ranges::contains(terms, INT64_MIN, &Term::coefficient))
        return {};
    Dim dim;
    dim.m_formula = std::make_shared<const Polynomial>(std::move(terms));
    return dim;
}

Dim Polynomial::of(Atom atom) {
    if (atom.kind != Atom::Kind::Symbol && atom.text.size() > kLongestAtom)
        return {};
    return sum({Term{1, {std::make_shared<const Atom>(std::move(atom))}}});
}

Dim Dim::symbol(std::string name, Interval range) {
    return Polynomial::of({Atom::Kind::Symbol, std::move(name), range, {}});
}

std::optional<std::string> Dim::symbolName() const {
    const Atom* atom = asAtom(*this);
    return atom && atom->kind == Atom::Kind::Symbol ? std::optional(atom->text) : std::nullopt;
}

std::set<std::string> Dim::symbols() const {
    std::set<std::string> names;
    collectSymbols(*this, names);
    return names;
}

Dim Dim::substitute(const std::function<std::optional<Dim>(const std::string&)>& replacement) const {
    if (!m_formula)
        return *this;
    Dim total = 0;
    for (const Term& term : m_formula->terms) {
        Dim product = term.coefficient;
        for (const auto& atom : term.atoms) {
            std::optional<Dim> value = atom->kind == Atom::Kind::Symbol ? replacement(atom->text) : std::nullopt;
            for (const Dim& operand : atom->operands)
                value = value ? apply(atom->kind, *value, operand.substitute(replacement))
                              : operand.substitute(replacement);
            product = product * (value ? *value : Polynomial::sum({Term{1, {atom}}}));
        }
        total = total + product;
    }
    return total;
}

Dim Dim::substitute(const Bindings& bindings) const {
    return substitute([&](const std::string& name) {
        const auto found = bindings.find(name);
        return found == bindings.end() ? std::nullopt : std::optional<Dim>(found->second);
    });
}

bool Dim::operator==(const Dim& other) const {
    if (!m_formula || !other.m_formula || m_formula == other.m_formula)
        return m_formula == other.m_formula && number() == other.number();
    return std::ranges::equal(m_formula->terms, other.m_formula->terms, [](const Term& a, const Term& b) {
        return a.coefficient == b.coefficient && compareAtoms(a, b) == 0;
    });
}

Dim operator+(const Dim& a, const Dim& b) {
    if (!a.isKnown() || !b.isKnown())
        return {};
    if (int64_t total = 0; a.number() && b.number())
        return __builtin_add_overflow(*a.number(), *b.number(), &total) ? Dim{} : Dim(total);
    if (a == 0 || b == 0)
        return a == 0 ? b : a;
    std::vector<Term> terms = Polynomial::termsOf(a);
    for (Term& term : Polynomial::termsOf(b))
        terms.push_back(std::move(term));
    return Polynomial::sum(std::move(terms));
}

Dim operator-(const Dim& a) {
    return a * -1;
}

Dim operator-(const Dim& a, const Dim& b) {
    return a + -b;
}

Dim operator*(const Dim& a, const Dim& b) {
    if (a == 0 || b == 0)
        return 0;
    if (!a.isKnown() || !b.isKnown())
        return {};
    if (int64_t product = 0; a.number() && b.number())
        return __builtin_mul_overflow(*a.number(), *b.number(), &product) ? Dim{} : Dim(product);
    if (a == 1 || b == 1)
        return a == 1 ? b : a;
    if (a.number())
        return b * a;

    const Term number{b.number().value_or(0), {}};
    std::vector<Term> terms;
    for (const Term& left : Polynomial::view(a)) {
        for (const Term& right : b.number() ? std::span(&number, 1) : Polynomial::view(b)) {
            Term& term = terms.emplace_back();
            if (__builtin_mul_overflow(left.coefficient, right.coefficient, &term.coefficient))
                return {};
            term.atoms.reserve(left.atoms.size() + right.atoms.size());
            std::ranges::merge(left.atoms, right.atoms, std::back_inserter(term.atoms),
                               [](const auto& x, const auto& y) { return x->text < y->text; });
        }
    }
    return Polynomial::sum(std::move(terms));
}

} // namespace tensorloom
