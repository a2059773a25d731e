// GroupQueryAttention and RotaryEmbedding, which ONNX Runtime's model builder writes for language models.

#include "engine/ops/families/attention_heads.h"
#include "engine/ops/families/own_schema.h"
#include "engine/ops/families/rearranging.h"

namespace tensorloom::ops {
namespace {

// The table of sines is the operand after that of cosines. Each has a column for each rotated pair.
void requireAngleTables(const ShapeContext& op, int cosines, const Dim& headSize) {
    op.requireRank(cosines, 2);
    op.requireRank(cosines + 1, 2);
    op.requireDims(cosines + 1, op.dims(cosines));
    if (less(headSize, op.dims(cosines)[1] * 2) == Truth::Yes)
        fail("{} rotates more pairs than a head of {} numbers has.", op.describe(cosines), headSize.text());
}

// `positions` has one for each token of each example.
Array rotatedHeads(KernelContext& op, const Array& heads, const Shape& positions, int cosines, int64_t pairs,
                   bool isInterleaved) {
    const Shape& table = op.shape(cosines);
    const std::span<const float> cos = op.in<float>(cosines);
    const std::span<const float> sin = op.in<float>(cosines + 1);
    Array rotated = heads.copy();
    for (Odometer at(slice(heads.shape(), 0, 3)); at; ++at) {
        const int64_t position = positions[at[0] * heads.shape()[2] + at[2]];
        if (position < 0 || position >= table[0])
            fail("{} has no row for the position {}.", op.operandName(cosines), position);
        const std::span<float> head = rotated.writable<float>().subspan(at.flat() * heads.shape()[3]);
        for (int64_t pair = 0; pair < pairs; ++pair) {
            float& x = head[isInterleaved ? 2 * pair : pair];
            float& y = head[isInterleaved ? 2 * pair + 1 : pairs + pair];
            const int64_t angle = position * table[1] + pair;
            std::tie(x, y) = std::pair(x * cos[angle] - y * sin[angle], y * cos[angle] + x * sin[angle]);
        }
    }
    return rotated;
}

// Each example's tokens count on from its start.
Shape positionsFrom(const Shape& starts, int64_t tokens) {
    Shape positions;
    for (const int64_t start : starts)
        for (int64_t token = 0; token < tokens; ++token)
            positions.push_back(kPlus(start, token));
    return positions;
}

void inferRotation(ShapeContext& op) {
    const int64_t stated = op.integerAtLeast("rotary_embedding_dim", 0);
    const int64_t heads = op.integerAtLeast("num_heads", 0);
    sameDims(op);
    op.requireRank(0, 3, 4);
    op.requireRank(2, 2);
    const Dims& dims = op.dims(0);
    const Dim& tokens = dims[dims.size() - 2];
    const Dim rotated = stated > 0 ? stated : op.dims(2)[1] * 2;
    if (dims.size() == 3 && heads == 0 && stated > 0)
        fail("rotary_embedding_dim needs num_heads.");
    if (dims.size() == 3 && heads == 0 && (rotated == 0 || equal(floorMod(dims[2], rotated), 0) == Truth::No))
        fail("The last size of {} cannot be split into heads of {} numbers.", op.describe(0), rotated.text());
    const Dim size = dims.size() == 4 ? dims[3] : heads > 0 ? sizeOfHead(op, 0, dims[2], heads) : rotated;
    requireAngleTables(op, 2, size);
    if (stated == 0 ? !op.unify(size, rotated) : stated % 2 != 0 || less(op.dims(2)[1] * 2, stated) == Truth::Yes)
        fail("{} needs a column for each rotated pair of {}.", op.describe(2), op.describe(0));
    if (op.rank(1) == 2)
        op.requireDims(1, {dims[0], tokens});
    else
        op.requireOneElement(1);
}

void evaluateRotation(KernelContext& op) {
    if (op.flag("is_packed_batching"))
        fail("is_packed_batching is not supported.");
    if (op.number("scale") != 1)
        fail("A scale other than 1 is not supported.");
    const Shape& shape = op.shape(0);
    const int64_t pairs =
        op.integer("rotary_embedding_dim") > 0 ? op.integer("rotary_embedding_dim") / 2 : op.shape(2)[1];
    if (pairs != op.shape(2)[1])
        fail("Tables with more columns than there are rotated pairs are not supported.");
    const Array heads =
        shape.size() == 4
            ? op.operand(0).as(ElementType::Float32)
            : splitIntoHeads(op.operand(0), op.flag("num_heads") ? op.integer("num_heads") : shape[2] / (2 * pairs));
    const Shape positions = op.rank(1) == 2 ? op.operand(1).toVector<int64_t>()
                                            : positionsFrom(Shape(shape[0], op.single<int64_t>(1)), heads.shape()[2]);
    const Array rotated = rotatedHeads(op, heads, positions, 2, pairs, op.flag("interleaved"));
    op.setResult(0, shape.size() == 4 ? rotated : transposed(rotated, Shape{0, 2, 1, 3}).reshaped(shape));
}

namespace grouped {
enum Operand { Query, Key, Value, PastKey, PastValue, LastKeys, Total, Cos, Sin, Positions, ScoreBias, Sinks, Scales };
}

// The cache that it gives is as long as the one that it takes, or as total_sequence_length where that is more.
void inferGroupedAttention(ShapeContext& op) {
    const int64_t heads = op.integerAtLeast("num_heads", 1);
    const int64_t keyHeads = op.integerAtLeast("kv_num_heads", 1);
    if (heads % keyHeads != 0)
        fail("The {} heads of the queries cannot share the {} of the keys evenly.", heads, keyHeads);
    for (const int first : {grouped::Key, grouped::PastKey, grouped::Cos})
        if (op.has(first) != op.has(first + 1))
            fail("{} and {} go together: wire both or neither.", op.operandName(first), op.operandName(first + 1));
    for (const int result : {1, 2})
        op.setElement(result, op.element(op.has(grouped::PastKey) ? grouped::PastKey : grouped::Query));
    op.requireRank(0, 3);
    const Dim& batch = op.dims(0)[0];
    const Dim& tokens = op.dims(0)[1];
    const Dim size = sizeOfHead(op, 0, op.dims(0)[2], op.has(grouped::Key) ? heads : heads + 2 * keyHeads);
    op.setDims(0, {batch, tokens, size * heads});
    for (const int operand : {grouped::Key, grouped::Value})
        op.requireDims(operand, {batch, tokens, size * keyHeads});
    if (op.type(grouped::LastKeys).dims && !op.unify(product(op.dims(grouped::LastKeys)), batch))
        fail("{} needs one number for each example of {}.", op.describe(grouped::LastKeys), op.describe(0));

    Dim total = op.single(grouped::Total);
    if (!total.isKnown())
        total = op.fresh("total_length", {}, 1);
    else if (!op.unify(minOf(tokens, total), tokens))
        fail("total_sequence_length is {}, which is less than the tokens of {}.", total.text(), op.describe(0));
    Dims cache{batch, keyHeads, total, size};
    if (op.has(grouped::PastKey)) {
        cache[3] = op.integer("kv_cache_bit_width") == 4 ? ceilDiv(size, 2) : size;
        op.requireDims(grouped::PastKey, {batch, keyHeads, Dim{}, cache[3]});
        op.requireDims(grouped::PastValue, op.dims(grouped::PastKey));
        cache[2] = maxOf(total, op.dims(grouped::PastKey)[2]);
    }
    op.setDims(1, cache);
    op.setDims(2, cache);
    op.setDims(3, {batch, heads, tokens, total});

    if (op.flag("do_rotary"))
        requireAngleTables(op, grouped::Cos, size);
    op.requireDims(grouped::Positions, {batch, tokens});
    op.requireDims(grouped::Sinks, {heads});
    if (op.has(grouped::ScoreBias)) {
        op.requireRank(grouped::ScoreBias, 4);
        requireScoreBias(op, grouped::ScoreBias, {batch, heads, tokens, op.dims(grouped::ScoreBias)[3]});
    }
}

Dim groupedAttentionCost(const ShapeContext& op) {
    return product(op.resultDims(0)) * op.resultDims(3).back() * 2;
}

// How many tokens of each example are in the cache already. A prompt has none, and may be padded at its end.
Shape cachedTokens(KernelContext& op) {
    const int64_t tokens = op.shape(0)[1];
    const auto total = op.single<int64_t>(grouped::Total);
    const int64_t room = op.has(grouped::PastKey) ? op.shape(grouped::PastKey)[2] : 0;
    const int64_t length =
        std::min(std::max(total, room), op.has(grouped::ScoreBias) ? op.shape(grouped::ScoreBias)[3] : INT64_MAX);
    Shape cached;
    for (const int64_t last : op.in<int64_t>(grouped::LastKeys)) {
        cached.push_back(tokens == total ? 0 : last + 1 - tokens);
        if (last < 0 || last >= length || cached.back() < 0 || cached.back() > room)
            fail("seqlens_k holds {}, which does not go with {}, a past of {} and a total of {}.", last,
                 counted(tokens, "new token"), room, total);
    }
    return cached;
}

// Each example's cached tokens, then its new ones, then zeros.
Array extendedCache(KernelContext& op, int past, const Array& added, const Shape& cached) {
    const Shape shape = op.resultShape(1);
    Array cache = Array::zeros(ElementType::Float32, shape);
    const Array before = op.has(past) ? op.operand(past).as(ElementType::Float32) : Array();
    const int64_t fresh = added.shape()[2] * shape[3];
    for (Odometer at(slice(shape, 0, 2)); at; ++at) {
        const int64_t first = at.flat() * shape[2] * shape[3];
        const int64_t kept = cached[at[0]] * shape[3];
        if (kept > 0)
            cache.copyFrom(first, before, at.flat() * before.shape()[2] * shape[3], kept);
        cache.copyFrom(first + kept, added, at.flat() * fresh, fresh);
    }
    return cache;
}

std::array<Array, 3> groupedHeads(KernelContext& op, const Shape& cached) {
    const int64_t heads = op.integer("num_heads");
    const int64_t keyHeads = op.integer("kv_num_heads");
    std::array<Array, 3> parts;
    if (op.has(grouped::Key)) {
        for (int part = 0; part < 3; ++part)
            parts[part] = splitIntoHeads(op.operand(part), part == 0 ? heads : keyHeads);
    } else {
        const Array all = splitIntoHeads(op.operand(0), heads + 2 * keyHeads);
        parts = {cut(all, 1, 0, heads), cut(all, 1, heads, keyHeads), cut(all, 1, heads + keyHeads, keyHeads)};
    }
    if (!op.flag("do_rotary"))
        return parts;
    const int64_t tokens = op.shape(0)[1];
    Shape positions =
        op.has(grouped::Positions) ? op.operand(grouped::Positions).toVector<int64_t>() : positionsFrom(cached, tokens);
    // For a prompt, ONNX Runtime reads only the first position, and counts on from it.
    if (tokens == op.single<int64_t>(grouped::Total))
        positions = positionsFrom(Shape(cached.size(), positions.empty() ? 0 : positions.front()), tokens);
    for (Array& part : std::span(parts).first(2))
        part =
            rotatedHeads(op, part, positions, grouped::Cos, op.shape(grouped::Cos)[1], op.flag("rotary_interleaved"));
    return parts;
}

void evaluateGroupedAttention(KernelContext& op) {
    if (op.has(grouped::Scales) || op.has(grouped::Scales + 1) || op.resultType(1).element != op.element(0) ||
        op.integer("kv_cache_bit_width") != 0 || op.string("k_quant_type") != "NONE" ||
        op.string("v_quant_type") != "NONE")
        fail("A quantised cache is not supported.");
    if (op.wants(3))
        fail("The result output_qk is not supported.");
    const Shape cached = cachedTokens(op);
    const auto [queries, newKeys, newValues] = groupedHeads(op, cached);
    const Array keys = extendedCache(op, grouped::PastKey, newKeys, cached);
    const Array values = extendedCache(op, grouped::PastValue, newValues, cached);
    op.setResult(1, keys);
    op.setResult(2, values);

    const Array bias = op.has(grouped::ScoreBias) ? op.operand(grouped::ScoreBias).as(ElementType::Float32) : Array();
    const std::span<const int64_t> lastKeys = op.in<int64_t>(grouped::LastKeys);
    const std::span<const float> sinks = op.in<float>(grouped::Sinks);
    const float usualSink = op.integer("smooth_softmax") == 1 ? 0 : -INFINITY;
    const float cap = op.number("softcap");
    const int64_t window = op.integer("local_window_size");
    op.setResult(0, attend(op, queries, keys, values, [&](ScoreRow& row) {
                     if (cap > 0)
                         for (float& score : row.scores)
                             score = cap * std::tanh(score / cap);
                     if (op.has(grouped::ScoreBias))
                         row.add(bias);
                     const int64_t end = std::min(cached[row.example] + row.token, lastKeys[row.example]) + 1;
                     row.hideOutside(window > 0 ? end - window : 0, end);
                     row.sink = sinks.empty() ? usualSink : sinks[row.head];
                 }));
}

std::vector<AttributeSchema> groupedAttentionAttributes() {
    return {headCountAttribute(),
            scoreScaleAttribute(),
            requiredInteger("kv_num_heads", "The number of heads of the keys and values."),
            withDefault("softcap", "Where above 0, a Tanh keeps the scores within it.", 0.0F),
            withDefault("local_window_size", "Where above 0, how many of the latest keys a query sees.", int64_t{-1}),
            withDefault("do_rotary", "Whether queries and keys are rotated by their positions.", int64_t{0}),
            withDefault("rotary_interleaved", "Whether the rotated pairs are neighbours.", int64_t{0}),
            withDefault("smooth_softmax", "1 adds a score of 0 whose share goes to no value.", int64_t{-1}),
            withDefault("qk_output", "What output_qk holds: 1 for scores, 2 for shares.", int64_t{0}),
            withDefault("k_quant_type", "How the cached keys are quantised.", std::string("NONE")),
            withDefault("v_quant_type", "How the cached values are quantised.", std::string("NONE")),
            {"kv_cache_bit_width", "The bits of a number in a quantised cache.", AttributeKind::Int}};
}

} // namespace

std::vector<OpDef> groupedAttentionOps() {
    const auto cache = [](std::string_view name) {
        return text("{}?:float32|float16|bfloat16|uint8|int8|float8e4m3fn", name);
    };
    return {
        microsoftOp({.name = "GroupQueryAttention",
                     .family = OpFamily::Layer,
                     .summary = "Causal attention over a cache, whose keys and values several heads share.",
                     .infer = inferGroupedAttention,
                     .evaluate = evaluateGroupedAttention,
                     .multiplyAdds = groupedAttentionCost,
                     .missing = "A quantised cache, the result output_qk",
                     .traits = {Attends, operandsAt(Setting, 5, 6, 7, 8, 9, 12, 13)}},
                    ports({"query", "key?", "value?", cache("past_key"), cache("past_value"), "seqlens_k:int32",
                           "total_sequence_length:int32", "cos_cache?", "sin_cache?", "position_ids?:int64",
                           "attention_bias?", "head_sink?", "k_scale?:float32", "v_scale?:float32"}),
                    groupedAttentionAttributes(),
                    ports({"output", cache("present_key"), cache("present_value"), "output_qk?"})),
        microsoftOp(
            {.name = "RotaryEmbedding",
             .family = OpFamily::Layer,
             .summary = "Rotates pairs of numbers by an angle that tells each token's position.",
             .infer = inferRotation,
             .evaluate = evaluateRotation,
             .missing = "is_packed_batching, a scale other than 1, tables wider than the rotated pairs",
             .traits = {operandsFrom(Setting, 1)}},
            ports({"input", "position_ids:int64", "cos_cache", "sin_cache"}),
            {withDefault("num_heads", "The number of heads; 0 leaves it to the tables' width.", int64_t{0}),
             withDefault("rotary_embedding_dim", "How many numbers of a head are rotated; 0 is all.", int64_t{0}),
             withDefault("interleaved", "Whether the rotated pairs are neighbours.", int64_t{0}),
             withDefault("is_packed_batching", "Whether the examples lie end to end.", int64_t{0}),
             withDefault("scale", "A factor for the positions.", 1.0F)},
            ports({"output"})),
    };
}

} // namespace tensorloom::ops
