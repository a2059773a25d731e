#pragma once

// How a batch is cut into slices, and how their results come together again.

#include "engine/graph/ipu_settings.h"
#include "engine/shapes/inference.h"

namespace tensorloom::ipu {

// Over all replicas.
inline int64_t sliceCount(const IpuSettings& settings) {
    return int64_t{settings.replicas} * settings.microBatches * settings.batchSerialisation;
}

// Knows the examples' axis in each tensor of a model, and whether what it gives for `wanted` allows cutting the batch.
class BatchAxes {
public:
    BatchAxes(const Snapshot& model, std::span<const TensorId> wanted);
    // For its outputs or, in training, for the step that it is trained by.
    static BatchAxes ofWhole(const Snapshot& model, bool isTraining);

    // The batch's symbol, and then those that the graph makes equal to it. Empty where the batch is fixed.
    const std::vector<std::string>& symbols() const { return m_symbols; }
    std::optional<int> of(TensorId tensor) const;

    // See ExampleFlow. The warnings are on ops of the model that was given.
    const std::vector<Diagnostic>& mixing() const { return m_mixing; }
    bool isProvedSeparable() const { return m_isProvedSeparable; }
    // For a tensor without the examples' axis: whether it is their sum, and not their mean. A gradient is what its loss
    // is.
    bool isSum(TensorId tensor) const { return m_sums.contains(tensor); }
    bool isLossASum() const { return m_isLossASum; }

private:
    Shapes m_shapes;
    std::vector<std::string> m_symbols;
    std::vector<Diagnostic> m_mixing;
    std::set<TensorId> m_sums;
    bool m_isProvedSeparable = false;
    bool m_isLossASum = false;
};

Array sliceOf(const Array& whole, int axis, int64_t first, int64_t count);
// Throws Error unless the parts differ along `axis` alone.
Array joinedAlong(std::span<const Array> parts, int axis);
// `sum + factor * term` in float32, or in float64 for that type and for integers. An undefined `sum` counts as zero.
Array withAdded(const Array& sum, const Array& term, double factor);

} // namespace tensorloom::ipu
