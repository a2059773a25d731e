// Attention and its companions. All of them run by their ONNX bodies.

#include "engine/ops/families/common.h"

namespace tensorloom::ops {
namespace {

// An operand as batch, heads, tokens and numbers per head. With 3 axes, the last holds all heads side by side.
struct Heads {
    Dim batch;
    Dim count;
    Dim tokens;
    Dim size;
};

Heads headsOf(const ShapeContext& op, int operand, std::string_view countName) {
    op.requireRank(operand, 3, 4);
    const Dims& dims = op.dims(operand);
    if (dims.size() == 4) {
        if (op.integer(countName) != 0 && !op.unify(dims[1], op.integer(countName)))
            fail("{} is {}, but {} has {} heads.", countName, op.integer(countName), op.describe(operand),
                 dims[1].text());
        return {dims[0], dims[1], dims[2], dims[3]};
    }
    if (!op.hasAttribute(countName))
        fail("{} has 3 axes, so {} must say how many heads its last one holds.", op.describe(operand), countName);
    const int64_t count = op.integerAtLeast(countName, 1);
    if (equal(floorMod(dims[2], count), 0) == Truth::No)
        fail("The last size of {} cannot be split into {} heads.", op.describe(operand), count);
    return {dims[0], count, dims[1], floorDiv(dims[2], count)};
}

// The first three operands, checked against each other.
struct QueryKeyValue {
    Heads query;
    Heads key;
    Heads value;

    explicit QueryKeyValue(const ShapeContext& op)
        : query(headsOf(op, 0, "q_num_heads")), key(headsOf(op, 1, "kv_num_heads")),
          value(headsOf(op, 2, "kv_num_heads")) {
        const auto requireSame = [&](int first, int second, const Dim& a, const Dim& b, std::string_view what) {
            if (!op.unify(a, b))
                fail("{} and {} need the same {}, and have {} and {}.", op.describe(first), op.describe(second), what,
                     a.text(), b.text());
        };
        for (const int operand : {1, 2}) {
            requireSame(0, operand, op.rank(0), op.rank(operand), "number of axes");
            requireSame(0, operand, query.batch, op.dims(operand)[0], "batch size");
        }
        requireSame(0, 1, query.size, key.size, "head size");
        requireSame(1, 2, key.count, value.count, "number of heads");
        requireSame(1, 2, key.tokens, value.tokens, "number of tokens");
        if (key.count == 0 || equal(floorMod(query.count, key.count), 0) == Truth::No)
            fail("The {} heads of {} cannot share the {} heads of {} evenly.", query.count.text(), op.describe(0),
                 key.count.text(), op.describe(1));
    }
};

// A mask may cover only the first tokens; the others are then hidden.
void requireMask(const ShapeContext& op, Dims scores) {
    if (!op.has(3) || !op.type(3).dims)
        return;
    op.requireRank(3, 1, 4);
    if (less(scores.back(), op.dims(3).back()) != Truth::Yes)
        scores.back() = op.dims(3).back();
    op.requireBroadcastsTo(3, scores);
}

void inferAttention(ShapeContext& op) {
    if (const int64_t mode = op.integerAtLeast("qk_matmul_output_mode", 0); mode > 3)
        fail("qk_matmul_output_mode must be at most 3, and is {}.", mode);
    if (op.has(4) != op.has(5))
        fail("past_key and past_value go together: wire both or neither.");
    const auto [query, key, value] = QueryKeyValue(op);
    Dim tokens = key.tokens;
    if (op.has(4)) {
        op.requireRank(4, 4);
        const Dim& past = op.dims(4)[2];
        op.requireDims(4, {query.batch, key.count, past, key.size});
        op.requireDims(5, {query.batch, key.count, past, value.size});
        tokens = tokens + past;
    }
    op.requireDims(6, {query.batch});
    const Dims scores{query.batch, query.count, query.tokens, tokens};
    requireMask(op, scores);
    op.setDims(0, op.rank(0) == 4 ? Dims{query.batch, query.count, query.tokens, value.size}
                                  : Dims{query.batch, query.tokens, query.count * value.size});
    op.setDims(1, {query.batch, key.count, tokens, key.size});
    op.setDims(2, {query.batch, key.count, tokens, value.size});
    op.setDims(3, scores);
}

Dim attentionCost(const ShapeContext& op) {
    return product(op.resultDims(3)) * (op.resultDims(1).back() + op.resultDims(2).back());
}

void inferLinearAttention(ShapeContext& op) {
    const std::string rule = op.choice("update_rule", {"gated_delta", "linear", "gated", "delta"});
    for (const auto& [operand, isNeeded] : {std::pair{4, rule.starts_with("gated")}, {5, rule.ends_with("delta")}})
        if (isNeeded != op.has(operand))
            fail("The update rule \"{}\" {} {}.", rule, isNeeded ? "needs" : "takes no", op.operandName(operand));
    op.requireRank(0, 3);
    const auto [query, key, value] = QueryKeyValue(op);
    if (!op.unify(query.tokens, key.tokens))
        fail("{} and {} need the same number of tokens.", op.describe(0), op.describe(1));
    const Dims state{query.batch, key.count, key.size, value.size};
    op.requireDims(3, state);
    for (const auto& [operand, otherWidth] : {std::pair{4, key.count * key.size}, {5, Dim(1)}}) {
        if (!op.has(operand) || !op.type(operand).dims)
            continue;
        op.requireDims(operand, {query.batch, query.tokens, Dim{}});
        const Dim& width = op.dims(operand).back();
        if (equal(width, key.count) == Truth::No && equal(width, otherWidth) == Truth::No)
            fail("The last size of {} must be {} or {}.", op.describe(operand), key.count.text(), otherWidth.text());
    }
    op.setDims(0, {query.batch, query.tokens, query.count * value.size});
    op.setDims(1, state);
    op.setElement(1, op.element(op.has(3) ? 3 : 0));
}

// For each token the state is written once, read by each query head, and read once more by the delta rules.
Dim linearAttentionCost(const ShapeContext& op) {
    const int64_t passes = 1 + op.integer("q_num_heads") / op.integer("kv_num_heads") + (op.has(5) ? 1 : 0);
    return product(op.resultDims(1)) * op.dims(0)[1] * passes;
}

void inferRotaryEmbedding(ShapeContext& op) {
    const int64_t stated = op.integerAtLeast("rotary_embedding_dim", 0);
    const Heads heads = headsOf(op, 0, "num_heads");
    const Dim rotated = stated > 0 ? stated : heads.size;
    if (equal(floorMod(rotated, 2), 0) == Truth::No || less(heads.size, rotated) == Truth::Yes)
        fail("It rotates pairs, so it cannot rotate {} of the {} numbers in each head of {}.", rotated.text(),
             heads.size.text(), op.describe(0));
    sameDims(op);
    const Dims positions{heads.batch, heads.tokens};
    op.requireBroadcastsTo(3, positions);
    for (const int cache : {1, 2}) {
        op.requireRank(cache, op.has(3) ? 2 : 3);
        if (!op.unify(op.dims(cache).back(), floorDiv(rotated, 2)))
            fail("The last size of {} must be {}: one for each rotated pair of {}.", op.describe(cache),
                 floorDiv(rotated, 2).text(), op.describe(0));
        if (!op.has(3))
            op.requireBroadcastsTo(cache, concat(positions, {op.dims(cache).back()}));
    }
    if (op.has(3))
        op.requireRank(3, 2);
}

void inferCausalConv(ShapeContext& op) {
    op.choice("activation", {"none", "silu", "swish"});
    op.requireRank(0, 3);
    op.requireRank(1, 3);
    const Dim& channels = op.dims(0)[1];
    const Dim& taps = op.dims(1)[2];
    if (taps == 0)
        fail("The filters in {} are empty.", op.describe(1));
    const Dims state{op.dims(0)[0], channels, taps - 1};
    op.requireDims(1, {channels, 1, taps});
    op.requireDims(2, {channels});
    op.requireDims(3, state);
    sameDims(op);
    op.setDims(1, state);
}

} // namespace

std::vector<OpDef> attentionOps() {
    return {
        {.name = "Attention",
         .family = OpFamily::Layer,
         .summary = "Mixes values by how well their keys match each query.",
         .infer = inferAttention,
         .multiplyAdds = attentionCost,
         .traits = {Attends}},
        {.name = "LinearAttention",
         .family = OpFamily::Layer,
         .summary = "Attention through a state of fixed size, token by token.",
         .infer = inferLinearAttention,
         .multiplyAdds = linearAttentionCost},
        {.name = "RotaryEmbedding",
         .family = OpFamily::Layer,
         .summary = "Rotates pairs of numbers by an angle that tells each token's position.",
         .infer = inferRotaryEmbedding,
         .multiplyAdds = [](const ShapeContext&) { return Dim(0); },
         .traits = {operandsFrom(Setting, 1)}},
        {.name = "CausalConvWithState",
         .family = OpFamily::Layer,
         .summary = "Filters each channel over its past, carrying the last values on.",
         .infer = inferCausalConv,
         .multiplyAdds = [](const ShapeContext& op) { return product(op.dims(0)) * op.dims(1)[2]; },
         .traits = {Convolves}},
    };
}

} // namespace tensorloom::ops
