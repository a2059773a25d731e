#include "engine/ops/families/forest.h"
#include "engine/ops/families/scores.h"

namespace tensorloom::ops {
namespace {

// In the order of TreeEnsemble's numbers for them.
enum class Aggregate { Average, Sum, Min, Max };

Aggregate aggregateOf(const OpView& op) {
    if (op.opType() != "TreeEnsemble") {
        const std::string name = op.choice("aggregate_function", {"SUM", "AVERAGE", "MIN", "MAX"});
        return name == "SUM"   ? Aggregate::Sum
               : name == "MIN" ? Aggregate::Min
               : name == "MAX" ? Aggregate::Max
                               : Aggregate::Average;
    }
    const int64_t number = op.integerAtLeast("aggregate_function", 0);
    if (number > static_cast<int64_t>(Aggregate::Max))
        fail("aggregate_function must be at most 3, and is {}.", number);
    return static_cast<Aggregate>(number);
}

void checkForest(const ShapeContext& op, int64_t targets) {
    const Forest forest(op);
    for (const Forest::Vote& vote : forest.allVotes())
        if (vote.target < 0 || vote.target >= targets)
            fail("A leaf votes for column {}, and the result has {}.", vote.target, counted(targets, "column"));
    if (const int64_t bases = std::ssize(numbersOrTensor(op, "base_values")); bases > 1 && bases != targets)
        fail("base_values needs a number for each of the result's {}, and has {}.", counted(targets, "column"), bases);
    if (less(op.dims(0).back(), forest.featuresNeeded()) == Truth::Yes)
        fail("The trees read {}, and {} has fewer.", counted(forest.featuresNeeded(), "feature"), op.describe(0));
}

void combineVotes(const Forest& forest, Aggregate aggregate, const double* features, std::span<double> scores) {
    const bool picksOne = aggregate == Aggregate::Min || aggregate == Aggregate::Max;
    std::ranges::fill(scores, picksOne ? NAN : 0);
    for (int64_t tree = 0; tree < forest.treeCount(); ++tree) {
        for (const auto [target, weight] : forest.votesOf(tree, features)) {
            double& score = scores[target];
            score = !picksOne                     ? score + weight
                    : aggregate == Aggregate::Min ? std::fmin(score, weight)
                                                  : std::fmax(score, weight);
        }
    }
    for (double& score : scores) {
        if (picksOne && std::isnan(score))
            score = 0;
        if (aggregate == Aggregate::Average)
            score /= static_cast<double>(std::max<int64_t>(forest.treeCount(), 1));
    }
}

// Fills a result with each row's combined votes, and passes the row to `finish`.
void scoreRows(KernelContext& op, const Forest& forest, int result,
               const std::function<void(std::span<double>)>& finish) {
    const Aggregate aggregate = aggregateOf(op);
    const Shape shape = op.resultShape(result);
    const double* x = op.in<double>(0).data();
    const std::span<double> y = op.out<double>(result);
    parallelFor(shape[0], 32 * forest.treeCount(), [&](int64_t begin, int64_t end) {
        for (int64_t row = begin; row < end; ++row) {
            const std::span<double> scores = y.subspan(row * shape[1], shape[1]);
            combineVotes(forest, aggregate, x + row * op.shape(0).back(), scores);
            finish(scores);
        }
    });
}

void addBases(std::span<double> scores, const std::vector<double>& bases) {
    for (size_t i = 0; i < scores.size() && !bases.empty(); ++i)
        scores[i] += bases[i % bases.size()];
}

void inferRegressor(ShapeContext& op) {
    postTransformOf(op);
    aggregateOf(op);
    const int64_t targets = op.integerAtLeast("n_targets", 1, 1);
    op.setDims(0, {rowCount(op), targets});
    checkForest(op, targets);
}

void evaluateRegressor(KernelContext& op) {
    const std::vector<double> bases = numbersOrTensor(op, "base_values");
    const PostTransform transform = postTransformOf(op);
    scoreRows(op, madeOnce<Forest>(op), 0, [&](std::span<double> scores) {
        addBases(scores, bases);
        applyPostTransform(transform, scores);
    });
}

void inferTreeClassifier(ShapeContext& op) {
    inferClassifier(op);
    checkForest(op, classLabels(op).size());
}

// Exporters give two classes one score, that of the second, and ONNX leaves its meaning open. We take it for a
// probability where no weight is negative and nothing squashes it, as a random forest's is; else for a margin.
struct ClassifyingForest {
    Forest forest;
    bool hasOneScore;
    bool scoreIsProbability;

    explicit ClassifyingForest(const OpView& op) : forest(op) {
        const std::vector<Forest::Vote> votes = forest.allVotes();
        hasOneScore = classLabels(op).size() == 2 && std::ranges::all_of(votes, [&](const Forest::Vote& vote) {
                          return vote.target == votes[0].target;
                      });
        scoreIsProbability =
            (postTransformOf(op) == PostTransform::None || postTransformOf(op) == PostTransform::Probit) &&
            std::ranges::all_of(votes, [](const Forest::Vote& vote) { return vote.weight >= 0; });
    }
};

void evaluateTreeClassifier(KernelContext& op) {
    const ClassifyingForest& model = madeOnce<ClassifyingForest>(op);
    const std::vector<double> bases = numbersOrTensor(op, "base_values");
    scoreRows(op, model.forest, 1, [&](std::span<double> scores) {
        if (model.hasOneScore)
            scores[1] += scores[0];
        addBases(scores, bases);
        if (model.hasOneScore)
            scores[0] = (model.scoreIsProbability ? 1 : 0) - scores[1];
    });
    finishClassifier(op);
}

OpDef treeOp(std::string_view name, std::string_view summary, void (*infer)(ShapeContext&),
             void (*evaluate)(KernelContext&)) {
    return {.name = name,
            .family = OpFamily::ClassicalMl,
            .summary = summary,
            .infer = infer,
            .evaluate = evaluate,
            .domain = kMlDomain};
}

} // namespace

std::vector<OpDef> treeEnsembleOps() {
    return {
        treeOp("TreeEnsemble", "Combines the scores of many decision trees.", inferRegressor, evaluateRegressor),
        treeOp("TreeEnsembleRegressor", "Predicts numbers with many decision trees.", inferRegressor,
               evaluateRegressor),
        treeOp("TreeEnsembleClassifier", "Picks the class that many decision trees vote for.", inferTreeClassifier,
               evaluateTreeClassifier),
    };
}

} // namespace tensorloom::ops
