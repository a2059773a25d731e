#pragma once

#include "engine/graph/model.h"
#include "engine/ops/facts.h"

#include <map>
#include <stop_token>
#include <vector>

namespace tensorloom {

struct SymbolInfo {
    std::string name;
    Interval range;
    TensorId tensor; // where it first appears
    int axis = 0;
    OpId op;   // where the size depends on the data that this op sees; nothing for the inputs' symbols
    Dim bound; // then the most that it can be, if known

    bool operator==(const SymbolInfo&) const = default;
};

// `left` must equal `right` for `op` to run.
struct Equality {
    Dim left;
    Dim right;
    OpId op;
    bool unlessOne = false; // `op` broadcasts them, so either may be 1 instead
};

struct InferenceTrace;

// What inference finds in one snapshot. Inside a function, the facts are those of one call site.
struct Shapes {
    SharedVector<Facts> facts;      // by tensor index
    SharedVector<Dim> multiplyAdds; // by op index; a call or an op with a body counts what is inside
    std::vector<Diagnostic> problems;
    std::vector<SymbolInfo> symbols;
    std::vector<Equality> equalities;
    std::shared_ptr<const InferenceTrace> trace; // what a later inference needs to go on from this one

    // Unknown for a tensor that this snapshot does not have.
    const Facts& operator[](TensorId tensor) const;
    const ValueType& type(TensorId tensor) const { return (*this)[tensor].type; }
    const Diagnostic* firstError() const;
};

// Shapes with the snapshot that they are of. Both are null where none are known.
struct Inferred {
    Snapshot model;
    std::shared_ptr<const Shapes> shapes;
};

struct ShapeOptions {
    Bindings bindings;               // symbols to replace by numbers
    std::map<TensorId, Facts> given; // overrides what the graph says about these tensors
    std::vector<OpId> callPath;      // calls, outermost first, whose inner facts are wanted
    bool coversAllCalls = false;     // inside a function, only what holds for every call is a fact
    std::stop_token stop;            // the result is incomplete once this is requested
    Inferred earlier;                // of any snapshot of the document; the result is the same without
};

// Finds every tensor's type and every problem of the model. A broken op is reported and its results are left
// unknown; what follows it is not blamed, and the rest of the graph is still analysed. Linear in the ops or, from
// earlier shapes, in the ops that the changes since then reach.
Shapes inferShapes(const Model& model, const ShapeOptions& options = {});
Inferred inferredOf(const Snapshot& model, const ShapeOptions& options = {});

// The ops of the main graph, in either snapshot, that have changed, or whose work or whose tensors' facts have.
// Ascending.
std::vector<OpId> opsReached(const Inferred& before, const Inferred& after);

} // namespace tensorloom
