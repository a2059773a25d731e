#pragma once

#include "engine/base/diagnostic.h"
#include "engine/graph/op_copier.h"

#include <map>
#include <unordered_map>

namespace tensorloom {

// Copies one model's main graph into another, any number of times. Weights are shared, and names that are taken
// get a number. Failures throw Error.
class GraphCopier {
public:
    // Brings the source to the target's opset, and adds its domains and functions to the target.
    GraphCopier(ModelEdit& edit, Snapshot source);

    const Model& source() const { return *m_source; }

    // `tensors` maps the source's tensors to the target's. Those not yet in it are made, and added to it.
    // Declares no inputs or outputs. Returns the new ops.
    std::vector<OpId> copyMainGraph(GraphId into, TensorMap& tensors, OpId beside = {});

private:
    void adoptOpsets();
    void copyFunctions();
    OpCopier copier();

    ModelEdit& m_edit;
    Snapshot m_source;
    std::map<const Function*, std::string> m_functionNames;
};

struct MergeOptions {
    enum class EqualNames {
        Join,   // an input of either model is fed by the other's tensor of that name
        Rename, // the two models stay apart
    };

    EqualNames equalNames = EqualNames::Join;
    std::map<std::string, std::string> feeds; // besides: an input of the other model, and the tensor that feeds it
};

struct Merged {
    Snapshot model;
    std::vector<OpId> added;
};

// Both models in one. An output that now feeds the other model stops being an output. Refuses a join of unequal
// element types, and joins that close a cycle.
Result<Merged> merge(const Snapshot& base, const Snapshot& other, const MergeOptions& options = {});

} // namespace tensorloom
