// Ops that make values from a description: constants, ranges and random draws.

#include "engine/graph/queries.h"
#include "engine/ops/families/common.h"
#include "engine/tensor/convert.h"

#include <numeric>
#include <ranges>

namespace tensorloom::ops {
namespace {

Stored valueOf(const OpView& op) {
    const auto attributes = op.resolved().attributes();
    auto own = attributes | std::views::filter([](const Attribute& each) { return !each.name.starts_with("__"); });
    Stored value = std::ranges::distance(own) == 1 ? valueOfConstantOp(own.front()) : nullptr;
    if (!value)
        fail("It needs exactly one attribute, which holds its value.");
    if (!value->problem().empty())
        fail("{}", value->problem());
    return value;
}

// Before opset 12 the value is always a tensor, and before 9 a floating-point one.
void changeConstant(VersionChange& op) {
    const bool becomesWeights = op.fallsBelow(9) && !isFloat(valueOf(op)->type());
    if (!becomesWeights && (!op.fallsBelow(12) || op.hasAttribute("value")))
        return;
    const Array value = orFail(valueOf(op)->load());
    op.removeAttribute(op.resolved().attributes().front().name);
    if (becomesWeights) {
        op.setOperand(0, op.addConstant(value, "value"));
        op.setOpType("Identity");
    } else {
        op.setAttribute("value", store(value));
    }
}

Array fillOf(const OpView& op) {
    const Array fill = op.tensor("value") ? orFail(op.tensor("value")->load()) : Array::scalar(0.0F);
    if (fill.size() != 1)
        fail("value must be a single number, and has the shape {}.", shapeText(fill.shape()));
    return fill;
}

void inferConstantOfShape(ShapeContext& op) {
    op.setElement(0, fillOf(op).type());
    op.setDims(0, sizesFrom(op, 0));
}

Dim rangeLength(const ShapeContext& op) {
    if (isFloat(op.element(0)) && op.constant(0) && op.constant(1) && op.constant(2)) {
        const auto value = [&](int operand) { return op.constant(operand)->toVector<double>().front(); };
        if (value(2) == 0)
            fail("delta is 0, so the range never ends.");
        // In the operands' own precision, as other runtimes compute it.
        const double steps = (value(1) - value(0)) / value(2);
        return truncateToInt64(
            std::max(std::ceil(op.element(0) == ElementType::Float64 ? steps : static_cast<float>(steps)), 0.0));
    }
    const auto whole = [&](int operand) {
        if (!isFloat(op.element(0)))
            return op.single(operand);
        const auto elements = op.elements(operand);
        return elements && elements->denominator == 1 ? elements->numerators.front() : Dim{};
    };
    if (whole(2) == 0)
        fail("delta is 0, so the range never ends.");
    return maxOf(ceilDiv(whole(1) - whole(0), whole(2)), 0);
}

void inferRange(ShapeContext& op) {
    for (const int operand : {0, 1, 2})
        op.requireOneElement(operand);
    const Dim length = rangeLength(op);
    op.setDims(0, {length.isKnown() ? length : op.fresh("length")});
}

void evaluateRange(KernelContext& op) {
    withNumberType(isFloat(op.element(0)) ? ElementType::Float64 : op.element(0), [&]<class T> {
        const T start = op.single<T>(0);
        const T delta = op.single<T>(2);
        const std::span<T> y = op.out<T>(0);
        for (size_t i = 0; i < y.size(); ++i)
            y[i] = kPlus(start, kTimes(static_cast<T>(i), delta));
    });
}

void inferLike(ShapeContext& op) {
    op.setElement(0, op.elementType("dtype", op.element(0)));
    sameDims(op);
}

void inferEyeLike(ShapeContext& op) {
    inferLike(op);
    op.requireRank(0, 2);
}

void evaluateEyeLike(KernelContext& op) {
    const int64_t diagonal = op.integer("k");
    const std::span<bool> y = op.out<bool>(0);
    for (Odometer at(op.shape(0)); at; ++at)
        y[at.flat()] = at[1] - at[0] == diagonal;
}

void inferRandom(ShapeContext& op) {
    op.setElement(0, op.elementType("dtype"));
    op.setDims(0, toDims(op.integers("shape")));
}

template <class Distribution>
void drawScaled(KernelContext& op, double offset, double scale) {
    std::mt19937_64 generator = op.randomGenerator();
    Distribution standard;
    std::ranges::generate(op.out<double>(0), [&] { return offset + scale * standard(generator); });
}

void evaluateNormal(KernelContext& op) {
    drawScaled<std::normal_distribution<>>(op, op.number("mean"), op.number("scale"));
}

void evaluateUniform(KernelContext& op) {
    drawScaled<std::uniform_real_distribution<>>(op, op.number("low"), op.number("high") - op.number("low"));
}

// ONNX's body gives 1 with probability 1 - p, against its own description.
void evaluateBernoulli(KernelContext& op) {
    drawScaled<std::uniform_real_distribution<>>(op, 0, 1);
    std::ranges::transform(op.out<double>(0), op.in<double>(0), op.out<double>(0).begin(), std::less{});
}

void inferMultinomial(ShapeContext& op) {
    op.setElement(0, op.elementType("dtype"));
    op.requireRank(0, 2);
    if (op.dims(0)[1] == 0)
        fail("{} has no classes to draw from.", op.describe(0));
    op.setDims(0, {op.dims(0)[0], op.integerAtLeast("sample_size", 0)});
}

void evaluateMultinomial(KernelContext& op) {
    std::mt19937_64 generator = op.randomGenerator();
    const int64_t classes = op.shape(0)[1];
    const int64_t draws = op.integer("sample_size");
    std::vector<double> cumulative(classes);
    for (int64_t row = 0; row < op.shape(0)[0]; ++row) {
        const std::span<const double> scores = op.in<double>(0).subspan(row * classes, classes);
        std::transform_inclusive_scan(
            scores.begin(), scores.end(), cumulative.begin(), std::plus{},
            [largest = std::ranges::max(scores)](double score) { return std::exp(score - largest); });
        for (int64_t& drawn : op.out<int64_t>(0).subspan(row * draws, draws)) {
            const double point = std::uniform_real_distribution<>()(generator) * cumulative.back();
            drawn = std::find_if(cumulative.begin(), cumulative.end() - 1, [&](double upTo) { return upTo > point; }) -
                    cumulative.begin();
        }
    }
}

OpDef random(std::string_view name, std::string_view summary, void (*infer)(ShapeContext&),
             void (*evaluate)(KernelContext&)) {
    return {.name = name,
            .family = OpFamily::Source,
            .summary = summary,
            .infer = infer,
            .evaluate = evaluate,
            .traits = {Random}};
}

} // namespace

std::vector<OpDef> sourceOps() {
    constexpr OpFamily kFamily = OpFamily::Source;
    return {
        {.name = "Constant",
         .family = kFamily,
         .summary = "A fixed tensor.",
         .infer = [](ShapeContext& op) { op.result(0) = Facts::of(valueOf(op)); },
         .evaluate = [](KernelContext& op) { op.setResult(0, orFail(valueOf(op)->load())); },
         .changeVersion = changeConstant},
        {.name = "ConstantOfShape",
         .family = kFamily,
         .summary = "A tensor of a given shape, filled with one value.",
         .infer = inferConstantOfShape,
         .evaluate = [](KernelContext& op) { op.result(0).fill(fillOf(op)); },
         .traits = {operandsAt(Sizes, 0)}},
        {.name = "Range",
         .family = kFamily,
         .summary = "Counts from a start up to a limit.",
         .infer = inferRange,
         .evaluate = evaluateRange,
         .traits = {operandsFrom(Setting, 0)}},
        {.name = "EyeLike",
         .family = kFamily,
         .summary = "Ones on a diagonal, in the input's shape.",
         .infer = inferEyeLike,
         .evaluate = evaluateEyeLike},
        random("RandomNormal", "Draws from a normal distribution.", inferRandom, evaluateNormal),
        random("RandomNormalLike", "Normal draws in the input's shape.", inferLike, evaluateNormal),
        random("RandomUniform", "Draws evenly from a range.", inferRandom, evaluateUniform),
        random("RandomUniformLike", "Even draws in the input's shape.", inferLike, evaluateUniform),
        random("Bernoulli", "Draws 1 with each given probability, else 0.", inferLike, evaluateBernoulli),
        random("Multinomial", "Draws classes from rows of scores.", inferMultinomial, evaluateMultinomial),
    };
}

} // namespace tensorloom::ops
