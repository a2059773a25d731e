#pragma once

#include "engine/autodiff/gradients.h"
#include "engine/graph/run_record.h"
#include "engine/runtime/session.h"

namespace tensorloom {

// A model's layers as a run records them, with what a batch shows of their gradients and their ReLU units.
class LayerHealth {
public:
    explicit LayerHealth(const Snapshot& model);

    const std::vector<RunRecord::Layer>& layers() const { return m_layers; }

    // What to ask of a run of the backward pass, and what to make of its result. The second throws Error.
    std::vector<TensorId> wanted(const Gradients& gradients) const;
    void measure(const Gradients& gradients, const RunResult& result);

private:
    std::vector<RunRecord::Layer> m_layers;
    std::map<size_t, std::set<TensorId>> m_parameters; // these two go by layer
    std::map<size_t, TensorId> m_rectified;
};

} // namespace tensorloom
