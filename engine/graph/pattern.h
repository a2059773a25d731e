#pragma once

#include "engine/base/diagnostic.h"
#include "engine/graph/model.h"

#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <stop_token>

namespace tensorloom {

// Predicates on ops, joined by the tensors that must flow between them, or by ordering rules.
struct Pattern {
    using Predicate = std::function<bool(const Model&, OpId)>;

    struct Link {
        int from = 0; // in `ops`
        int to = 0;
        std::optional<int> result; // any, where none is given
        std::optional<int> operand;
        bool isOrderRule = false; // in place of a tensor
    };

    // An operand that is a named tensor, a constant number, or both.
    struct Operand {
        int op = 0;
        int index = 0;
        std::string name; // those of one name are one tensor
        bool isNumber = false;
        std::optional<double> value;
        bool mayBeAbsent = false;
    };

    std::vector<Predicate> ops;
    std::vector<Link> links;
    std::vector<Operand> operands;
    std::set<int> calls; // the ops whose operands are listed; a commutative one may have its two either way round
    std::map<std::string, int, std::less<>> names;
};

// How a pattern sees a model.
struct Lens {
    const Model& model;
    std::function<bool(OpId)> shows;                         // by default, every op
    std::function<std::optional<double>(TensorId)> numberIn; // by default, onlyNumberIn() a literal
    std::function<TensorId(TensorId)> behind;                // what an operand stands for; by default, itself
};

// What a small constant is filled with.
std::optional<double> onlyNumberIn(const StoredArray& data);

// What the names of a pattern stand for in one match.
class Found {
public:
    using Test = std::function<bool(const Found&)>;

    // A named operand, or the first result of a named op.
    TensorId operator[](std::string_view name) const { return m_named.at(name).first; }
    double number(std::string_view name) const { return m_named.at(name).second; }
    void note(std::string_view name, TensorId tensor, double number) { m_named[name] = {tensor, number}; }

private:
    std::map<std::string_view, std::pair<TensorId, double>> m_named;
};

// The first match, of ONNX's own ops, that passes the test and whose first op is `op`, or makes `result`.
std::optional<Found> match(const Lens& lens, const Pattern& pattern, OpId op, const Found::Test& accepts = {});
std::optional<Found> match(const Lens& lens, const Pattern& pattern, TensorId result, const Found::Test& accepts = {});

// A different op for each of the pattern's.
using Match = std::vector<OpId>;

// Every match in the graph, overlapping ones too, by the place in the file of the pattern's first op. Fails for a
// pattern whose ops are not all linked, and for one that can be tried in too many ways.
Result<std::vector<Match>> findMatches(const Model& model, GraphId graph, const Pattern& pattern,
                                       const std::stop_token& stop = {});

// Reads chains of op types, with `;` between chains:
//
//     Conv > Relu|Clip > *          alternatives, and any op
//     Split 1>0 Add                 from result 1 to operand 0
//     x=* > Sigmoid > m=Mul; x > m  names, to mention an op again
//     Conv ~ Relu                   an ordering rule puts the one before the other
//     Where(IsNaN(x), 0, x)         an op with all its operands: ops, tensors by name, and numbers
//     Slice(x, #start, _, 1?, ...)  any number, anything or nothing, this or nothing, and any more
Result<Pattern> parsePattern(std::string_view source);

template <size_t Size>
struct PatternText {
    constexpr PatternText(const char (&source)[Size]) { std::ranges::copy(source, letters); }
    char letters[Size]{};
};

// Parsed once.
template <PatternText Text>
const Pattern& operator""_pattern() {
    static const Pattern kParsed = orFail(parsePattern(Text.letters));
    return kParsed;
}

} // namespace tensorloom
