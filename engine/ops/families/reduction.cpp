#include "engine/compute/vector_math.h"
#include "engine/ops/families/common.h"

#include <numeric>

namespace tensorloom::ops {
namespace {

Shape reducedAxes(const OpView& op, const Shape& named, int64_t rank) {
    return named.empty() && !op.flag("noop_with_empty_axes") ? countingUpTo(rank) : normalAxes(named, rank);
}

Dims withoutAxes(const ShapeContext& op, const Shape& axes) {
    Dims dims;
    for (int64_t axis = 0; axis < op.rank(0); ++axis) {
        if (!std::ranges::contains(axes, axis))
            dims.push_back(op.dims(0)[axis]);
        else if (op.flag("keepdims"))
            dims.emplace_back(1);
    }
    return dims;
}

void inferReduce(ShapeContext& op) {
    if (op.flag("keepdims"))
        op.setDims(0, Dims(op.rank(0)));
    op.setDims(0, withoutAxes(op, reducedAxes(op, op.integersOrAttribute(1, "axes").value_or(Shape{}), op.rank(0))));
}

template <Dim (*kReduce)(std::span<const Dim>)>
void inferReduceWithElements(ShapeContext& op) {
    inferReduce(op);
    if (const auto& elements = op.facts(0).elements; elements && elements->denominator == 1)
        op.setElements(0, {{kReduce(elements->numerators)}});
}

Dim sumOfDims(std::span<const Dim> dims) {
    return std::accumulate(dims.begin(), dims.end(), Dim(0));
}

template <Dim (*kPick)(const Dim&, const Dim&)>
Dim extremeOfDims(std::span<const Dim> dims) {
    return std::accumulate(dims.begin(), dims.end(), dims.front(), kPick);
}

// Moves the reduced axes last, so that each result comes from one contiguous row.
template <class T>
void reduceRows(KernelContext& op, T (*reduce)(std::span<const T>)) {
    Shape axes = reducedAxes(op, op.integersOrAttribute(1, "axes"), op.rank(0));
    std::ranges::sort(axes);
    Shape order = countingUpTo(op.rank(0));
    std::erase_if(order, [&](int64_t axis) { return std::ranges::contains(axes, axis); });
    order = concat(order, axes);
    const Array operand = op.operand(0).as(elementTypeOf<T>());
    const Array rows = std::ranges::is_sorted(order) ? operand : transposed(operand, order);
    const std::span<T> y = op.out<T>(0);
    const int64_t length = rows.size() / std::ssize(y);
    parallelFor(std::ssize(y), length, [&](int64_t begin, int64_t end) {
        for (int64_t row = begin; row < end; ++row)
            y[row] = reduce(rows.values<T>().subspan(row * length, length));
    });
}

template <class T>
T total(std::span<const T> row) {
    if constexpr (std::is_floating_point_v<T>)
        return sumOf(row);
    else
        return std::ranges::fold_left(row, T{}, kPlus);
}

void evaluateReduceSum(KernelContext& op) {
    withNumberType(op.element(0), [&]<class T> { reduceRows<T>(op, total<T>); });
}

void evaluateReduceMean(KernelContext& op) {
    withFloatType(isFloat(op.element(0)) ? op.element(0) : ElementType::Float64, [&]<class T> {
        reduceRows<T>(op, [](std::span<const T> row) { return sumOf(row) / static_cast<T>(row.size()); });
    });
}

void evaluateReduceProd(KernelContext& op) {
    withNumberType(op.element(0), [&]<class T> {
        reduceRows<T>(op, [](std::span<const T> row) { return std::ranges::fold_left(row, T{1}, kTimes); });
    });
}

template <bool kIsMax>
void evaluateReduceExtreme(KernelContext& op) {
    // Of nothing, it is the far end of the element type itself, not of the wider type that we compute in.
    if (op.operand(0).size() == 0 && !isFloat(op.element(0)) && op.element(0) != ElementType::UInt64) {
        op.result(0).fill(Array::scalar(kIsMax ? rangeOf(op.element(0)).lowest : rangeOf(op.element(0)).highest));
        return;
    }
    withNumberType(op.element(0), [&]<class T> {
        reduceRows<T>(op, [](std::span<const T> row) {
            return kIsMax ? std::ranges::fold_left(row, lowestOf<T>(), kLarger)
                          : std::ranges::fold_left(row, highestOf<T>(), kSmaller);
        });
    });
}

// ONNX's body overflows for large values.
double logSumExp(std::span<const double> row) {
    const double largest = std::ranges::fold_left(row, lowestOf<double>(), kLarger);
    const double shift = std::isfinite(largest) ? largest : 0;
    return shift +
           std::log(std::ranges::fold_left(row, 0.0, [&](double sum, double x) { return sum + std::exp(x - shift); }));
}

double sumOfSquares(std::span<const double> row) {
    return std::inner_product(row.begin(), row.end(), row.begin(), 0.0);
}

double sumOfMagnitudes(std::span<const double> row) {
    return std::ranges::fold_left(row, 0.0, [](double sum, double x) { return sum + std::abs(x); });
}

void changeReduce(VersionChange& op) {
    const int64_t since = op.opType() == "ReduceSum" ? 13 : 18;
    if (op.fallsBelow(since) && op.flag("noop_with_empty_axes") && (!op.has(1) || op.constant(1).size() == 0))
        op.refuse("a reduction over no axes");
    if (op.fallsBelow(since))
        op.removeAttribute("noop_with_empty_axes");
    op.attributeBecomesOperand(since, "axes", 1);
    countAxesFromFront(op, 1);
}

void inferArgExtreme(ShapeContext& op) {
    const int64_t axis = normalAxis(op.integer("axis"), op.rank(0));
    if (op.dims(0)[axis] == 0)
        fail("{} has no elements along axis {} to choose from.", op.describe(0), axis);
    op.setDims(0, withoutAxes(op, {axis}));
}

template <class Beats>
void evaluateArgExtreme(KernelContext& op) {
    const AroundAxis lanes(op.shape(0), normalAxis(op.integer("axis"), op.rank(0)));
    const bool prefersLast = op.flag("select_last_index");
    const std::span<int64_t> y = op.out<int64_t>(0);
    withNumberType(op.element(0), [&]<class T> {
        for (int64_t lane = 0; lane < lanes.lanes(); ++lane) {
            const T* x = op.in<T>(0).data() + lanes.at(lane, 0);
            int64_t best = 0;
            for (int64_t i = 1; i < lanes.size; ++i)
                if (Beats{}(x[i * lanes.inner], x[best * lanes.inner]) ||
                    (prefersLast && x[i * lanes.inner] == x[best * lanes.inner]))
                    best = i;
            y[lane] = best;
        }
    });
}

void inferCumulative(ShapeContext& op) {
    if (const auto axis = op.single(1).number())
        normalAxis(*axis, op.rank(0));
    sameDims(op);
}

template <bool kMultiplies>
void evaluateCumulative(KernelContext& op) {
    const AroundAxis lanes(op.shape(0), normalAxis(op.single<int64_t>(1), op.rank(0)));
    const bool isExclusive = op.flag("exclusive");
    const bool isReversed = op.flag("reverse");
    withNumberType(op.element(0), [&]<class T> {
        const std::span<const T> x = op.in<T>(0);
        const std::span<T> y = op.out<T>(0);
        for (int64_t lane = 0; lane < lanes.lanes(); ++lane) {
            T running = kMultiplies ? 1 : 0;
            for (int64_t step = 0; step < lanes.size; ++step) {
                const int64_t at = lanes.at(lane, isReversed ? lanes.size - 1 - step : step);
                const T before = std::exchange(running, kMultiplies ? kTimes(running, x[at]) : kPlus(running, x[at]));
                y[at] = isExclusive ? before : running;
            }
        }
    });
}

void inferLoss(ShapeContext& op) {
    const bool keepsAll = op.choice("reduction", {"mean", "sum", "none"}) == "none";
    op.requireRankAtLeast(0, 2);
    const Dims labels = concat({op.dims(0)[0]}, slice(op.dims(0), 2));
    op.requireDims(1, labels);
    op.requireDims(2, {op.dims(0)[1]});
    for (Facts& result : op.results())
        result.type.dims = op.dims(0);
    op.setDims(0, keepsAll ? labels : Dims{});
}

OpDef reduce(std::string_view name, std::string_view summary, void (*evaluate)(KernelContext&),
             void (*infer)(ShapeContext&) = inferReduce) {
    return {.name = name,
            .family = OpFamily::Reduction,
            .summary = summary,
            .infer = infer,
            .evaluate = evaluate,
            .changeVersion = changeReduce,
            .traits = {Reduces}};
}

} // namespace

std::vector<OpDef> reductionOps() {
    constexpr OpFamily kFamily = OpFamily::Reduction;
    return {
        reduce("ReduceSum", "Adds up along axes.", evaluateReduceSum, inferReduceWithElements<sumOfDims>)
            .with({Totals, LinearInFirst}),
        reduce("ReduceMean", "Averages along axes.", evaluateReduceMean).with({Averages, LinearInFirst}),
        reduce("ReduceMax", "The largest value along axes.", evaluateReduceExtreme<true>,
               inferReduceWithElements<extremeOfDims<maxOf>>),
        reduce("ReduceMin", "The smallest value along axes.", evaluateReduceExtreme<false>,
               inferReduceWithElements<extremeOfDims<minOf>>),
        reduce("ReduceProd", "Multiplies along axes.", evaluateReduceProd, inferReduceWithElements<product>),
        // ONNX has bodies for these five only from opset 18, where the axes are an operand.
        reduce("ReduceL1", "Adds up magnitudes along axes.", [](KernelContext& op) { reduceRows(op, sumOfMagnitudes); })
            .with({Totals}),
        reduce("ReduceL2", "The Euclidean length along axes.",
               [](KernelContext& op) {
                   reduceRows<double>(op, [](std::span<const double> row) { return std::sqrt(sumOfSquares(row)); });
               }),
        reduce("ReduceSumSquare", "Adds up squares along axes.",
               [](KernelContext& op) { reduceRows(op, sumOfSquares); })
            .with({Totals}),
        reduce("ReduceLogSum", "The logarithm of the sum along axes.",
               [](KernelContext& op) {
                   reduceRows<double>(op, [](std::span<const double> row) { return std::log(sumOf(row)); });
               }),
        reduce("ReduceLogSumExp", "A smooth maximum along axes.", [](KernelContext& op) { reduceRows(op, logSumExp); }),
        {.name = "ArgMax",
         .family = kFamily,
         .summary = "Where the largest value along an axis is.",
         .infer = inferArgExtreme,
         .evaluate = evaluateArgExtreme<std::greater<>>,
         .changeVersion = changeAxis,
         .worksAlong = alongItsAxis},
        {.name = "ArgMin",
         .family = kFamily,
         .summary = "Where the smallest value along an axis is.",
         .infer = inferArgExtreme,
         .evaluate = evaluateArgExtreme<std::less<>>,
         .changeVersion = changeAxis,
         .worksAlong = alongItsAxis},
        {.name = "CumSum",
         .family = kFamily,
         .summary = "Running totals along an axis.",
         .infer = inferCumulative,
         .evaluate = evaluateCumulative<false>,
         .worksAlong = alongItsAxes},
        {.name = "CumProd",
         .family = kFamily,
         .summary = "Running products along an axis.",
         .infer = inferCumulative,
         .evaluate = evaluateCumulative<true>,
         .worksAlong = alongItsAxes},
        {.name = "SoftmaxCrossEntropyLoss",
         .family = kFamily,
         .summary = "How badly scores predict the right classes.",
         .infer = inferLoss,
         .traits = {Loss, operandsAt(Indices, 1), operandsFrom(Setting, 2)}},
        {.name = "NegativeLogLikelihoodLoss",
         .family = kFamily,
         .summary = "How badly log-probabilities predict the right classes.",
         .infer = inferLoss,
         .traits = {Loss, operandsAt(Indices, 1), operandsFrom(Setting, 2)}},
    };
}

} // namespace tensorloom::ops
