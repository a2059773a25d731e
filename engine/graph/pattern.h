#pragma once

#include "engine/base/diagnostic.h"
#include "engine/graph/model.h"

#include <functional>
#include <optional>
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

    std::vector<Predicate> ops;
    std::vector<Link> links;
};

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
Result<Pattern> parsePattern(std::string_view source);

} // namespace tensorloom
