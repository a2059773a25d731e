#include "engine/ops/families/scores.h"

#include "engine/compute/vector_math.h"
#include "engine/ops/families/rearranging.h"

#include <numbers>

namespace tensorloom::ops {
namespace {

// The point below which a normal distribution has this probability, by bisection.
double probit(double probability) {
    if (!(probability > 0 && probability < 1))
        return probability == 0 ? -INFINITY : probability == 1 ? INFINITY : NAN;
    constexpr int kHalvings = 60;
    double point = 0;
    double step = 20;
    for (int i = 0; i < kHalvings; ++i, step /= 2)
        point += std::erfc(-point / std::numbers::sqrt2) / 2 < probability ? step : -step;
    return point;
}

void softmaxOfNonZero(std::span<double> scores) {
    if (std::ranges::count(scores, 0.0) == std::ssize(scores))
        return;
    std::ranges::replace(scores, 0.0, lowestOf<double>());
    softmaxRow<double>(scores, scores, false);
}

} // namespace

PostTransform postTransformOf(const OpView& op) {
    const std::initializer_list<std::string_view> names{"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"};
    const int64_t number = op.opType() == "TreeEnsemble"
                               ? op.integerAtLeast("post_transform", 0)
                               : std::ranges::find(names, op.choice("post_transform", names)) - names.begin();
    if (number >= std::ssize(names))
        fail("post_transform must be at most {}, and is {}.", names.size() - 1, number);
    return static_cast<PostTransform>(number);
}

void applyPostTransform(PostTransform transform, std::span<double> scores) {
    switch (transform) {
    case PostTransform::None: break;
    case PostTransform::Softmax: softmaxRow<double>(scores, scores, false); break;
    case PostTransform::Logistic: applyMath<double>(MathFunction::Sigmoid, scores, scores); break;
    case PostTransform::SoftmaxZero: softmaxOfNonZero(scores); break;
    case PostTransform::Probit: std::ranges::transform(scores, scores.begin(), probit); break;
    }
}

Dim rowCount(const ShapeContext& op) {
    op.requireRank(0, 1, 2);
    return op.rank(0) == 1 ? 1 : op.dims(0)[0];
}

Array classLabels(const OpView& op) {
    const std::vector<std::string> names = op.strings("classlabels_strings");
    const Shape numbers = concat(op.integers("classlabels_int64s"), op.integers("classlabels_ints"));
    if (names.empty() == numbers.empty())
        fail("It needs its class labels either as strings or as integers.");
    return names.empty() ? Array::list(numbers) : Array::list(names);
}

void inferClassifier(ShapeContext& op) {
    postTransformOf(op);
    const Array labels = classLabels(op);
    op.setElement(0, labels.type());
    op.setDims(0, {rowCount(op)});
    op.setDims(1, {rowCount(op), labels.size()});
}

void finishClassifier(KernelContext& op) {
    const Array labels = classLabels(op);
    const bool answersYesOrNo = labels.size() == 1;
    const PostTransform transform = postTransformOf(op);
    Shape winners(op.resultShape(0)[0]);
    for (int64_t row = 0; row < std::ssize(winners); ++row) {
        const std::span<double> scores = op.out<double>(1).subspan(row * labels.size(), labels.size());
        winners[row] = answersYesOrNo ? int64_t{scores[0] > 0} : std::ranges::max_element(scores) - scores.begin();
        applyPostTransform(transform, scores);
    }
    op.setResult(0, answersYesOrNo ? Array::list(winners).as(labels.type()) : take(labels, 0, winners));
}

} // namespace tensorloom::ops
