#include "engine/ops/families/elementwise.h"

namespace tensorloom::ops {
namespace {

void evaluateLeakyRelu(KernelContext& op) {
    mapFloats(op, [alpha = op.number("alpha")](auto x) { return x < 0 ? alpha * x : x; });
}

void inferPRelu(ShapeContext& op) {
    sameDims(op);
    op.requireBroadcastsTo(1, op.dims(0));
}

void evaluatePRelu(KernelContext& op) {
    combineNumbers(op, []<class T>(T x, T slope) { return x < T{} ? kTimes(x, slope) : x; });
}

template <class T>
T hardSigmoid(T x, float alpha, float beta) {
    return std::clamp<T>(alpha * x + beta, 0, 1);
}

void evaluateHardSigmoid(KernelContext& op) {
    mapFloats(op,
              [alpha = op.number("alpha"), beta = op.number("beta")](auto x) { return hardSigmoid(x, alpha, beta); });
}

// ONNX's body makes a list of a scalar.
std::string celuBody(const OpView& op) {
    return text(R"(g (x) => (y) {{
                       alpha = Constant <value_float = {:.9e}> ()
                       scaled = Div(x, alpha)
                       bent = Elu(scaled)
                       y = Mul(bent, alpha)
                   }})",
                op.number("alpha"));
}

void inferGelu(ShapeContext& op) {
    op.choice("approximate", {"none", "tanh"});
    sameDims(op);
}

void evaluateGelu(KernelContext& op) {
    applyMathTo(op, op.string("approximate") == "tanh" ? MathFunction::GeluByTanh : MathFunction::Gelu);
}

void inferClip(ShapeContext& op) {
    op.requireOneElement(1);
    op.requireOneElement(2);
    sameDims(op);
    op.combineElements([&](std::span<const Dim> x) {
        const Dim raised = op.has(1) ? maxOf(x[0], x[1]) : x[0];
        return op.version() < 11 ? Dim{} : op.has(2) ? minOf(raised, x[2]) : raised;
    });
}

void evaluateClip(KernelContext& op) {
    withNumberType(op.element(0), [&]<class T> {
        T low = op.single<T>(1, lowestOf<T>());
        T high = op.single<T>(2, highestOf<T>());
        if (std::is_floating_point_v<T> && op.version() < 11) {
            low = static_cast<T>(op.number("min", -INFINITY));
            high = static_cast<T>(op.number("max", INFINITY));
        }
        mapAs<T>(op, [=](T x) {
            const T raised = x < low ? low : x;
            return raised > high ? high : raised;
        });
    });
}

void changeClip(VersionChange& op) {
    op.attributeBecomesOperand(11, "min", 1);
    op.attributeBecomesOperand(11, "max", 2);
}

void inferSoftmax(ShapeContext& op) {
    normalAxis(op.integer("axis"), op.rank(0));
    sameDims(op);
}

// Before opset 13, the axis and all after it count as one.
AroundAxis softmaxLanes(const KernelContext& op) {
    AroundAxis lanes(op.shape(0), normalAxis(op.integer("axis"), op.rank(0)));
    if (op.version() < 13)
        lanes.size *= std::exchange(lanes.inner, 1);
    return lanes;
}

template <bool kTakesLog>
void evaluateSoftmax(KernelContext& op) {
    const AroundAxis lanes = softmaxLanes(op);
    withFloatType(op.element(0), [&]<class T> {
        const std::span<const T> x = op.in<T>(0);
        const std::span<T> y = op.out<T>(0);
        parallelFor(lanes.lanes(), 8 * lanes.size, [&](int64_t begin, int64_t end) {
            std::vector<T> gathered(lanes.inner == 1 ? 0 : lanes.size);
            for (int64_t lane = begin; lane < end; ++lane) {
                if (lanes.inner == 1) {
                    softmaxRow(x.subspan(lane * lanes.size, lanes.size), y.subspan(lane * lanes.size, lanes.size),
                               kTakesLog);
                    continue;
                }
                for (int64_t i = 0; i < lanes.size; ++i)
                    gathered[i] = x[lanes.at(lane, i)];
                softmaxRow<T>(gathered, gathered, kTakesLog);
                for (int64_t i = 0; i < lanes.size; ++i)
                    y[lanes.at(lane, i)] = gathered[i];
            }
        });
    });
}

void evaluateHardmax(KernelContext& op) {
    const AroundAxis lanes = softmaxLanes(op);
    const std::span<const double> x = op.in<double>(0);
    const std::span<double> y = op.out<double>(0);
    std::ranges::fill(y, 0);
    for (int64_t lane = 0; lane < lanes.lanes(); ++lane) {
        int64_t best = 0;
        for (int64_t i = 1; i < lanes.size; ++i)
            best = x[lanes.at(lane, i)] > x[lanes.at(lane, best)] ? i : best;
        y[lanes.at(lane, best)] = 1;
    }
}

void changeSoftmax(VersionChange& op) {
    if (!op.risesTo(13) && !op.fallsBelow(13))
        return;
    // Along the last axis, both meanings agree at any rank.
    if (op.integer("axis") == -1 && op.target() >= 11)
        return op.setAttribute("axis", int64_t{-1});
    const int64_t rank = op.rank(0);
    const int64_t axis = normalAxis(op.integer("axis"), rank);
    op.setAttribute("axis", axis);
    if (axis == rank - 1)
        return;
    if (op.risesTo(13)) {
        const TensorId shape = op.builder().addOp("Shape", {op.operand(0)});
        op.setOperand(0, op.builder().addOp("Flatten", {op.operand(0)}, {{"axis", axis}}));
        op.setAttribute("axis", int64_t{1});
        op.addAfter("Reshape", {shape});
    } else {
        Shape swap = countingUpTo(rank);
        std::swap(swap[axis], swap.back());
        op.setOperand(0, op.builder().addOp("Transpose", {op.operand(0)}, {{"perm", swap}}));
        op.setAttribute("axis", rank - 1);
        op.addAfter("Transpose", {}, {{"perm", swap}});
    }
}

bool alwaysDrops(const OpView& op) {
    return op.version() < 7 && !op.flag("is_test");
}

void inferDropout(ShapeContext& op) {
    op.requireOneElement(1);
    op.requireOneElement(2);
    sameDims(op);
    op.setDims(1, op.dims(0));
}

void evaluateDropout(KernelContext& op) {
    const double ratio = op.single<double>(1, op.number("ratio", 0.5));
    if (!op.single<bool>(2, alwaysDrops(op)) || ratio == 0) {
        op.setResult(0, op.operand(0));
        if (op.wants(1))
            op.result(1).fill(Array::scalar(true));
        return;
    }
    if (!(ratio > 0 && ratio < 1))
        fail("ratio must be at least 0 and below 1, and is {}.", ratio);
    std::mt19937_64 generator = op.randomGenerator();
    std::bernoulli_distribution keeps(1 - ratio);
    const std::span<const double> x = op.in<double>(0);
    const std::span<double> y = op.out<double>(0);
    const std::span<bool> mask = op.out<bool>(1);
    for (size_t i = 0; i < x.size(); ++i) {
        mask[i] = keeps(generator);
        y[i] = mask[i] ? x[i] / (1 - ratio) : 0;
    }
}

void changeDropout(VersionChange& op) {
    op.attributeBecomesOperand(12, "ratio", 1, {}, ElementType::Float32);
    if (op.risesTo(10) || op.fallsBelow(10))
        op.keepResults(1);
    if (!op.fallsBelow(12))
        return;
    if (op.has(2) && std::ranges::contains(op.constant(2).toVector<int64_t>(), 1))
        op.refuse("dropout in training mode");
    op.setOperand(2, {});
    op.removeAttribute("seed");
}

OpDef activation(std::string_view name, std::string_view summary, void (*evaluate)(KernelContext&) = nullptr,
                 void (*infer)(ShapeContext&) = sameDims) {
    return elementwiseOp(name, OpFamily::Activation, summary, evaluate, infer);
}

OpDef changing(OpDef def, void (*changeVersion)(VersionChange&)) {
    def.changeVersion = changeVersion;
    return def;
}

// Before opset 13 a row is all axes from the given one on.
std::optional<bool> alongRows(const ShapeContext& op, int operand, int64_t axis) {
    return (op.version() < 13 ? fromItsAxisOn : alongItsAxis)(op, operand, axis);
}

} // namespace

std::vector<OpDef> activationOps() {
    return {
        activation("Relu", "Replaces negative values by zero.",
                   [](KernelContext& op) { mapNumbers(op, []<class T>(T x) { return x < T{} ? T{} : x; }); }),
        activation("Gelu", "A smooth Relu that weights each value by a Gaussian.", evaluateGelu, inferGelu),
        activation("Sigmoid", "Squashes values to between 0 and 1.",
                   [](KernelContext& op) { applyMathTo(op, MathFunction::Sigmoid); })
            .with({Squashes}),
        activation("Tanh", "Squashes values to between -1 and 1.",
                   [](KernelContext& op) { applyMathTo(op, MathFunction::Tanh); }),
        changing(activation("Softmax", "Turns scores along an axis into probabilities.", evaluateSoftmax<false>,
                            inferSoftmax)
                     .with({SharesOut, Squashes})
                     .with(alongRows),
                 changeSoftmax),
        changing(activation("LogSoftmax", "The logarithm of Softmax.", evaluateSoftmax<true>, inferSoftmax)
                     .with({SharesOut, Squashes})
                     .with(alongRows),
                 changeSoftmax),
        activation("LeakyRelu", "Scales negative values down.", evaluateLeakyRelu),
        activation("PRelu", "Scales negative values by a learned slope.", evaluatePRelu, inferPRelu),
        changing(
            activation("Clip", "Limits values to a range.", evaluateClip, inferClip).with({operandsFrom(Setting, 1)}),
            changeClip),
        activation("HardSigmoid", "A Sigmoid made of straight lines.", evaluateHardSigmoid),
        activation("HardSwish", "Each value times its HardSigmoid.",
                   [](KernelContext& op) { mapFloats(op, [](auto x) { return x * hardSigmoid(x, 1.0F / 6, 0.5); }); }),
        // ONNX's body overflows for large values.
        activation("Softplus", "A smooth Relu: log(1 + exp(x)).",
                   [](KernelContext& op) {
                       mapFloats(op,
                                 []<class T>(T x) { return std::max(x, T{}) + std::log1p(std::exp(-std::abs(x))); });
                   }),
        activation("Elu", "Bends negative values towards -alpha."),
        {.name = "Celu",
         .family = OpFamily::Activation,
         .summary = "An Elu with a continuous slope.",
         .infer = sameDims,
         .body = celuBody},
        activation("Selu", "An Elu scaled to keep mean and variance."),
        activation("Mish", "Each value times the Tanh of its Softplus."),
        activation("Swish", "Each value times its Sigmoid."),
        activation("Softsign", "Squashes values as x / (1 + |x|)."),
        activation("Shrink", "Moves values towards zero, and zeroes small ones."),
        activation("ThresholdedRelu", "Zeroes values up to a threshold."),
        {.name = "Hardmax",
         .family = OpFamily::Activation,
         .summary = "Marks the largest value along an axis with 1.",
         .infer = inferSoftmax,
         .evaluate = evaluateHardmax,
         .changeVersion = changeSoftmax,
         .traits = {SharesOut},
         .worksAlong = alongRows},
        {.name = "Dropout",
         .family = OpFamily::Activation,
         .summary = "Zeroes random values while training.",
         .infer = inferDropout,
         .evaluate = evaluateDropout,
         .changeVersion = changeDropout,
         .traits = {Random, operandsFrom(Setting, 1), operandsAt(TrainingSwitch, 2)}},
    };
}

} // namespace tensorloom::ops
