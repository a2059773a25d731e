#include "engine/autodiff/rule.h"

namespace tensorloom::autodiff {
namespace {

bool hasAxes(const Chain& op) {
    return op.has(1) && op.x(1).facts().type.shape() != Shape{0};
}

// A tensor of the result's shape, made to broadcast against the operand.
Term aligned(const Chain& op, const Term& reduced) {
    return op.flag("keepdims") || !hasAxes(op) ? reduced : call("Unsqueeze", {reduced, op.x(1)});
}

// The same reduction of another tensor, with the axes kept.
Term reducedBy(std::string_view type, const Chain& op, const Term& x) {
    return call(type, {x, op.x(1)}, op.attributes({"noop_with_empty_axes"}));
}

Term seedOf(const Chain& op) {
    return aligned(op, op.seed());
}

Term countOf(const Term& x) {
    return call("ReduceProd", {x.shape()}, {whole("keepdims", 0)});
}

void mean(Chain& op) {
    const Term x = op.x();
    std::optional<int64_t> count;
    if (const auto axes = op.knownIntegers(1); axes && !axes->empty() && x.facts().type.dims) {
        Dims reduced;
        for (const int64_t axis : normalAxes(*axes, x.rank()))
            reduced.push_back(x.dims()[axis]);
        count = product(reduced).number();
    } else if (x.facts().type.shape() && op.y().facts().type.shape()) {
        count = floorDiv(product(x.dims()), maxOf(product(op.y().dims()), 1)).number();
    }
    const Term divisor = count ? x.number(static_cast<double>(*count))
                               : cast(countOf(x) / call("Max", {countOf(op.y()), x.integer(1)}), x.element);
    op.add(0, expand(seedOf(op) / divisor, x.shape()));
}

// Elements that tie share the gradient equally.
void extremeAlongAxes(Chain& op) {
    const Term wins = cast(call("Equal", {op.x(), aligned(op, op.y())}), op.x().element);
    op.add(0, wins * (seedOf(op) / reducedBy("ReduceSum", op, wins)));
}

// The product of all the others, found without dividing by a zero.
void productOf(Chain& op) {
    const Term x = op.x();
    const Term isZero = call("Equal", {x, x.number(0)});
    const Term zero = cast(isZero, x.element);
    const Term safe = x + zero;
    const Term noOtherZero = call("Equal", {reducedBy("ReduceSum", op, zero), zero});
    op.add(0, masked(noOtherZero, seedOf(op) * reducedBy("ReduceProd", op, safe) / safe));
}

void length(Chain& op) {
    op.add(0, op.x() * aligned(op, op.seed() / where(greater(op.y(), 0), op.y(), op.y().number(1))));
}

Term summedBackwards(const Chain& op, const Term& x) {
    return call("CumSum", {x, op.x(1)},
                {whole("exclusive", op.integer("exclusive")), whole("reverse", op.flag("reverse") ? 0 : 1)});
}

// The softmax less the labels' one-hot rows, each times the weight of its example.
void crossEntropy(Chain& op) {
    const Term scores = op.x();
    const Term odds = call("Softmax", {scores}, {whole("axis", 1)});
    if (op.hasSeed(1))
        op.add(0, op.seed(1) - odds * sumOver(op.seed(1), {1}, true));
    if (!op.hasSeed(0))
        return;
    Term labels = cast(op.x(1), ElementType::Int64);
    Term weights;
    if (op.hasAttribute("ignore_index")) {
        const Term counts = call("Not", {call("Equal", {labels, labels.integer(op.integer("ignore_index"))})});
        labels = masked(counts, labels);
        weights = cast(counts, scores.element);
    }
    if (op.has(2))
        weights = weights ? weights * call("Gather", {op.x(2), labels}) : call("Gather", {op.x(2), labels});
    Term factor = op.seed();
    if (op.string("reduction") == "mean") {
        const std::optional<Shape> shape = op.x(1).facts().type.shape();
        factor = factor / (weights ? call("ReduceSum", {weights}, {whole("keepdims", 0)})
                           : shape ? scores.number(static_cast<double>(elementCount(*shape)))
                                   : cast(countOf(op.x(1)), scores.element));
    }
    if (weights || op.string("reduction") == "none")
        factor = unsqueeze(weights ? factor * weights : factor, {1});
    const Term classes = unsqueeze(positions(scores.size(1)), axesFrom(1, scores.rank() - 1));
    op.add(0, (odds - cast(call("Equal", {unsqueeze(labels, {1}), classes}), scores.element)) * factor);
}

} // namespace

std::vector<Rule> reductionRules() {
    return {
        {"ReduceSum", [](Chain& op) { op.add(0, expand(seedOf(op), op.x().shape())); }},
        {"ReduceMean", mean},
        {"ReduceMax", extremeAlongAxes},
        {"ReduceMin", extremeAlongAxes},
        {"ReduceProd", productOf},
        {"ReduceL1", [](Chain& op) { op.add(0, seedOf(op) * call("Sign", {op.x()})); }},
        {"ReduceL2", length},
        {"ReduceSumSquare", [](Chain& op) { op.add(0, op.x() * (seedOf(op) * 2)); }},
        {"ReduceLogSum",
         [](Chain& op) { op.add(0, expand(aligned(op, op.seed() * call("Exp", {-op.y()})), op.x().shape())); }},
        {"ReduceLogSumExp", [](Chain& op) { op.add(0, seedOf(op) * call("Exp", {op.x() - aligned(op, op.y())})); }},
        {"CumSum", [](Chain& op) { op.add(0, summedBackwards(op, op.seed())); }},
        {"SoftmaxCrossEntropyLoss", crossEntropy, kFirstOperand},
        {.type = "NegativeLogLikelihoodLoss", .operands = kFirstOperand},
    };
}

} // namespace tensorloom::autodiff
