#pragma once

#include "engine/graph/model_edit.h"

#include <functional>

namespace tensorloom {

using TensorMap = std::unordered_map<TensorId, TensorId>;

// Copies ops, with their bodies, from any model into an edit; `source` may be the edit's own model.
// A TensorMap leads from the source's tensors to the target's. Those that it lacks are made, under names that are
// free, and added to it. Weights are shared.
class OpCopier {
public:
    // `adjust` sees each op of the source before its ports are mapped, and gives it its name.
    OpCopier(ModelEdit& edit, const Model& source, std::function<void(Op&, OpId)> adjust = {});

    TensorId copyTensor(TensorId tensor, GraphId into, TensorMap& tensors);
    OpId copyOp(OpId op, GraphId into, TensorMap& tensors, OpId beside = {});
    // Declares no inputs or outputs. Returns the new ops.
    std::vector<OpId> copyContents(GraphId from, GraphId into, TensorMap& tensors, OpId beside = {});
    GraphId copyWhole(GraphId graph, TensorMap& tensors);

    // Each op that it has made, with the source's.
    const std::vector<std::pair<OpId, OpId>>& copies() const { return m_copies; }

private:
    ModelEdit& m_edit;
    const Model& m_source;
    std::function<void(Op&, OpId)> m_adjust;
    std::vector<std::pair<OpId, OpId>> m_copies;
};

} // namespace tensorloom
