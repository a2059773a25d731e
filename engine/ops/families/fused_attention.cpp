// The attention ops that ONNX Runtime's optimiser writes. They mask alike, and differ in how the queries, keys and
// values arrive.

#include "engine/ops/families/attention_heads.h"
#include "engine/ops/families/linear.h"
#include "engine/ops/families/own_schema.h"
#include "engine/ops/families/rearranging.h"

namespace tensorloom::ops {
namespace {

constexpr int kNoSuchOperand = INT32_MAX;

// A mask lists where each example's keys end, and perhaps then where they start; or it has a flag for each key, for
// all queries or for each. The other forms are refused by the kernel.
void requireKeyMask(const ShapeContext& op, int mask, const Dims& scores) {
    if (!op.has(mask) || !op.type(mask).dims)
        return;
    op.requireRank(mask, 1, 4);
    if (op.rank(mask) == 2)
        op.requireBroadcastsTo(mask, {scores[0], scores[3]});
    else if (op.rank(mask) == 3)
        op.requireDims(mask, {scores[0], scores[2], scores[3]});
}

// Whether each key is shown, by example, query and key. The queries may share one row.
Array shownKeys(const KernelContext& op, int operand, int64_t batch, int64_t length) {
    Array mask = op.operand(operand).as(ElementType::Int64);
    if (mask.rank() == 3)
        return mask;
    if (mask.rank() == 2)
        return broadcastTo(mask, {batch, length}).reshaped({batch, 1, length});
    if (mask.rank() != 1 || (mask.size() != batch && mask.size() != 2 * batch))
        fail("A {} of the shape {} is not supported.", op.operandName(operand), shapeText(mask.shape()));
    const std::span<const int64_t> limits = mask.values<int64_t>();
    Array shown(ElementType::Int64, {batch, 1, length});
    for (Odometer at(shown.shape()); at; ++at)
        shown.writable<int64_t>()[at.flat()] =
            at[2] < limits[at[0]] && (mask.size() == batch || at[2] >= limits[batch + at[0]]) ? 1 : 0;
    return shown;
}

// `past` of the keys come before the first query.
Array attendMasked(KernelContext& op, const std::array<Array, 3>& heads, int64_t past, int mask, int bias) {
    const auto& [queries, keys, values] = heads;
    const int64_t tokens = queries.shape()[2];
    const int64_t length = keys.shape()[2];
    const bool isCausal = op.flag("unidirectional") && tokens > 1;
    if (isCausal && past + tokens != length)
        fail("unidirectional is supported only with as many new keys as queries.");
    const Array shown = op.has(mask) ? shownKeys(op, mask, queries.shape()[0], length) : Array();
    const Array terms = op.has(bias) ? op.operand(bias).as(ElementType::Float32) : Array();
    const float penalty = op.number("mask_filter_value");
    return attend(op, queries, keys, values, [&](ScoreRow& row) {
        if (op.has(bias))
            row.add(terms);
        if (op.has(mask)) {
            const int64_t first = (row.example * shown.shape()[1] + row.token % shown.shape()[1]) * length;
            for (auto&& [score, flag] : std::views::zip(row.scores, shown.values<int64_t>().subspan(first)))
                score += flag > 0 ? 0 : penalty;
        }
        if (isCausal)
            row.hideOutside(0, past + row.token + 1);
    });
}

// Adds the stretch of `bias` from `first` on to each row.
Array withBiasFrom(const Array& rows, std::span<const float> bias, int64_t first) {
    Array sum = rows.as(ElementType::Float32).copy();
    for (int64_t i = 0; !bias.empty() && i < sum.size(); ++i)
        sum.writable<float>()[i] += bias[first + i % sum.shape().back()];
    return sum;
}

void inferMultiHead(ShapeContext& op) {
    const int64_t heads = op.integerAtLeast("num_heads", 1);
    if (op.has(6) != op.has(7))
        fail("past_key and past_value go together: wire both or neither.");
    const bool packsAll = !op.has(1);
    op.requireRank(0, packsAll ? 5 : 3);
    const Dim& batch = op.dims(0)[0];
    const Dim& tokens = op.dims(0)[1];
    const Dim size = packsAll ? op.dims(0)[4] : sizeOfHead(op, 0, op.dims(0)[2], heads);
    Dim valueSize = size;
    Dim length = tokens;
    if (packsAll) {
        op.requireDims(0, {batch, tokens, heads, 3, size});
    } else if (!op.has(2)) {
        op.requireDims(1, {batch, Dim{}, heads, 2, size});
        length = op.dims(1)[1];
    } else if (op.rank(1) == 4) {
        length = op.dims(1)[2];
        op.requireDims(1, {batch, heads, length, size});
        op.requireDims(2, {batch, heads, length, Dim{}});
        valueSize = op.dims(2)[3];
    } else {
        op.requireDims(1, {batch, Dim{}, op.dims(0)[2]});
        length = op.dims(1)[1];
        op.requireDims(2, {batch, length, Dim{}});
        valueSize = sizeOfHead(op, 2, op.dims(2)[2], heads);
    }
    op.requireDims(3, {(size * 2 + valueSize) * heads});
    if (op.has(6)) {
        op.requireDims(6, {batch, heads, Dim{}, size});
        const Dim& past = op.dims(6)[2];
        op.requireDims(7, {batch, heads, past, valueSize});
        length = op.has(8) ? past : past + length;
    }
    const Dims scores{batch, heads, tokens, length};
    if (!op.has(8)) {
        requireKeyMask(op, 4, scores);
        requireScoreBias(op, 5, scores);
    }
    op.setDims(0, {batch, tokens, valueSize * heads});
    op.setDims(1, {batch, heads, length, size});
    op.setDims(2, {batch, heads, length, valueSize});
    op.setDims(3, scores);
}

Dim multiHeadCost(const ShapeContext& op) {
    return product(op.resultDims(3)) * (op.resultDims(1).back() + op.resultDims(2).back());
}

void evaluateMultiHead(KernelContext& op) {
    if (!op.has(1) || !op.has(2))
        fail("Packed keys and values are not supported.");
    if (op.has(8) || op.has(9))
        fail("{} is not supported.", op.operandName(op.has(8) ? 8 : 9));
    if (op.wants(3))
        fail("The result qk is not supported.");
    std::array<Array, 3> heads;
    for (int part = 0; part < 3; ++part) {
        // Keys and values that come by heads have had their bias.
        heads[part] = op.rank(part) == 4
                          ? op.operand(part).as(ElementType::Float32)
                          : splitIntoHeads(withBiasFrom(op.operand(part), op.in<float>(3), part * op.shape(0)[2]),
                                           op.integer("num_heads"));
        if (part > 0 && op.has(6))
            heads[part] = concatenated(std::array{op.operand(5 + part).as(ElementType::Float32), heads[part]}, 2);
        if (part > 0)
            op.setResult(part, heads[part].copy());
    }
    op.setResult(0, attendMasked(op, heads, op.has(6) ? op.shape(6)[2] : 0, 4, 5));
}

// Attention and QAttention project their input themselves, and hold these operands in different places.
struct ProjectingOperands {
    bool isQuantised;
    int mask = isQuantised ? 5 : 3;
    int past = isQuantised ? 8 : 4;
    int scoreBias = isQuantised ? kNoSuchOperand : 5;

    explicit ProjectingOperands(const OpView& op) : isQuantised(op.opType() == "QAttention") {}
};

// Of the queries, the keys and the values.
Dims projectedWidths(const OpView& op, const Dim& all) {
    const Shape stated = op.integers("qkv_hidden_sizes");
    if (!stated.empty() && (stated.size() != 3 || stated[0] != stated[1] || std::ranges::min(stated) < 1))
        fail("qkv_hidden_sizes needs three sizes, of which the first two are equal.");
    return stated.empty() ? Dims(3, floorDiv(all, 3)) : toDims(stated);
}

void inferProjectingAttention(ShapeContext& op) {
    const ProjectingOperands at(op);
    const int64_t heads = op.integerAtLeast("num_heads", 1);
    op.requireRank(0, 3);
    op.requireRank(1, 2);
    const Dim& batch = op.dims(0)[0];
    const Dim& tokens = op.dims(0)[1];
    const Dims widths = projectedWidths(op, op.dims(1)[1]);
    const Dim all = widths[0] + widths[1] + widths[2];
    op.requireDims(1, {op.dims(0)[2], all});
    op.requireDims(2, {all});
    if (at.isQuantised) {
        for (const int ofInput : {3, 6})
            op.requireOneElement(ofInput);
        for (const int ofWeights : {4, 7})
            if (op.has(ofWeights) && product(op.dims(ofWeights)) != 1)
                op.requireDims(ofWeights, {all});
    }
    const Dim size = sizeOfHead(op, 1, widths[0], heads);
    if (sizeOfHead(op, 1, widths[2], heads) != size && (op.has(at.past) || op.wants(1)))
        fail("past and present need keys and values of one size.");
    const bool sharesBuffer = op.flag("past_present_share_buffer");
    op.requireDims(at.past, {2, batch, heads, Dim{}, size});
    const Dim length = !op.has(at.past) ? tokens : op.dims(at.past)[3] + (sharesBuffer ? 0 : tokens);
    if (!sharesBuffer) {
        requireKeyMask(op, at.mask, {batch, heads, tokens, length});
        requireScoreBias(op, at.scoreBias, {batch, heads, tokens, length});
    }
    op.setDims(0, {batch, tokens, widths[2]});
    op.setDims(1, {2, batch, heads, length, size});
}

Dim projectingAttentionCost(const ShapeContext& op) {
    const Dims widths = projectedWidths(op, op.dims(1)[1]);
    return op.dims(0)[0] * op.dims(0)[1] * (product(op.dims(1)) + op.resultDims(1)[3] * (widths[0] + widths[2]));
}

// Scales and zero points are one number, or one for each column.
Array dequantisedColumns(KernelContext& op, int operand, int scale, int zeroPoint) {
    const std::span<const float> scales = op.in<float>(scale);
    const std::span<const float> zeros = op.in<float>(zeroPoint);
    Array real = op.operand(operand).as(ElementType::Float32);
    for (auto&& [i, value] : std::views::enumerate(real.writable<float>()))
        value = (value - (zeros.empty() ? 0 : zeros[i % zeros.size()])) * scales[i % scales.size()];
    return real;
}

void evaluateProjectingAttention(KernelContext& op) {
    for (const std::string_view name : {"do_rotary", "past_present_share_buffer"})
        if (op.flag(name))
            fail("{} is not supported.", name);
    const ProjectingOperands at(op);
    const Array projected =
        matrixProduct(at.isQuantised ? dequantisedColumns(op, 0, 3, 6) : op.operand(0).as(ElementType::Float32),
                      at.isQuantised ? dequantisedColumns(op, 1, 4, 7) : op.operand(1).as(ElementType::Float32),
                      withSize(op.shape(0), 2, op.shape(1)[1]));
    const Shape widths = *toShape(projectedWidths(op, op.shape(1)[1]));
    std::array<Array, 3> heads;
    for (int part = 0; part < 3; ++part) {
        const int64_t first = part * widths[0];
        heads[part] = splitIntoHeads(withBiasFrom(cut(projected, 2, first, widths[part]), op.in<float>(2), first),
                                     op.integer("num_heads"));
        if (part > 0 && op.has(at.past)) {
            const Array past = cut(op.operand(at.past), 0, part - 1, 1).reshaped(slice(op.shape(at.past), 1));
            heads[part] = concatenated(std::array{past.as(ElementType::Float32), heads[part]}, 2);
        }
    }
    if (op.wants(1))
        op.setResult(1, stacked(std::span(heads).subspan(1), 0));
    op.setResult(0, attendMasked(op, heads, op.has(at.past) ? op.shape(at.past)[3] : 0, at.mask, at.scoreBias));
}

OpDef projectingAttention(std::string_view name, std::string_view summary) {
    return {.name = name,
            .family = OpFamily::Layer,
            .summary = summary,
            .infer = inferProjectingAttention,
            .evaluate = evaluateProjectingAttention,
            .multiplyAdds = projectingAttentionCost,
            .missing = "do_rotary, past_present_share_buffer, masks of 4 axes or of 3 × batch + 2 numbers",
            .traits = {Attends}};
}

} // namespace

std::vector<OpDef> fusedAttentionOps() {
    const std::vector<AttributeSchema> masking{
        headCountAttribute(), scoreScaleAttribute(),
        withDefault("mask_filter_value", "What is added to the score of a masked key.", -10000.0F),
        withDefault("unidirectional", "Whether a token sees only itself and those before it.", int64_t{0})};
    const std::vector<AttributeSchema> projecting = concat(
        masking, {withDefault("do_rotary", "Whether queries and keys are rotated by their positions.", int64_t{0}),
                  withDefault("past_present_share_buffer", "Whether past has room for the new tokens.", int64_t{0})});
    return {
        microsoftOp({.name = "MultiHeadAttention",
                     .family = OpFamily::Layer,
                     .summary = "Attention that adds biases to its queries, keys and values first.",
                     .infer = inferMultiHead,
                     .evaluate = evaluateMultiHead,
                     .multiplyAdds = multiHeadCost,
                     .missing = "Packed keys and values, past_sequence_length, cache_indirection, the result qk, masks "
                                "of 3 × batch + 2 numbers, unidirectional with more or fewer new keys than queries",
                     .traits = {Attends, operandsAt(Setting, 4, 8, 9)}},
                    ports({"query", "key?", "value?", "bias?", "key_padding_mask?:int32", "attention_bias?",
                           "past_key?", "past_value?", "past_sequence_length?:int32", "cache_indirection?:int32"}),
                    masking, ports({"output", "present_key?", "present_value?", "qk?"})),
        microsoftOp(projectingAttention("Attention", "Projects its input to queries, keys and values, and attends.")
                        .with({operandsAt(Setting, 3, 6)}),
                    ports({"input", "weights", "bias?", "mask_index?:int32", "past?", "attention_bias?",
                           "past_sequence_length?:int32"}),
                    concat(projecting,
                           {{"qkv_hidden_sizes", "The widths of queries, keys and values.", AttributeKind::Ints},
                            {"rotary_embedding_dim", "How many numbers of a head are rotated.", AttributeKind::Int}}),
                    ports({"output", "present?"})),
        microsoftOp(projectingAttention("QAttention", "Projects a quantised input by 8-bit weights, and attends.")
                        .with({operandsAt(Setting, 3, 4, 5, 6, 7), operandsAt(QuantisedWeights, 1)}),
                    ports({"input:Q", "weight:R", "bias", "input_scale", "weight_scale", "mask_index?:int32",
                           "input_zero_point?:Q", "weight_zero_point?:R", "past?"}),
                    projecting, ports({"output", "present?"})),
    };
}

} // namespace tensorloom::ops
