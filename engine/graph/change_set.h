#pragma once

#include "engine/graph/model.h"

#include <set>

namespace tensorloom {

// What was added, removed or altered between two snapshots, each list ascending. It serves for an edit, an undo, or
// any number of them, and takes time in proportion to what changed.
struct ChangeSet {
    std::vector<OpId> ops;
    std::vector<TensorId> tensors;
    std::vector<GraphId> graphs;
};

ChangeSet changesBetween(const Model& before, const Model& after);
// Whether a function or an opset has changed, which may give any op another meaning.
bool changesDefinitions(const Model& before, const Model& after, const ChangeSet& changes);
// The ops of the main graph, in either snapshot, that have changed or have a body that has. Ascending.
std::vector<OpId> changedMainOps(const Model& before, const Model& after, const ChangeSet& changes);

// Ops of the main graph, which must be sorted, that are handed out in its order.
class Worklist {
public:
    explicit Worklist(const Model& model);

    // An op within a body stands for the op around it. One that is gone, or in a function, is ignored.
    void add(OpId op);
    void addReadersOf(TensorId tensor);
    // Nothing once there is none left.
    OpId take();
    int placeOf(OpId op) const { return m_places[op.index]; }

protected:
    const Model* m_model;

private:
    std::vector<int> m_places; // by op index
    std::set<int> m_pending;
};

// `ops`, all of one graph, with each moved up only as far as a reader needs it. Nothing where there is a cycle.
// With `since`, they were in order before those changes, and only the ops that these touch are looked at.
std::optional<std::vector<OpId>> withProducersFirst(const Model& model, std::span<const OpId> ops,
                                                    const ChangeSet* since = nullptr);

} // namespace tensorloom
