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
    // These two are row-major, and of the type that the model has. For float16 they add the conversion.
    View stored(TensorId tensor);
    View storedResult(TensorId tensor);
    // Where a tensor on a grid is made as its levels. view() then adds the conversion.
    View levels(TensorId tensor) const { return m_levels.contains(tensor) ? m_levels.at(tensor) : View{}; }
    View levelsResult(TensorId tensor, const Shape& order);
    // What `make` gives for the tensor in that form, which it is asked for once.
    std::vector<View> derivedOnce(TensorId tensor, const std::string& form,
                                  const std::function<std::vector<View>()>& make);

    void place(TensorId tensor, View view) { m_views[tensor.index] = std::move(view); }
    View result(TensorId tensor, const Shape& order);
    View result(TensorId tensor) { return result(tensor, rowMajorOrder(m_graph.rank(tensor))); }
    View temporary(ElementType element, const Shape& shape, const Shape& order);
    View scratch(int64_t floats) { return temporary(ElementType::Float32, {floats}, {0}); }
    View constant(const Array& array);
    // Of a constant. Valid until the node is lowered.
    const std::byte* constantBytes(const View& view);
    const float* constantFloats(const View& view) { return reinterpret_cast<const float*>(constantBytes(view)); }
    bool holdsHalves(const View& view) const { return m_graph.isHalf(m_routine.buffers[view.buffer].tensor); }
    bool isConstant(const View& view) const {
        return m_routine.buffers[view.buffer].kind == Routine::Buffer::Kind::Constant;
    }
    // Memory that is aligned to 64 bytes, and kept as long as the routine.
    // Calls `pack` to fill it, unless any routine has these constants packed in the same `form`.
    float* packedOnce(const std::vector<View>& constants, std::string form, int64_t floats,
                      const std::function<void(float* packed)>& pack);

    // `views` must name every buffer that the kernel touches. Bytes are counted from them, plus `packedFloats`.
    void add(std::string kernelName, std::vector<View> views, Kernel kernel, int64_t packedFloats = 0);
    // Calls `convert(at, first, count)` on runs of `count` elements, on all threads.
    void addConversion(std::string kernelName, std::vector<View> views, int64_t count,
                       std::function<void(const Arguments&, int64_t, int64_t)> convert);
    // Checks a dense result that is float16 in the model.
    void guardHalves(const Node& node, const View& result);
    void addCopies(std::string kernelName, const std::vector<std::pair<View, View>>& sourcesAndTargets);

    // Adds the node's steps.
    void lower(const Node& node);
    void finish();

private:
    std::shared_ptr<float> memoryForWeights(int64_t floats);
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
    std::map<TensorId, View> m_halves;                   // as they are stored
    std::map<TensorId, View> m_levels;
    std::map<std::pair<TensorId, std::string>, std::vector<View>> m_derived;
    std::shared_ptr<Array> m_chunk;
    std::span<float> m_unusedWeightMemory;
};

} // namespace tensorloom::cpu
