// Products on 8-bit and 4-bit weights, and the conversions that no product takes in.

#include "engine/base/parallel.h"
#include "engine/compute/simd/conversions.h"
#include "engine/compute/simd/nibbles.h"
#include "engine/targets/cpu/fast/lowering.h"
#include "engine/targets/cpu/fast/packed_weights.h"

#include <bit>
#include <cstring>

namespace tensorloom::cpu {
namespace {

uint8_t* bytesAt(const Arguments& at, size_t index) {
    return static_cast<uint8_t*>(at.pointers[index]);
}

// The input of an integer product, with `axis` last and counted in lanes; and the lane that stands for zeros.
std::vector<View> makeLanes(Builder& builder, const Node& node, Storage storage, int64_t axis) {
    const NodeGraph& graph = builder.graph();
    const TensorId input = node.operand(0);
    const int64_t terms = termsPerLane(storage);
    const Shape order =
        node.is(Trait::Convolves) ? channelsLastOrder(graph.rank(input)) : rowMajorOrder(graph.rank(input));
    const View levels = builder.levels(input);
    const View source = levels ? builder.denseIn(order, levels) : builder.denseIn(order, input);
    const bool isFloat = source.element == ElementType::Float32;
    const Grid known = levels    ? graph.grid(input).ofLevels()
                       : isFloat ? graph.grid(input)
                                 : Grid{1, 0, static_cast<int32_t>(rangeOf(source.element).lowest)};
    Shape shape = source.shape;
    shape[axis] /= terms;
    const bool areLanesAlready =
        storage == Storage::Int8Quads && source.element == ElementType::UInt8 && source.offset == 0;
    const View lanes = areLanesAlready ? View{source.buffer, ElementType::Float32, shape, stridesIn(order, shape)}
                                       : builder.temporary(ElementType::Float32, shape, order);
    if (areLanesAlready && !node.quantised->inputZero)
        return {lanes, builder.constant(Array::scalar(std::bit_cast<float>(laneOfZeros(storage, known))))};
    const View zeros = builder.temporary(ElementType::Float32, {}, {});
    builder.addConversion("To integers", {source, lanes, zeros, builder.view(node.quantised->inputZero)},
                          areLanesAlready ? 1 : source.size(), [=](const Arguments& at, int64_t first, int64_t count) {
                              Grid grid = known;
                              if (const uint8_t* zero = bytesAt(at, 3))
                                  grid.zero = (*zero ^ -grid.lowest) + grid.lowest;
                              void* to = bytesAt(at, 1) + first * sizeof(float) / terms;
                              if (isFloat)
                                  lanesFromFloats(storage, grid, at[0] + first, to, count);
                              else if (!areLanesAlready)
                                  lanesFromBytes(storage, grid, bytesAt(at, 0) + first, to, count);
                              if (const uint32_t lane = laneOfZeros(storage, grid); first == 0)
                                  std::memcpy(at[2], &lane, sizeof lane);
                          });
    return {lanes, zeros};
}

// `weights` have the columns first. The answer is kept as packed weights are, since it takes reading them all.
Storage storageFor(Builder& builder, const View& weights, std::span<const int32_t> zeros) {
    const int middle = weights.element == ElementType::Int8 ? 0 : 128;
    if (std::ranges::count(zeros, middle) != std::ssize(zeros))
        return Storage::Int16Pairs;
    const float* areSmall = builder.packedOnce({weights}, "Small pairs", 1, [&](float* answer) {
        const Shape terms = offsetsAlong(weights, 1, weights.rank());
        const auto* bytes = reinterpret_cast<const uint8_t*>(builder.constantBytes(weights));
        const int64_t columns = weights.shape[0];
        const int64_t stride = weights.strides[0];
        int most = 0;
        for (size_t term = 0; term < terms.size() && most <= 128; term += 2)
            for (int64_t column = 0; column < columns; ++column)
                most = std::max(most, std::abs(static_cast<int8_t>(bytes[terms[term] + column * stride] - middle) +
                                               static_cast<int8_t>(bytes[terms[term + 1] + column * stride] - middle)));
        *answer = most <= 128 ? 1 : 0;
    });
    return storageOfBytes(*areSmall != 0);
}

// A byte is less to write and to read than a float.
bool canWriteLevels(const NodeGraph& graph, const Node& node) {
    const Activation& last = node.lateResidual ? node.lateActivation : node.activation;
    return last.grid && last.grid == graph.grid(node.result()) && node.activation.onlyClamps() &&
           !graph.makesHalves(node);
}

View scalesOf(Builder& builder, const Node& node, int64_t columns) {
    if (node.scales) {
        const View scales = builder.rowMajor(node.scales);
        return builder.denseIn({0}, scales.reshaped({scales.size()}).value().broadcastTo({columns}));
    }
    std::vector<float> scales = node.quantised->scales;
    for (float& scale : scales)
        scale *= builder.graph().grid(node.operand(0)).step;
    scales.resize(columns, 1);
    for (const auto [filter, gain] : std::views::enumerate(node.gains))
        scales[filter] *= gain;
    return builder.constant(Array::list(scales));
}

void addIntegerProduct(Builder& builder, const Node& node) {
    const NodeGraph& graph = builder.graph();
    const bool convolves = node.is(Trait::Convolves);
    const std::vector<int32_t>& zeros = node.quantised->zeros;
    const int64_t columns = std::ssize(zeros);
    View weights = builder.view(node.operand(1));
    const bool areSigned = weights.element == ElementType::Int8;
    weights = convolves                        ? weights.permuted(channelsLastOrder(weights.rank()))
              : OpView(node.op).flag("transB") ? weights
                                               : weights.permuted({1, 0});
    const Storage storage = storageFor(builder, weights, zeros);
    const int64_t axis = convolves ? 1 : graph.rank(node.operand(0)) - 1;
    const std::vector<View> lanes = builder.derivedOnce(
        node.operand(0),
        text("{} terms along {} from {}", termsPerLane(storage), axis, node.quantised->inputZero.index),
        [&] { return makeLanes(builder, node, storage, axis); });
    const Shape order = convolves ? channelsLastOrder(weights.rank()) : rowMajorOrder(graph.rank(node.result()));

    View left = lanes[0];
    Offsets offsets;
    if (convolves) {
        ConvolutionProblem problem = convolutionOf(graph, node);
        problem.source = left.shape;
        std::tie(left, offsets) = windowsOver(builder, left, problem, lanes[1]);
    } else {
        offsets = {offsetsAlong(left, 0, left.rank() - 1), offsetsAlong(left, left.rank() - 1, left.rank())};
    }
    const PackedMatrix form(std::ssize(offsets.depth), columns, storage);
    const std::string purpose =
        text("Integers as {} less {}", std::to_underlying(storage), digestOf(std::as_bytes(std::span(zeros))));
    const PackedMatrix packed = form.at(builder.packedOnce({weights}, purpose, form.floatCount(), [&](float* to) {
        form.at(to).packBytes(reinterpret_cast<const uint8_t*>(builder.constantBytes(weights)), areSigned,
                              offsetsAlong(weights, 1, weights.rank()), weights.strides[0], zeros);
    }));
    enum Argument { Left, Zeros, Scales, Bias, Residual, LateResidual, LateLevels, Result, Levels };
    const auto laidOut = [&](TensorId addend) {
        return convolves ? builder.denseIn(order, addend) : builder.rowMajor(addend);
    };
    const View lateLevels = builder.levels(node.lateResidual);
    const bool addsLevels = lateLevels && lateLevels.rank() == std::ssize(order) && lateLevels.isDenseIn(order);
    const bool writesLevels = canWriteLevels(graph, node);
    builder.add(
        convolves ? "Integer convolution" : "Integer product",
        {left, lanes[1], scalesOf(builder, node, columns),
         node.bias ? builder.rowMajor(node.bias) : biasOf(builder, node), laidOut(node.residual),
         addsLevels ? View{} : laidOut(node.lateResidual), addsLevels ? lateLevels : View{},
         writesLevels ? builder.scratch(elementCount(graph.shape(node.result())))
                      : builder.result(node.result(), order),
         writesLevels ? builder.levelsResult(node.result(), order) : View{}},
        [=, activation = activationOf(graph, node), late = node.lateActivation,
         lateGrid = addsLevels ? graph.grid(node.lateResidual) : Grid{}](const Arguments& at) {
            packed.multiply({.left = at[Left],
                             .rowOffsets = offsets.rows,
                             .depthOffsets = offsets.depth,
                             .result = at[Result],
                             .resultStride = columns,
                             .epilogue = {at[Bias], at[Residual], activation, at[Scales], at[LateResidual],
                                          bytesAt(at, LateLevels), lateGrid, late, bytesAt(at, Levels)},
                             .zero = *bytesAt(at, Zeros)});
        },
        form.floatCount());
}

// Those that are bytes hold two, and each column's start a byte.
std::vector<float> zerosOfBlocks(Builder& builder, const View& zeros, int64_t columns, int64_t blocks) {
    if (zeros.element != ElementType::UInt8)
        return Array(zeros.element, zeros.shape, nullptr, builder.constantBytes(zeros)).toVector<float>();
    const std::byte* bytes = builder.constantBytes(zeros);
    std::vector<float> all;
    for (int64_t column = 0; column < columns; ++column)
        for (int64_t block = 0; block < blocks; ++block)
            all.push_back(static_cast<float>(
                std::to_integer<int>(bytes[column * ((blocks + 1) / 2) + block / 2]) >> block % 2 * 4 & 0xF));
    return all;
}

void addNibbleProduct(Builder& builder, const Node& node) {
    const OpView op(node.op);
    const int64_t columns = op.integer("N");
    const View weights = builder.view(node.operand(1));
    const View scales = builder.view(node.quantised->blockScales);
    const View zeros = builder.view(node.quantised->blockZeros);
    const NibbleMatrix matrix(op.integer("K"), columns, op.integer("block_size"), bool(zeros));
    const float* packed = builder.packedOnce(
        {weights, scales, zeros}, text("Nibbles of {} by {}", op.integer("K"), op.integer("block_size")),
        matrix.floatCount(), [&](float* to) {
            const std::vector<float> unpacked =
                zeros ? zerosOfBlocks(builder, zeros, columns, scales.size() / columns) : std::vector<float>();
            matrix.pack(reinterpret_cast<const uint8_t*>(builder.constantBytes(weights)),
                        builder.constantFloats(scales), unpacked.data(), to);
        });
    const View left = builder.rowMajor(node.operand(0));
    const int64_t rows = left.size() / op.integer("K");
    builder.add(
        "4-bit product",
        {left, builder.rowMajor(node.bias ? node.bias : node.operand(2)), builder.rowMajor(node.residual),
         builder.scratch(matrix.scratchFloats(rows)), builder.result(node.result())},
        [=, activation = activationOf(builder.graph(), node)](const Arguments& at) {
            matrix.multiply(packed, at[0], rows, {at[1], at[2], activation}, at[3], at[4]);
        },
        matrix.floatCount());
}

void addStaticConversion(Builder& builder, const Node& node, const Grid& grid) {
    const Shape order = builder.view(node.operand(0)).order();
    const View source = builder.denseIn(order, node.operand(0));
    const bool restores = builder.graph().isFloat(node.result());
    builder.addConversion(restores ? "Dequantise" : "Quantise", {source, builder.result(node.result(), order)},
                          source.size(), [=](const Arguments& at, int64_t first, int64_t count) {
                              if (restores)
                                  dequantise(grid, bytesAt(at, 0) + first, at[1] + first, count);
                              else
                                  quantise(grid, at[0] + first, bytesAt(at, 1) + first, count);
                          });
}

// The range is found in a fixed number of parts, for the threads to share.
void addDynamicQuantisation(Builder& builder, const Node& node) {
    constexpr int64_t kParts = 16;
    const Shape order = builder.view(node.operand(0)).order();
    const View source = builder.denseIn(order, node.operand(0));
    const View scale = builder.result(node.results[1]);
    const View zero = builder.result(node.results[2]);
    builder.add("Range", {source, scale, zero}, [size = source.size()](const Arguments& at) {
        std::array<std::pair<float, float>, kParts> ranges;
        const auto work = [&](int64_t begin, int64_t end) {
            for (int64_t part = begin; part < end; ++part)
                ranges[part] =
                    rangeWithZero(at[0] + size * part / kParts, size * (part + 1) / kParts - size * part / kParts);
        };
        parallelFor(kParts, size / kParts / 2, std::cref(work));
        const float least = std::ranges::min(ranges | std::views::keys);
        *at[1] = (std::ranges::max(ranges | std::views::values) - least) / 255;
        if (!std::isnormal(*at[1]))
            throw UnsuitedValues{"A tensor that is quantised by its own range is all zeros, or is not finite."};
        *bytesAt(at, 2) = static_cast<uint8_t>(std::nearbyint(std::clamp(-least / *at[1], 0.0F, 255.0F)));
    });
    builder.addConversion("Quantise", {source, scale, zero, builder.result(node.result(), order)}, source.size(),
                          [](const Arguments& at, int64_t first, int64_t count) {
                              quantise({*at[1], *bytesAt(at, 2)}, at[0] + first, bytesAt(at, 3) + first, count);
                          });
}

} // namespace

bool lowerQuantised(Builder& builder, const Node& node) {
    if (node.hasIntegerSums())
        addIntegerProduct(builder, node);
    else if (node.quantised)
        addNibbleProduct(builder, node);
    else if (const Grid grid = node.is(Trait::Quantises) ? gridOf(builder.graph(), node) : Grid{})
        addStaticConversion(builder, node, grid);
    else if (node.is(Trait::Quantises) && node.results.size() == 3 && !std::ranges::contains(node.results, TensorId{}))
        addDynamicQuantisation(builder, node);
    else
        return false;
    return true;
}

} // namespace tensorloom::cpu
