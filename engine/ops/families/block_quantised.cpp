// ONNX Runtime's ops on weights of a few bits, with a scale for each block. The kernels dequantise to float32 first.

#include "engine/ops/families/linear.h"
#include "engine/ops/families/own_schema.h"
#include "engine/ops/families/rearranging.h"

namespace tensorloom::ops {
namespace {

int64_t weightBits(const OpView& op) {
    const int64_t bits = op.integerAtLeast("bits", 1);
    if (bits > 8)
        fail("bits must be at most 8, and is {}.", bits);
    return bits;
}

// The first of those in a byte lies in its lowest bits.
int unpacked(std::span<const uint8_t> bytes, int64_t index, int64_t bits) {
    return bytes[index * bits / 8] >> (index * bits % 8) & ((1 << bits) - 1);
}

void requireWholeBytes(int64_t bits) {
    if (8 % bits != 0)
        fail("Weights of {} bits are not supported; those of 2, 4 and 8 are.", bits);
}

// Files hold these operands flat or by rows.
void requireElementCount(const ShapeContext& op, int operand, const Dim& count) {
    if (op.has(operand) && op.type(operand).dims && !op.unify(product(op.dims(operand)), count))
        fail("{} must hold {} numbers to go with K, N and block_size.", op.describe(operand), count.text());
}

void inferPackedProduct(ShapeContext& op, int64_t rows, int64_t columns) {
    op.requireRankAtLeast(0, 1);
    if (!op.unify(op.dims(0).back(), rows))
        fail("The inner sizes differ: {} needs as many columns as the weights have rows, which is {}.", op.describe(0),
             rows);
    op.setDims(0, concat(slice(op.dims(0), 0, op.rank(0) - 1), {columns}));
}

// `weight(n, k)` gives each of the N × K weights.
template <class Weight>
Array timesPackedWeights(KernelContext& op, Weight weight) {
    const int64_t depth = op.integer("K");
    Array weights(ElementType::Float32, {op.integer("N"), depth});
    parallelFor(op.integer("N"), depth, [&, to = weights.writable<float>()](int64_t begin, int64_t end) {
        for (int64_t n = begin; n < end; ++n)
            for (int64_t k = 0; k < depth; ++k)
                to[n * depth + k] = weight(n, k);
    });
    return matrixProduct(op.operand(0).as(ElementType::Float32), transposed(weights, Shape{1, 0}), op.resultShape(0));
}

void inferMatMulNBits(ShapeContext& op) {
    const int64_t depth = op.integerAtLeast("K", 1);
    const Dim columns = op.integerAtLeast("N", 1);
    const int64_t block = op.integerAtLeast("block_size", 1);
    const Dim blocks = ceilDiv(Dim(depth), block);
    requireElementCount(op, 1, columns * blocks * ceilDiv(Dim(block) * weightBits(op), 8));
    requireElementCount(op, 2, columns * blocks);
    if (op.has(3) && op.type(3).isKnown())
        requireElementCount(op, 3, columns * (isFloat(op.element(3)) ? blocks : ceilDiv(blocks * weightBits(op), 8)));
    if (op.has(4) && op.type(4).dims && product(op.dims(4)) != blocks * block)
        requireElementCount(op, 4, depth);
    op.requireDims(5, {columns});
    inferPackedProduct(op, depth, op.integer("N"));
}

void evaluateMatMulNBits(KernelContext& op) {
    const int64_t bits = op.integer("bits");
    requireWholeBytes(bits);
    const int64_t columns = op.integer("N");
    const std::span<const uint8_t> bytes = op.in<uint8_t>(1);
    const std::span<const float> scales = op.in<float>(2);
    const int64_t blocks = std::ssize(scales) / columns;
    const auto rowOf = [&](std::span<const uint8_t> all, int64_t n) { return all.subspan(n * (all.size() / columns)); };

    std::vector<float> zeros(scales.size(), static_cast<float>(1 << (bits - 1)));
    if (op.has(3) && isFloat(op.element(3)))
        zeros = op.operand(3).toVector<float>();
    else if (op.has(3))
        for (int64_t i = 0; i < std::ssize(zeros); ++i)
            zeros[i] = static_cast<float>(unpacked(rowOf(op.in<uint8_t>(3), i / blocks), i % blocks, bits));
    Shape blockOf(op.integer("K"));
    for (int64_t k = 0; k < std::ssize(blockOf); ++k)
        blockOf[k] = op.has(4) ? checkedIndex(op.in<int64_t>(4)[k], blocks) : k / op.integer("block_size");

    Array result = timesPackedWeights(op, [&](int64_t n, int64_t k) {
        const int64_t block = n * blocks + blockOf[k];
        return (static_cast<float>(unpacked(rowOf(bytes, n), k, bits)) - zeros[block]) * scales[block];
    });
    const std::span<const float> bias = op.in<float>(5);
    for (int64_t i = 0; !bias.empty() && i < result.size(); ++i)
        result.writable<float>()[i] += bias[i % columns];
    op.setResult(0, result);
}

void inferMatMulBnb4(ShapeContext& op) {
    const int64_t depth = op.integerAtLeast("K", 1);
    const int64_t columns = op.integerAtLeast("N", 1);
    if (op.integerAtLeast("quant_type", 0) > 1)
        fail("quant_type must be 0 for FP4 or 1 for NF4, and is {}.", op.integer("quant_type"));
    requireElementCount(op, 1, ceilDiv(Dim(depth) * columns, 2));
    requireElementCount(op, 2, ceilDiv(Dim(depth) * columns, op.integerAtLeast("block_size", 1)));
    inferPackedProduct(op, op.flag("transB") ? depth : columns, op.flag("transB") ? columns : depth);
}

// Its blocks run on across the rows, and the first weight of a byte lies in the high bits.
void evaluateMatMulBnb4(KernelContext& op) {
    static constexpr std::array<float, 16> kFloats{0, 1 / 192.0F,  2 / 3.0F,  1,  1 / 3.0F,  0.5F,  1 / 6.0F,  0.25F,
                                                   0, -1 / 192.0F, -2 / 3.0F, -1, -1 / 3.0F, -0.5F, -1 / 6.0F, -0.25F};
    static constexpr std::array<float, 16> kNormalQuantiles{
        -1,          -0.6961928F, -0.52507305F, -0.39491749F, -0.28444138F, -0.18477343F, -0.09105004F, 0,
        0.07958030F, 0.16093020F, 0.24611230F,  0.33791524F,  0.44070983F,  0.56261700F,  0.72295684F,  1};
    if (!op.flag("transB"))
        fail("transB = 0 is not supported.");
    const std::span<const float> levels = op.flag("quant_type") ? kNormalQuantiles : kFloats;
    const std::span<const uint8_t> bytes = op.in<uint8_t>(1);
    const std::span<const float> scales = op.in<float>(2);
    const int64_t depth = op.integer("K");
    const int64_t block = op.integer("block_size");
    op.setResult(0, timesPackedWeights(op, [&](int64_t n, int64_t k) {
                     const int64_t index = n * depth + k;
                     return levels[unpacked(bytes, index ^ 1, 4)] * scales[index / block];
                 }));
}

// A table of bytes packs its weights, and its zero points, along the last axis.
int64_t weightsPerElement(const OpView& op, ElementType table) {
    return table == ElementType::UInt8 ? 8 / weightBits(op) : 1;
}

void inferBlockGather(ShapeContext& op) {
    if (!op.type(0).isKnown())
        return;
    if (op.has(3) && op.type(3).isKnown() && op.element(3) != op.element(0))
        fail("data and zero_points must have the same type.");
    const int64_t gathered = normalAxis(op.integer("gather_axis"), op.rank(0));
    const int64_t blocked = normalAxis(op.integer("quantize_axis"), op.rank(0));
    const int64_t packing = weightsPerElement(op, op.element(0));
    if (packing > 1 && (blocked != op.rank(0) - 1 || gathered == blocked))
        fail("{} is packed along its last axis, so that must be quantize_axis and cannot be gather_axis.",
             op.describe(0));
    Dims table = op.dims(0);
    table.back() = table.back() * packing;
    Dims blocks = table;
    blocks[blocked] = ceilDiv(table[blocked], op.integerAtLeast("block_size", 1));
    op.requireDims(2, blocks);
    blocks.back() = ceilDiv(blocks.back(), packing);
    op.requireDims(3, blocks);
    op.setDims(0, concat(concat(slice(table, 0, gathered), op.dims(1)), slice(table, gathered + 1)));
}

void evaluateBlockGather(KernelContext& op) {
    const bool holdsBytes = op.element(0) == ElementType::UInt8;
    const int64_t bits = op.integer("bits");
    if (holdsBytes)
        requireWholeBytes(bits);
    const int64_t gathered = normalAxis(op.integer("gather_axis"), op.rank(0));
    const int64_t blocked = normalAxis(op.integer("quantize_axis"), op.rank(0));
    const int64_t blockSize = op.integer("block_size");
    Shape positions = op.operand(1).toVector<int64_t>();
    for (int64_t& position : positions)
        position = checkedIndex(position, op.shape(0)[gathered]);

    // After this the three have one row for each position, even where the blocks lie along the gathered axis.
    Shape rows = positions;
    for (int64_t& row : rows)
        row /= gathered == blocked ? blockSize : 1;
    const Array weights = take(op.operand(0), gathered, positions).as(ElementType::Int64);
    const Array scales = take(op.operand(2), gathered, rows).as(ElementType::Float32);
    const Array zeros = op.has(3) ? take(op.operand(3), gathered, rows).as(ElementType::Int64) : Array();

    const int64_t packing = weightsPerElement(op, op.element(0));
    const auto read = [&](const Array& packed, int64_t width, int64_t index) {
        const int64_t column = index % width;
        const int64_t element = packed.values<int64_t>()[index / width * packed.shape().back() + column / packing];
        return holdsBytes ? element >> (column % packing * bits) & ((1 << bits) - 1) : element;
    };
    Shape shape = weights.shape();
    shape.back() *= packing;
    const Shape strides = rowMajorStrides(scales.shape());
    const int64_t sharing = gathered == blocked ? 1 : blockSize;
    const int64_t usualZero = holdsBytes ? 1 << (bits - 1) : 0;
    const std::span<float> y = op.out<float>(0);
    for (Odometer at(shape); at; ++at) {
        const int64_t block = at.offset(strides) + (at[blocked] / sharing - at[blocked]) * strides[blocked];
        const int64_t zero = op.has(3) ? read(zeros, scales.shape().back(), block) : usualZero;
        y[at.flat()] =
            static_cast<float>(read(weights, shape.back(), at.flat()) - zero) * scales.values<float>()[block];
    }
}

} // namespace

std::vector<OpDef> blockQuantisedOps() {
    const std::vector<AttributeSchema> sizes{requiredInteger("K", "The number of input features."),
                                             requiredInteger("N", "The number of output features."),
                                             requiredInteger("block_size", "How many weights share a scale.")};
    const AttributeSchema bits = withDefault("bits", "The size of a weight that is packed into bytes.", int64_t{4});
    return {
        microsoftOp(
            {.name = "MatMulNBits",
             .family = OpFamily::Layer,
             .summary = "MatMul by weights of a few bits, with a scale for each block, and a bias.",
             .infer = inferMatMulNBits,
             .evaluate = evaluateMatMulNBits,
             .multiplyAdds = matrixProductCost,
             .missing = "Weights of 3, 5, 6 or 7 bits",
             .traits = {Product, operandsAt(Setting, 2, 3, 4), operandsAt(QuantisedWeights, 1)}},
            ports({"A", "B:uint8", "scales", "zero_points?:uint8|float32|float16|bfloat16", "g_idx?:int32", "bias?"}),
            concat(sizes, {bits, withDefault("accuracy_level", "How far a runtime may round A.", int64_t{0})})),
        microsoftOp({.name = "MatMulBnb4",
                     .family = OpFamily::Layer,
                     .summary = "MatMul by 4-bit weights that name one of 16 levels, with a scale for each block.",
                     .infer = inferMatMulBnb4,
                     .evaluate = evaluateMatMulBnb4,
                     .multiplyAdds = matrixProductCost,
                     .missing = "transB = 0",
                     .traits = {Product, operandsAt(Setting, 2), operandsAt(QuantisedWeights, 1)}},
                    ports({"A", "B:uint8", "absmax"}),
                    concat(sizes, {requiredInteger("quant_type", "The levels: 0 for FP4, 1 for NF4."),
                                   withDefault("transB", "Whether B has a row for each output.", int64_t{1}),
                                   withDefault("training_mode", "Whether the op is being trained.", int64_t{0})})),
        microsoftOp(
            {.name = "GatherBlockQuantized",
             .family = OpFamily::Indexing,
             .summary = "Looks up rows in a table of a few bits, with a scale for each block.",
             .infer = inferBlockGather,
             .evaluate = evaluateBlockGather,
             .missing = "Weights of 3, 5, 6 or 7 bits",
             .traits = {Selects, operandsAt(Indices, 1), operandsAt(Setting, 2, 3), operandsAt(QuantisedWeights, 0)}},
            ports({"data:uint8|uint4|int4", "indices:int32|int64", "scales", "zero_points?:uint8|uint4|int4"}),
            {bits, withDefault("block_size", "How many weights share a scale.", int64_t{128}),
             withDefault("gather_axis", "The axis that the indices pick from.", int64_t{0}),
             withDefault("quantize_axis", "The axis along which the blocks lie.", int64_t{1})},
            ports({"output"})),
    };
}

} // namespace tensorloom::ops
