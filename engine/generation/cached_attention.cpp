#include "engine/generation/cached_attention.h"

#include "engine/compute/simd/rows.h"
#include "engine/compute/workers.h"
#include "engine/ops/families/own_schema.h"
#include "engine/ops/kernel_context.h"
#include "engine/ops/shape_context.h"
#include "engine/targets/cpu/fast/view.h"

namespace tensorloom {
namespace {

enum Operand { Queries, NewKeys, NewValues, KeyCache, ValueCache, CachedCount, Mask };

// The one kernel that writes to its operands.
void evaluateCachedAttention(KernelContext& op) {
    const int64_t heads = op.shape(Queries)[1];
    const int64_t fed = op.shape(Queries)[2];
    const int64_t cached = op.single<int64_t>(CachedCount);
    const int64_t total = cached + fed;
    const int64_t fewHeads = op.shape(KeyCache)[1];
    const auto rowsOf = [&](int buffer, int64_t head) {
        const Shape& shape = op.shape(buffer);
        return FloatRows{op.operand(buffer).values<float>().data() + head * shape[2] * shape[3], total, shape[3],
                         shape[3]};
    };
    for (const auto& [from, to] : {std::pair{NewKeys, KeyCache}, {NewValues, ValueCache}})
        for (int64_t head = 0; head < fewHeads; ++head) {
            const FloatRows rows = rowsOf(to, head);
            std::copy_n(op.in<float>(from).data() + head * fed * rows.length, fed * rows.length,
                        const_cast<float*>(rows.first) + cached * rows.length);
        }
    const float* queries = op.in<float>(Queries).data();
    const float* mask = op.has(Mask) ? op.in<float>(Mask).data() : nullptr;
    const Shape maskShape = mask ? op.shape(Mask) : Shape{};
    const Shape maskStrides = cpu::View{0, ElementType::Float32, maskShape, rowMajorStrides(maskShape)}
                                  .broadcastTo({1, heads, fed, total})
                                  .strides;
    const SoftmaxForm form{op.number("scale"), op.flag("zeroes_nan")};
    const bool isCausal = op.flag("is_causal");
    const int64_t window = op.integer("window");
    float* result = op.out<float>(0).data();
    const int64_t workers = workerCount();
    std::vector<float> allScores(workers * total);
    forItemsOfWorkers(workers, heads * fed, total * op.shape(KeyCache)[3], [&](int64_t worker, int64_t item) {
        const int64_t head = item / fed;
        const int64_t end = isCausal ? cached + item % fed + 1 : total;
        const int64_t first = window > 0 ? std::max(end - window, int64_t{0}) : 0;
        const auto seen = [&](FloatRows rows) {
            return FloatRows{rows.first + first * rows.length, end - first, rows.length, rows.length};
        };
        const FloatRows keys = seen(rowsOf(KeyCache, head / (heads / fewHeads)));
        const FloatRows values = seen(rowsOf(ValueCache, head / (heads / fewHeads)));
        float* scores = &allScores[worker * total];
        dotWithRows(queries + item * keys.length, keys, scores);
        softmaxOfRow(form, scores, mask ? mask + head * maskStrides[1] + item % fed * maskStrides[2] + first : nullptr,
                     scores, end - first);
        sumWeightedRows(scores, values, result + item * values.length);
    });
}

void inferCachedAttention(ShapeContext& op) {
    for (const int operand : {Queries, NewKeys, NewValues, KeyCache, ValueCache})
        op.requireRank(operand, 4);
    const Dims& queries = op.dims(Queries);
    const Dim& room = op.dims(KeyCache)[2];
    const Dim& fewHeads = op.dims(KeyCache)[1];
    const Dim& width = op.dims(ValueCache)[3];
    op.requireDims(Queries, {1, fewHeads * floorDiv(queries[1], fewHeads), queries[2], queries[3]});
    op.requireDims(NewKeys, {1, fewHeads, queries[2], queries[3]});
    op.requireDims(NewValues, {1, fewHeads, queries[2], width});
    op.requireDims(KeyCache, {1, fewHeads, room, queries[3]});
    op.requireDims(ValueCache, {1, fewHeads, room, width});
    if (const Dim total = op.single(CachedCount) + queries[2]; total.number()) {
        if (op.single(CachedCount).number() < 0 || less(room, total) == Truth::Yes ||
            (op.has(Mask) && equal(product(op.dims(Mask)), 1) == Truth::Yes && total != 1))
            fail("The cache has no room for {} tokens.", total.text());
        if (op.has(Mask))
            op.requireBroadcastsTo(Mask, {1, queries[1], queries[2], total});
    }
    op.setDims(0, {1, queries[1], queries[2], width});
}

} // namespace

void registerCachedAttention() {
    [[maybe_unused]] static const bool kIsDone = registerOp(ops::withSchema(
        {.name = "CachedAttention",
         .family = OpFamily::Layer,
         .summary = "Attention that appends to its cache.",
         .infer = inferCachedAttention,
         .evaluate = evaluateCachedAttention},
        kDecodingDomain, ops::ports({"Q", "K", "V", "keys:float32", "values:float32", "cached:int64", "mask?"}),
        {ops::withDefault("scale", "Of the scores.", 1.0F),
         ops::withDefault("is_causal", "Whether a query sees no later key.", int64_t{0}),
         ops::withDefault("window", "Where above 0, how many of the latest keys a query sees.", int64_t{0}),
         ops::withDefault("zeroes_nan", "Whether a row that is all masked gives zeros.", int64_t{0})},
        ops::ports({"Y"})));
}

} // namespace tensorloom
