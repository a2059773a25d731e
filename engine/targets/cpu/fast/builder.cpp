#include "engine/targets/cpu/fast/builder.h"

#include "engine/base/platform.h"
#include "engine/compute/strided_walk.h"
#include "engine/graph/queries.h"
#include "engine/onnx/weight_files.h"
#include "engine/targets/cpu/fast/lowering.h"

namespace tensorloom::cpu {
namespace {

using BufferKind = Routine::Buffer::Kind;

// Weights are packed into chunks that grow up to this size, so that large pages can hold them.
constexpr int64_t kMostChunkFloats = 16 << 20;
constexpr int64_t kCacheLineFloats = 16;

} // namespace

Builder::Builder(const NodeGraph& graph, Routine& routine, Precision precision)
    : m_graph(graph), m_routine(routine), m_precision(precision), m_views(graph.program().model->tensors.capacity()),
      m_ranks(graph.program().model->ops.capacity()) {
    for (const auto [rank, op] : std::views::enumerate(graph.program().plan.order))
        m_ranks[op.index] = static_cast<int>(rank);
}

View Builder::view(TensorId tensor) {
    if (!tensor)
        return {};
    View& view = m_views[tensor.index];
    if (!view) {
        assert(m_graph.isConstant(tensor) || m_graph.isGiven(tensor));
        result(tensor);
        m_routine.buffers.back().kind = m_graph.isGiven(tensor) ? BufferKind::Given : BufferKind::Constant;
        m_routine.buffers.back().tensor = tensor;
    }
    return view;
}

View Builder::denseIn(const Shape& order, const View& view) {
    View dense = view.isDenseIn(order) ? view : temporary(view.element, view.shape, order);
    if (dense.buffer != view.buffer)
        addCopies("Copy", {{view, dense}});
    dense.strides = stridesIn(order, view.shape);
    return dense;
}

View Builder::denseIn(const Shape& order, TensorId tensor) {
    if (!tensor)
        return {};
    View& copy = m_copies[{tensor, order}];
    if (!copy)
        copy = denseIn(order, view(tensor));
    return copy;
}

View Builder::rowMajor(TensorId tensor) {
    return tensor ? denseIn(rowMajorOrder(m_graph.rank(tensor)), tensor) : View{};
}

View Builder::result(TensorId tensor, const Shape& order) {
    return m_views[tensor.index] = temporary(m_graph.element(tensor), m_graph.shape(tensor), order);
}

View Builder::temporary(ElementType element, const Shape& shape, const Shape& order) {
    m_routine.buffers.push_back({.bytes = elementCount(shape) * bytesOf(element)});
    return {static_cast<int>(m_routine.buffers.size()) - 1, element, shape, stridesIn(order, shape)};
}

View Builder::constant(const Array& array) {
    View view = temporary(array.type(), array.shape(), rowMajorOrder(array.rank()));
    Routine::Buffer& buffer = m_routine.buffers.back();
    buffer.kind = BufferKind::Constant;
    buffer.hold(std::make_shared<const Array>(array));
    return view;
}

const float* Builder::constantFloats(const View& view) {
    const Routine::Buffer& buffer = m_routine.buffers[view.buffer];
    if (buffer.tensor && !m_borrowed.contains(view.buffer))
        m_borrowed[view.buffer] = m_graph.constantForPacking(buffer.tensor);
    return reinterpret_cast<const float*>(buffer.tensor ? m_borrowed[view.buffer].bytes() : buffer.data) + view.offset;
}

void Builder::loadConstantsOf(const Routine::Step& step) {
    for (const View& view : step.views) {
        Routine::Buffer* buffer = view ? &m_routine.buffers[view.buffer] : nullptr;
        if (buffer && buffer->kind == BufferKind::Constant && !buffer->owner)
            buffer->hold(std::make_shared<const Array>(m_graph.constant(buffer->tensor)));
    }
}

// So a model's weights are never in memory twice.
void Builder::dropWhatWasOnlyPacked(size_t firstBuffer, size_t firstStep) {
    for (const int buffer : std::views::keys(m_borrowed))
        if (const Stored& weights = (*m_graph.program().model)[m_routine.buffers[buffer].tensor].data)
            releasePages(*weights);
    m_borrowed.clear();
    for (size_t index = firstBuffer; index < m_routine.buffers.size(); ++index) {
        const auto usesIt = [&](const Routine::Step& step) {
            return std::ranges::contains(step.views, static_cast<int>(index), &View::buffer);
        };
        if (!m_routine.buffers[index].tensor && m_routine.buffers[index].owner &&
            std::ranges::none_of(std::span(m_routine.steps).subspan(firstStep), usesIt))
            m_routine.buffers[index] = {};
    }
}

float* Builder::packedOnce(const View& weights, const std::string& form, int64_t floats,
                           const std::function<void(const float*, float*)>& pack) {
    float*& packed = m_packed[{weights, form}];
    if (!packed) {
        packed = memoryForWeights(floats);
        pack(constantFloats(weights), packed);
    }
    return packed;
}

float* Builder::memoryForWeights(int64_t floats) {
    floats = (floats + kCacheLineFloats - 1) / kCacheLineFloats * kCacheLineFloats;
    m_weightFloats += floats;
    if (std::ssize(m_unusedWeightMemory) < floats) {
        const int64_t size = std::max(floats, std::min(2 * m_weightFloats, kMostChunkFloats));
        Array& chunk = m_routine.packedWeights.emplace_back(ElementType::Float32, Shape{size});
        if (size >= kMostChunkFloats / 16)
            preferLargePages(chunk.bytes(), chunk.byteSize());
        m_unusedWeightMemory = chunk.writable<float>();
    }
    return std::exchange(m_unusedWeightMemory, m_unusedWeightMemory.subspan(floats)).data();
}

void Builder::add(std::string kernelName, std::vector<View> views, Kernel kernel, int64_t packedFloats) {
    ProfileStep about{.kernel = std::move(kernelName), .bytes = packedFloats * bytesOf(ElementType::Float32)};
    for (const View& view : views)
        about.bytes += view.bytes();
    std::vector<void*> pointers(views.size());
    m_routine.steps.push_back({std::move(about), std::move(views), std::move(kernel), std::move(pointers)});
}

void Builder::addCopies(std::string kernelName, const std::vector<std::pair<View, View>>& sourcesAndTargets) {
    std::vector<View> views;
    std::vector<StridedCopy> copies;
    for (const auto& [source, target] : sourcesAndTargets) {
        views.append_range(std::array{source, target});
        copies.emplace_back(target.shape, source.strides, target.strides, bytesOf(target.element));
    }
    add(std::move(kernelName), std::move(views), [copies = std::move(copies)](const Arguments& at) {
        for (size_t index = 0; index < copies.size(); ++index)
            copies[index].run(at.pointers[2 * index], at.pointers[2 * index + 1]);
    });
}

void Builder::lower(const Node& node) {
    const Program& program = m_graph.program();
    const size_t firstStep = m_routine.steps.size();
    const size_t firstBuffer = m_routine.buffers.size();
    const Result<void> lowered = attempt([&] {
        const auto succeeds = [&](auto lowering) { return lowering(*this, node); };
        const std::array lowerings{lowerChain, lowerMovement,  lowerProduct, lowerAttention, lowerConvolution,
                                   lowerPool,  lowerReduction, lowerRows,    lowerGradient};
        if (!m_graph.isFixed(node) || !std::ranges::any_of(lowerings, succeeds))
            lowerToOwnKernel(*this, node);
        if (m_routine.steps.size() > firstStep)
            for (const OpId op : node.origins)
                m_routine.steps.back().about.multiplyAdds += program.shapes.multiplyAdds[op.index].number().value_or(0);
        for (const TensorId tensor : node.results)
            if (tensor && m_graph.isWanted(tensor) && m_graph.isFixed(tensor) && !m_graph.isGiven(tensor))
                keepOutput(tensor);
        for (const Routine::Step& step : std::span(m_routine.steps).subspan(firstStep))
            loadConstantsOf(step);
    });
    if (!lowered)
        throw Error(problemAt(*program.model, node.op.id, lowered.error().message));
    dropWhatWasOnlyPacked(firstBuffer, firstStep);

    std::vector<OpId> origins = node.origins;
    std::ranges::sort(origins, {}, [&](OpId op) { return m_ranks[op.index]; });
    for (Routine::Step& step : std::span(m_routine.steps).subspan(firstStep)) {
        step.about.ops = origins;
        step.about.mainOp = node.op.id;
    }
}

// A buffer that is a wanted tensor as it stands is handed over, and any other is copied.
void Builder::keepOutput(TensorId tensor) {
    View output = rowMajor(tensor);
    if (const Routine::Buffer& buffer = m_routine.buffers[output.buffer];
        buffer.kind != BufferKind::Arena || buffer.bytes != output.bytes()) {
        const View source =
            std::exchange(output, temporary(output.element, output.shape, rowMajorOrder(output.rank())));
        addCopies("Copy", {{source, output}});
    }
    m_routine.buffers[output.buffer].kind = BufferKind::Output;
    m_routine.outputs[tensor] = output;
}

// Constants that were only packed, or only led to others, are let go.
void Builder::finish() {
    const Program& program = m_graph.program();
    for (const TensorId tensor : program.wanted)
        if (m_graph.isConstant(tensor) && (*program.model)[tensor].data)
            m_routine.slots.values[tensor.index] = m_graph.constant(tensor);
    for (uint32_t index = 0; index < m_routine.slots.values.size(); ++index)
        if (!m_graph.isWanted({index}) && !m_routine.readFromSlots.contains({index}))
            m_routine.slots.values[index] = {};
    m_routine.placeBuffers();
}

} // namespace tensorloom::cpu
