#include "engine/targets/cpu/fast/builder.h"

#include "engine/base/parallel.h"
#include "engine/base/platform.h"
#include "engine/compute/simd/conversions.h"
#include "engine/compute/strided_walk.h"
#include "engine/graph/literals.h"
#include "engine/graph/queries.h"
#include "engine/onnx/weight_files.h"
#include "engine/targets/cpu/fast/lowering.h"
#include "engine/targets/cpu/fast/packed_weights.h"

namespace tensorloom::cpu {
namespace {

using BufferKind = Routine::Buffer::Kind;

// Weights are packed into chunks that grow up to this size, so that large pages can hold them.
constexpr int64_t kMostChunkFloats = 16 << 20;
constexpr int64_t kCacheLineFloats = 16;

Array widened(const Array& array) {
    if (array.type() != ElementType::Float16)
        return array;
    Array floats(ElementType::Float32, array.shape());
    parallelFor(array.size(), 1, [&](int64_t begin, int64_t end) {
        widenHalves(array.bytes() + 2 * begin, floats.writable<float>().data() + begin, end - begin);
    });
    return floats;
}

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
    if (const View& known = m_views[tensor.index])
        return known;
    if (const View bytes = levels(tensor)) {
        addConversion("Dequantise", {bytes, result(tensor, bytes.order())}, bytes.size(),
                      [grid = m_graph.grid(tensor).ofLevels()](const Arguments& at, int64_t first, int64_t count) {
                          dequantise(grid, static_cast<const uint8_t*>(at.pointers[0]) + first, at[1] + first, count);
                      });
    } else if (m_graph.isHalf(tensor) && !m_graph.isConstant(tensor)) {
        const View halves = stored(tensor);
        addConversion("Widen", {halves, result(tensor)}, halves.size(),
                      [](const Arguments& at, int64_t first, int64_t count) {
                          widenHalves(static_cast<const uint16_t*>(at.pointers[0]) + first, at[1] + first, count);
                      });
    } else {
        assert(m_graph.isConstant(tensor) || m_graph.isGiven(tensor));
        result(tensor);
        m_routine.buffers.back().kind = m_graph.isGiven(tensor) ? BufferKind::Given : BufferKind::Constant;
        m_routine.buffers.back().tensor = tensor;
    }
    return m_views[tensor.index];
}

View Builder::stored(TensorId tensor) {
    if (!m_graph.isHalf(tensor))
        return rowMajor(tensor);
    if (m_halves.contains(tensor))
        return m_halves[tensor];
    const View halves = storedResult(tensor);
    if (m_graph.isGiven(tensor))
        m_routine.buffers.back() = {.kind = BufferKind::Given, .bytes = halves.bytes(), .tensor = tensor};
    else
        addConversion("Narrow", {rowMajor(tensor), halves}, halves.size(),
                      [](const Arguments& at, int64_t first, int64_t count) {
                          narrowToHalves(at[0] + first, static_cast<uint16_t*>(at.pointers[1]) + first, count);
                      });
    return halves;
}

View Builder::storedResult(TensorId tensor) {
    if (!m_graph.isHalf(tensor))
        return result(tensor);
    return m_halves[tensor] =
               temporary(ElementType::Float16, m_graph.shape(tensor), rowMajorOrder(m_graph.rank(tensor)));
}

View Builder::levelsResult(TensorId tensor, const Shape& order) {
    return m_levels[tensor] = temporary(ElementType::UInt8, m_graph.shape(tensor), order);
}

std::vector<View> Builder::derivedOnce(TensorId tensor, const std::string& form,
                                       const std::function<std::vector<View>()>& make) {
    std::vector<View>& views = m_derived[{tensor, form}];
    if (views.empty())
        views = make();
    return views;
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

const std::byte* Builder::constantBytes(const View& view) {
    const Routine::Buffer& buffer = m_routine.buffers[view.buffer];
    if (buffer.tensor && !m_borrowed.contains(view.buffer))
        m_borrowed[view.buffer] = widened(m_graph.constantForPacking(buffer.tensor));
    return (buffer.tensor ? m_borrowed[view.buffer].bytes() : buffer.data) + view.offset * bytesOf(view.element);
}

void Builder::loadConstantsOf(const Routine::Step& step) {
    for (const View& view : step.views) {
        Routine::Buffer* buffer = view ? &m_routine.buffers[view.buffer] : nullptr;
        if (buffer && buffer->kind == BufferKind::Constant && !buffer->owner)
            buffer->hold(std::make_shared<const Array>(widened(m_graph.constant(buffer->tensor))));
    }
}

// So a model's weights are never in memory twice.
void Builder::dropWhatWasOnlyPacked(size_t firstBuffer, size_t firstStep) {
    for (const int buffer : std::views::keys(m_borrowed))
        if (const Stored& weights = literalValue(*m_graph.program().model, m_routine.buffers[buffer].tensor))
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

float* Builder::packedOnce(const std::vector<View>& constants, std::string form, int64_t floats,
                           const std::function<void(float*)>& pack) {
    PackingKey key{.form = text("{} in {} by {}", form, floats, panelWidth())};
    for (const View& view : constants | std::views::filter([](const View& each) { return bool(each); })) {
        const Routine::Buffer& buffer = m_routine.buffers[view.buffer];
        if (const Stored weights = buffer.tensor ? literalValue(*m_graph.program().model, buffer.tensor) : nullptr)
            key.sources.push_back(weights);
        else
            key.form += digestOf({constantBytes({view.buffer, view.element}), static_cast<size_t>(buffer.bytes)});
        key.form +=
            text(" {} {} {} {}", nameOf(view.element), shapeText(view.shape), shapeText(view.strides), view.offset);
    }
    std::shared_ptr<float> packed = findPacked(key);
    if (!packed) {
        packed = memoryForWeights(floats);
        pack(packed.get());
        notePacked(std::move(key), packed);
    }
    return m_routine.packedWeights.emplace_back(packed).get();
}

std::shared_ptr<float> Builder::memoryForWeights(int64_t floats) {
    floats = (floats + kCacheLineFloats - 1) / kCacheLineFloats * kCacheLineFloats;
    m_routine.newlyPackedBytes += floats * bytesOf(ElementType::Float32);
    if (std::ssize(m_unusedWeightMemory) < floats) {
        const int64_t size = std::max(floats, std::min(m_routine.newlyPackedBytes / 2, kMostChunkFloats));
        m_chunk = std::make_shared<Array>(ElementType::Float32, Shape{size});
        if (size >= kMostChunkFloats / 16)
            preferLargePages(m_chunk->bytes(), m_chunk->byteSize());
        m_unusedWeightMemory = m_chunk->writable<float>();
    }
    return {m_chunk, std::exchange(m_unusedWeightMemory, m_unusedWeightMemory.subspan(floats)).data()};
}

void Builder::addConversion(std::string kernelName, std::vector<View> views, int64_t count,
                            std::function<void(const Arguments&, int64_t, int64_t)> convert) {
    constexpr int64_t kRun = 64;
    add(std::move(kernelName), std::move(views), [count, convert = std::move(convert)](const Arguments& at) {
        const auto work = [&](int64_t begin, int64_t end) {
            if (begin < end)
                convert(at, begin * kRun, std::min(end * kRun, count) - begin * kRun);
        };
        parallelFor((count + kRun - 1) / kRun, kRun / 2, std::cref(work));
    });
}

void Builder::guardHalves(const Node& node, const View& result) {
    if (m_graph.makesHalves(node))
        addConversion("Range check", {result}, result.size(), [](const Arguments& at, int64_t first, int64_t count) {
            requireHalfRange(at[0] + first, count);
        });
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
        const std::array lowerings{lowerChain,   lowerMovement,  lowerIndexing,    lowerQuantised,
                                   lowerProduct, lowerAttention, lowerConvolution, lowerSpreading,
                                   lowerPool,    lowerReduction, lowerRows,        lowerGradient};
        if (!lowerRecurrent(*this, node) && (!m_graph.isFixed(node) || !std::ranges::any_of(lowerings, succeeds)))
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
    View output = stored(tensor);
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
