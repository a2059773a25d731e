#pragma once

#include "engine/compute/packed_product.h"
#include "engine/targets/cpu/fast/node_graph.h"
#include "engine/targets/cpu/fast/routine.h"

namespace tensorloom::cpu {

// Turns nodes into the steps of a routine, and keeps track of where each fixed tensor lies.
class Builder {
public:
    Builder(const NodeGraph& graph, Routine& routine, Precision precision);

    const NodeGraph& graph() const { return m_graph; }
    Routine& routine() { return m_routine; }
    Precision precision() const { return m_precision; }

    // These three give an empty view for an id that names nothing. The last two add a copy where it lies otherwise.
    View view(TensorId tensor);
    View denseIn(const Shape& order, TensorId tensor);
    View rowMajor(TensorId tensor);
    View denseIn(const Shape& order, const View& view);

    void place(TensorId tensor, View view) { m_views[tensor.index] = std::move(view); }
    View result(TensorId tensor, const Shape& order);
    View result(TensorId tensor) { return result(tensor, rowMajorOrder(m_graph.rank(tensor))); }
    View temporary(ElementType element, const Shape& shape, const Shape& order);
    View scratch(int64_t floats) { return temporary(ElementType::Float32, {floats}, {0}); }
    View constant(const Array& array);
    // Of a constant. Valid until the node is lowered.
    const float* constantFloats(const View& view);
    bool isConstant(const View& view) const {
        return m_routine.buffers[view.buffer].kind == Routine::Buffer::Kind::Constant;
    }
    // Memory that is aligned to 64 bytes, and kept as long as the routine.
    // Calls `pack` to fill it, unless a step has had the same constant packed in the same `form`.
    float* packedOnce(const View& weights, const std::string& form, int64_t floats,
                      const std::function<void(const float* from, float* packed)>& pack);

    // `views` must name every buffer that the kernel touches. Bytes are counted from them, plus `packedFloats`.
    void add(std::string kernelName, std::vector<View> views, Kernel kernel, int64_t packedFloats = 0);
    void addCopies(std::string kernelName, const std::vector<std::pair<View, View>>& sourcesAndTargets);

    // Adds the node's steps.
    void lower(const Node& node);
    void finish();

private:
    float* memoryForWeights(int64_t floats);
    void keepOutput(TensorId tensor);
    void loadConstantsOf(const Routine::Step& step);
    void dropWhatWasOnlyPacked(size_t firstBuffer, size_t firstStep);

    const NodeGraph& m_graph;
    Routine& m_routine;
    Precision m_precision;
    std::vector<View> m_views;                           // by tensor index
    std::map<std::pair<TensorId, Shape>, View> m_copies; // by order
    std::vector<int> m_ranks;                            // in the plan, by op index
    std::map<int, Array> m_borrowed;                     // the weights that the node being lowered has read, by buffer
    std::map<std::pair<View, std::string>, float*> m_packed;
    std::span<float> m_unusedWeightMemory;
    int64_t m_weightFloats = 0;
};

} // namespace tensorloom::cpu
