#pragma once

// How a batch is cut into slices, and how their results come together again.

#include "engine/graph/ipu_settings.h"
#include "engine/ops/op_view.h"
#include "engine/shapes/inference.h"

namespace tensorloom::ipu {

// Over all replicas.
inline int64_t sliceCount(const IpuSettings& settings) {
    return int64_t{settings.replicas} * settings.microBatches * settings.batchSerialisation;
}

// The inputs' symbol that has "batch" in its name, or else the first input's first axis. Empty where that is fixed.
std::string batchSymbolOf(const Model& model);

// Knows the examples' axis in each tensor of a model.
class BatchAxes {
public:
    explicit BatchAxes(Snapshot model);

    // The batch's symbol, and then those that the graph makes equal to it. Empty where the batch is fixed.
    const std::vector<std::string>& symbols() const { return m_symbols; }
    std::optional<int> of(TensorId tensor) const;

    // For a tensor without that axis: whether it is a sum over the examples, and not their mean. A gradient is what its
    // loss is. Throws Error where it is neither, since the slices' results then do not give the whole batch's.
    bool isSum(TensorId tensor) const;
    bool isLossASum() const;

    // Warnings on the forward ops that let one example change another's values, which cutting the batch would alter.
    std::vector<Diagnostic> mixingOps(std::span<const OpId> order) const;

private:
    bool mixesAlongItsAxis(const ResolvedOp& resolved) const;

    Snapshot m_model;
    Shapes m_shapes;
    std::vector<std::string> m_symbols;
};

Array sliceOf(const Array& whole, int axis, int64_t first, int64_t count);
// Throws Error unless the parts differ along `axis` alone.
Array joinedAlong(std::span<const Array> parts, int axis);
// `sum + factor * term` in float32, or in float64 for that type and for integers. An undefined `sum` counts as zero.
Array withAdded(const Array& sum, const Array& term, double factor);

} // namespace tensorloom::ipu
