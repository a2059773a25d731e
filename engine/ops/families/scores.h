#pragma once

// What the predictors of the domain ai.onnx.ml share: rows of features go in, and scores or labels come out.

#include "engine/ops/families/common.h"

namespace tensorloom::ops {

inline constexpr std::string_view kMlDomain = "ai.onnx.ml";

// In the order of TreeEnsemble's numbers for them.
enum class PostTransform { None, Softmax, Logistic, SoftmaxZero, Probit };

PostTransform postTransformOf(const OpView& op);
void applyPostTransform(PostTransform transform, std::span<double> scores);

// The first operand is a table of features, or one row of it.
Dim rowCount(const ShapeContext& op);

// The integers or strings that name the classes.
Array classLabels(const OpView& op);
// A label for each row, and a score for each row and class.
void inferClassifier(ShapeContext& op);
// Gives both results from the scores in `op.out<double>(1)`. The first of equal scores wins.
void finishClassifier(KernelContext& op);

} // namespace tensorloom::ops
