#pragma once

// The normal form behind Dim, for the dim*.cpp files alone.
//
// A formula is a sum of terms, each an integer times a product of atoms:
//
//     2 * batch * ((height + 1) // 2)  +  min(past, 512)  -  1
//         ^atom    ^atom                  ^atom
//
// Terms are sorted by degree, highest first, and then by their atoms' text; like terms are collected.

#include "engine/tensor/dim.h"

#include <span>
#include <vector>

namespace tensorloom {

struct Atom {
    enum class Kind { Symbol, Quotient, Remainder, Min, Max };

    Kind kind;
    std::string text; // identifies the atom
    Interval range;
    std::vector<Dim> operands;
};

struct Term {
    int64_t coefficient = 0;
    std::vector<std::shared_ptr<const Atom>> atoms; // sorted; a power repeats its atom

    const Atom* onlyAtom() const { return atoms.size() == 1 ? atoms.front().get() : nullptr; }
};

struct Polynomial {
    std::vector<Term> terms;

    // `dim` must be known. Zero has no terms.
    static std::vector<Term> termsOf(const Dim& dim);
    // The terms of a formula, without a copy; none for a number.
    static std::span<const Term> view(const Dim& dim);
    static Dim sum(std::vector<Term> terms);
    static Dim of(Atom atom);
};

// Negative where `a`'s product of atoms comes first in a sum.
int compareAtoms(const Term& a, const Term& b);

// The atom that `dim` consists of, if it is nothing more.
const Atom* asAtom(const Dim& dim);

std::string atomText(Atom::Kind kind, std::span<const Dim> operands);
Interval atomRange(Atom::Kind kind, std::span<const Dim> operands);

// Rounds down. The divisor is neither 0 nor, with the lowest dividend, -1.
constexpr int64_t floorQuotient(int64_t dividend, int64_t divisor) {
    return dividend / divisor - (dividend % divisor != 0 && (dividend < 0) != (divisor < 0) ? 1 : 0);
}

} // namespace tensorloom
