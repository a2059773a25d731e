#pragma once

// What one inference leaves for the next, and which ops that one has to visit.
//
// An op's facts depend on its operands' facts and on what the ops before it have implied about the symbols. So the
// next inference visits the changed ops, goes forwards until facts stop changing, and replays the few ops that left a
// mark: a problem, a new symbol, an equality, or the facts that a function shows. If the symbols then go through the
// same states as before, every other op would have come out the same. If not, it starts from scratch.

#include "engine/graph/change_set.h"
#include "engine/shapes/inference.h"

namespace tensorloom {

struct InferenceTrace {
    Bindings bindings;
    std::vector<SymbolInfo> inputSymbols;
    SharedVector<Facts> facts; // these two as the walk left them
    SharedVector<Dim> multiplyAdds;
    std::vector<std::pair<OpId, uint64_t>> states; // of the symbols, after each op that changed them
    std::map<GraphId, OpId> lastCallers;           // the op of the main graph that last entered each function
    std::vector<OpId> replayed;                    // beside those two: the ops to visit whatever has changed
    std::string checkedBatch;
    int64_t trialVisits = 0;
    bool hasUnknownOps = false;
    bool hasFaultyStructure = false;
};

// The ops that are yet to be visited.
class Revisits : public Worklist {
public:
    // Nothing where the changes may reach any op.
    static std::optional<Revisits> after(const Model& model, const ShapeOptions& options,
                                         std::span<const SymbolInfo> inputSymbols);

    const ChangeSet& changes() const { return m_changes; }
    // Whether the trace that the visits left bears out that no other op needed one.
    bool wereEnough(const InferenceTrace& earlier, const InferenceTrace& now) const;

private:
    Revisits(const Model& model, ChangeSet changes) : Worklist(model), m_changes(std::move(changes)) {}
    void addOpsThatPassedAMark(const Model& before, const InferenceTrace& earlier);

    ChangeSet m_changes;
};

} // namespace tensorloom
