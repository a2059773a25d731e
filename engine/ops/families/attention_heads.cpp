#include "engine/ops/families/attention_heads.h"

#include "engine/ops/families/linear.h"
#include "engine/ops/families/own_schema.h"

namespace tensorloom::ops {
namespace {

void turnIntoShares(const ScoreRow& row) {
    const float largest = std::ranges::fold_left(row.scores, row.sink, kLarger);
    float total = std::exp(row.sink - largest);
    for (float& score : row.scores) {
        score = std::exp(score - largest);
        total += score;
    }
    for (float& score : row.scores)
        score /= total;
}

} // namespace

Dim sizeOfHead(const ShapeContext& op, int operand, const Dim& width, int64_t heads) {
    if (width == 0 || equal(floorMod(width, heads), 0) == Truth::No)
        fail("{} numbers of {} cannot be split into {} heads.", width.text(), op.describe(operand), heads);
    return floorDiv(width, heads);
}

void requirePositions(const ShapeContext& op, int table, const Dim& positions) {
    if (!op.unify(minOf(positions, op.dims(table)[0]), positions))
        fail("{} has too few rows for {} positions.", op.describe(table), positions.text());
}

void requireScoreBias(const ShapeContext& op, int operand, const Dims& scores) {
    if (!op.has(operand) || !op.type(operand).dims)
        return;
    op.requireDims(operand, {Dim{}, Dim{}, scores[2], scores[3]});
    op.requireBroadcastsTo(operand, scores);
}

Array splitIntoHeads(const Array& tokens, int64_t heads) {
    const Shape& shape = tokens.shape();
    return transposed(tokens.as(ElementType::Float32).reshaped({shape[0], shape[1], heads, shape[2] / heads}),
                      Shape{0, 2, 1, 3});
}

void ScoreRow::add(const Array& bias) const {
    const Shape& shape = bias.shape();
    const int64_t row = (example % shape[0] * shape[1] + head % shape[1]) * shape[2] + token;
    for (auto&& [score, term] : std::views::zip(scores, bias.values<float>().subspan(row * shape[3], shape[3])))
        score += term;
}

void ScoreRow::hideOutside(int64_t first, int64_t end) const {
    for (int64_t key = 0; key < std::ssize(scores); ++key)
        if (key < first || key >= end)
            scores[key] = -INFINITY;
}

Array attend(const OpView& op, const Array& queries, const Array& keys, const Array& values,
             const std::function<void(ScoreRow&)>& adjust) {
    const int64_t batch = queries.shape()[0];
    const int64_t heads = queries.shape()[1];
    const int64_t tokens = queries.shape()[2];
    const int64_t size = queries.shape()[3];
    const int64_t length = keys.shape()[2];
    const int64_t valueSize = values.shape()[3];
    if (batch * tokens == 0 || length == 0)
        return Array::zeros(ElementType::Float32, {batch, tokens, heads * valueSize});

    // The heads that share keys count as further rows of one matrix.
    const Shape rows{batch, keys.shape()[1], heads / keys.shape()[1] * tokens};
    Array scores = matrixProduct(queries.reshaped(concat(rows, {size})), transposed(keys, Shape{0, 1, 3, 2}),
                                 concat(rows, {length}));
    const float scale = op.number("scale") != 0 ? op.number("scale") : 1 / std::sqrt(static_cast<float>(size));
    parallelFor(batch * heads * tokens, 8 * length, [&, all = scores.writable<float>()](int64_t begin, int64_t end) {
        for (int64_t index = begin; index < end; ++index) {
            ScoreRow row{index / tokens / heads, index / tokens % heads, index % tokens,
                         all.subspan(index * length, length)};
            for (float& score : row.scores)
                score *= scale;
            adjust(row);
            turnIntoShares(row);
        }
    });
    const Array mixed = matrixProduct(scores, values, concat(rows, {valueSize}));
    return transposed(mixed.reshaped({batch, heads, tokens, valueSize}), Shape{0, 2, 1, 3})
        .reshaped({batch, tokens, heads * valueSize});
}

AttributeSchema headCountAttribute() {
    return requiredInteger("num_heads", "The number of heads of the queries.");
}

AttributeSchema scoreScaleAttribute() {
    return withDefault("scale", "A factor for the scores; 0 means one over the root of a head's size.", 0.0F);
}

} // namespace tensorloom::ops
