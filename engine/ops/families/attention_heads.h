#pragma once

// What ONNX Runtime's attention ops share. Their kernels compute in float32, on arrays "by heads": batch, heads,
// tokens and numbers per head.

#include "engine/ops/families/common.h"

namespace tensorloom::ops {

// The numbers per head, where `width` of those in the last axis of the operand belong to `heads` heads.
Dim sizeOfHead(const ShapeContext& op, int operand, const Dim& width, int64_t heads);
// The table has a row for each position. Where sizes are formulas, this is noted so that preview sizes keep to it.
void requirePositions(const ShapeContext& op, int table, const Dim& positions);
// An attention_bias has the four axes of the scores, of which the first two may be 1.
void requireScoreBias(const ShapeContext& op, int operand, const Dims& scores);

// From batch, tokens and all heads side by side.
Array splitIntoHeads(const Array& tokens, int64_t heads);

// One query's scores for all keys.
struct ScoreRow {
    int64_t example;
    int64_t head;
    int64_t token;
    std::span<float> scores;
    float sink = -INFINITY; // a further score, whose share goes to no value

    // `bias` has passed requireScoreBias(), and may stop short of the last keys.
    void add(const Array& bias) const;
    void hideOutside(int64_t first, int64_t end) const;
};

// Takes arrays by heads, and gives the heads side by side. Neighbouring heads of the queries may share one of the keys
// and values. `adjust` sees each row between scaling and Softmax, on any thread.
Array attend(const OpView& op, const Array& queries, const Array& keys, const Array& values,
             const std::function<void(ScoreRow&)>& adjust);

AttributeSchema headCountAttribute();
AttributeSchema scoreScaleAttribute();

} // namespace tensorloom::ops
