#pragma once

#include "engine/graph/model.h"

#include <span>
#include <stop_token>
#include <string>
#include <vector>

namespace tensorloom {

struct Inferred;
struct Shapes;

// A block of ops that occurs more than once. The k-th ops of all its instances correspond.
struct Repeat {
    std::string name;        // "BertLayer", or "Conv Relu Add" where the exporter left no names
    int size = 0;            // ops in one instance
    std::vector<int> starts; // of each instance in Repeats::order, ascending
    int saving = 0;          // ops no longer stored if it were a function; 0 for a mere part of a larger repeat

    int count() const { return static_cast<int>(starts.size()); }
};

// Every instance is a run of `order`, so it can be replaced by one call without making a cycle. Two instances are
// apart, or one lies within the other. Constants count as weights: they are operands of a block, not part of it.
struct Repeats {
    GraphId graph;
    std::vector<OpId> order;    // canonical: producers first, whatever the names and the order in the file
    std::vector<Repeat> blocks; // largest first, so outer before inner

    std::vector<std::vector<OpId>> instances(const Repeat& block) const;
    std::span<const OpId> instance(const Repeat& block, int number) const {
        return std::span(order).subspan(block.starts[number], block.size);
    }
};

struct RepeatOptions {
    int fewestOps = 3;
    int leastSaving = 1;
    const Shapes* shapes = nullptr; // where given, element types must agree too
    std::stop_token stop;           // the result is incomplete once this is requested
};

// Finds blocks with the same op types, attributes and wiring. Close to linear in the ops.
Repeats findRepeats(const Model& model, GraphId graph, const RepeatOptions& options = {});

// Whether findRepeats() gives the same for both. How often a block occurs is a fact of the whole graph, so this holds
// only where the changes leave every op's type, name, attributes, wiring and element types alone.
bool haveSameRepeats(const Inferred& before, const Inferred& after);

} // namespace tensorloom
