#include "engine/compute/vector_math.h"
#include "engine/ops/families/common.h"

namespace tensorloom::ops {
namespace {

// Before opset 9, statistics may be per element rather than per channel.
bool isPerChannel(const OpView& op) {
    return op.flag("spatial", true);
}

bool isTraining(const OpView& op) {
    return op.version() >= 14 ? op.flag("training_mode") : op.wants(1);
}

void inferBatchNormalization(ShapeContext& op) {
    op.requireRankAtLeast(0, 1);
    const Dims statistics = op.rank(0) == 1 ? Dims{1} : slice(op.dims(0), 1, isPerChannel(op) ? 2 : op.rank(0));
    for (int operand = 1; operand <= 4; ++operand)
        op.requireDims(operand, statistics);
    if (op.wants(1) && !isTraining(op))
        fail("It gives running statistics only where training_mode is 1.");
    for (Facts& result : op.results())
        result.type.dims = statistics;
    sameDims(op);
}

template <class T>
std::vector<Moments<T>> batchMoments(std::span<const T> x, const AroundAxis& channels) {
    std::vector<Moments<T>> moments;
    std::vector<T> gathered;
    for (int64_t channel = 0; channel < channels.size; ++channel) {
        gathered.clear();
        for (int64_t sample = 0; sample < channels.outer; ++sample)
            std::ranges::copy(x.subspan((sample * channels.size + channel) * channels.inner, channels.inner),
                              std::back_inserter(gathered));
        moments.push_back(momentsOf<T>(gathered));
    }
    return moments;
}

template <class T>
void scaleAndShift(const T* x, T* y, int64_t count, T mean, T factor, T shift) {
#pragma omp simd
    for (int64_t i = 0; i < count; ++i)
        y[i] = (x[i] - mean) * factor + shift;
}

template <class T>
void batchNormalise(KernelContext& op) {
    const std::span<const T> x = op.in<T>(0);
    const std::span<const T> scale = op.in<T>(1);
    const std::span<const T> bias = op.in<T>(2);
    const int64_t count = std::ssize(scale);
    const AroundAxis channels(Shape{op.shape(0)[0], count, x.empty() ? 0 : std::ssize(x) / op.shape(0)[0] / count}, 1);

    std::vector<Moments<T>> moments = isTraining(op) ? batchMoments(x, channels) : std::vector<Moments<T>>(count);
    const T momentum = op.number("momentum");
    for (int64_t channel = 0; channel < count; ++channel) {
        const Moments<T> running{op.in<T>(3)[channel], op.in<T>(4)[channel]};
        if (!isTraining(op)) {
            moments[channel] = running;
            continue;
        }
        op.out<T>(1)[channel] = std::lerp(moments[channel].mean, running.mean, momentum);
        op.out<T>(2)[channel] = std::lerp(moments[channel].variance, running.variance, momentum);
        if (op.version() < 14) {
            op.out<T>(3)[channel] = moments[channel].mean;
            op.out<T>(4)[channel] = moments[channel].variance;
        }
    }

    T* y = op.out<T>(0).data();
    const T epsilon = op.number("epsilon");
    parallelFor(channels.outer * count, channels.inner, [&](int64_t begin, int64_t end) {
        for (int64_t plane = begin; plane < end; ++plane) {
            const int64_t channel = plane % count;
            scaleAndShift(x.data() + plane * channels.inner, y + plane * channels.inner, channels.inner,
                          moments[channel].mean, scale[channel] / std::sqrt(moments[channel].variance + epsilon),
                          bias[channel]);
        }
    });
}

void changeBatchNormalization(VersionChange& op) {
    if (op.risesTo(14) && isTraining(op)) {
        op.keepResults(3);
        op.setAttribute("training_mode", int64_t{1});
    }
}

void inferInstanceNormalization(ShapeContext& op) {
    op.requireRankAtLeast(0, 2);
    op.requireDims(1, {op.dims(0)[1]});
    op.requireDims(2, {op.dims(0)[1]});
    sameDims(op);
}

template <class T>
void instanceNormalise(KernelContext& op) {
    const AroundAxis channels(op.shape(0), 1);
    const std::span<const T> x = op.in<T>(0);
    const std::span<const T> scale = op.in<T>(1);
    const std::span<const T> bias = op.in<T>(2);
    T* y = op.out<T>(0).data();
    const T epsilon = op.number("epsilon");
    parallelFor(channels.outer * channels.size, channels.inner, [&](int64_t begin, int64_t end) {
        for (int64_t plane = begin; plane < end; ++plane) {
            const std::span<const T> values = x.subspan(plane * channels.inner, channels.inner);
            const auto [mean, variance] = momentsOf(values);
            scaleAndShift(values.data(), y + plane * channels.inner, channels.inner, mean,
                          scale[plane % channels.size] / std::sqrt(variance + epsilon), bias[plane % channels.size]);
        }
    });
}

void inferLayerNormalization(ShapeContext& op) {
    const int64_t axis = normalAxis(op.integer("axis"), op.rank(0));
    op.requireBroadcastsTo(1, op.dims(0));
    op.requireBroadcastsTo(2, op.dims(0));
    sameDims(op);
    for (int statistic = 1; statistic < std::ssize(op.results()); ++statistic) {
        op.setElement(statistic, op.elementType("stash_type"));
        if (op.resultCount() > 1)
            op.setDims(statistic, concat(slice(op.dims(0), 0, axis), Dims(op.rank(0) - axis, 1)));
    }
}

template <class T>
void layerNormalise(KernelContext& op, bool isCentred) {
    const int64_t axis = normalAxis(op.integer("axis"), op.rank(0));
    const Shape rowShape = slice(op.shape(0), axis);
    const int64_t length = elementCount(rowShape);
    // Scale and bias usually match one row, but may be anything that broadcasts.
    const auto stretched = [&](int operand) {
        const Array given = op.has(operand) ? op.operand(operand).as(elementTypeOf<T>()) : Array::scalar(T{});
        return broadcastTo(given, given.rank() <= std::ssize(rowShape) ? rowShape : op.shape(0));
    };
    const Array scale = stretched(1);
    const Array bias = stretched(2);
    const std::span<const T> x = op.in<T>(0);
    const std::span<T> y = op.out<T>(0);
    const std::span<T> means = op.resultCount() > 1 ? op.out<T>(1) : std::span<T>{};
    const std::span<T> factors = op.resultCount() > 1 ? op.out<T>(2) : std::span<T>{};
    const T epsilon = op.number("epsilon");
    parallelFor(elementCount(slice(op.shape(0), 0, axis)), 4 * length, [&](int64_t begin, int64_t end) {
        for (int64_t row = begin; row < end; ++row) {
            const Moments<T> moments = momentsOf(x.subspan(row * length, length), isCentred);
            const T factor = 1 / std::sqrt(moments.variance + epsilon);
            const T* from = x.data() + row * length;
            const T* gain = scale.values<T>().data() + (scale.size() == length ? 0 : row * length);
            const T* shift = bias.values<T>().data() + (bias.size() == length ? 0 : row * length);
            T* to = y.data() + row * length;
#pragma omp simd
            for (int64_t i = 0; i < length; ++i)
                to[i] = (from[i] - moments.mean) * factor * gain[i] + shift[i];
            if (!means.empty()) {
                means[row] = moments.mean;
                factors[row] = factor;
            }
        }
    });
}

void inferGroupNormalization(ShapeContext& op) {
    op.requireRankAtLeast(0, 2);
    const int64_t groups = op.integerAtLeast("num_groups", 1);
    if (equal(floorMod(op.dims(0)[1], groups), 0) == Truth::No)
        fail("The {} channels of {} cannot be split into {} groups.", op.dims(0)[1].text(), op.describe(0), groups);
    for (const int operand : {1, 2})
        op.requireDims(operand, {op.version() < 21 ? groups : op.dims(0)[1]});
    sameDims(op);
}

// Scale and bias were per group, and are per channel from opset 21. The older form is deprecated, so going down writes
// the op out by its body.
void changeGroupNormalization(VersionChange& op) {
    if (!op.risesTo(21))
        return;
    const auto channels = op.rank(0) > 1 ? (*op.facts(0).type.dims)[1].number() : std::nullopt;
    const int64_t groups = op.integerAtLeast("num_groups", 1);
    if (!channels || *channels % groups != 0)
        op.refuse("it without a fixed number of channels in each group");
    Shape groupOf = countingUpTo(*channels);
    for (int64_t& channel : groupOf)
        channel /= *channels / groups;
    const TensorId indices = op.addConstant(Array::list(groupOf), "groups");
    for (const int operand : {1, 2})
        op.setOperand(operand, op.builder().addOp("Gather", {op.operand(operand), indices}));
}

void inferLrn(ShapeContext& op) {
    op.integerAtLeast("size", 1);
    op.requireRankAtLeast(0, 2);
    sameDims(op);
}

void evaluateLrn(KernelContext& op) {
    const AroundAxis channels(op.shape(0), 1);
    const int64_t size = op.integer("size");
    const double weight = op.number("alpha") / static_cast<double>(size);
    const double bias = op.number("bias");
    const double beta = op.number("beta");
    const std::span<const double> x = op.in<double>(0);
    const std::span<double> y = op.out<double>(0);
    for (int64_t lane = 0; lane < channels.lanes(); ++lane) {
        for (int64_t channel = 0; channel < channels.size; ++channel) {
            double squares = 0;
            for (int64_t near = std::max<int64_t>(channel - (size - 1) / 2, 0);
                 near <= std::min(channel + size / 2, channels.size - 1); ++near)
                squares += x[channels.at(lane, near)] * x[channels.at(lane, near)];
            y[channels.at(lane, channel)] = x[channels.at(lane, channel)] / std::pow(bias + weight * squares, beta);
        }
    }
}

void inferLpNormalization(ShapeContext& op) {
    if (op.integer("p") != 1 && op.integer("p") != 2)
        fail("p must be 1 or 2, and is {}.", op.integer("p"));
    normalAxis(op.integer("axis"), op.rank(0));
    sameDims(op);
}

void evaluateLpNormalization(KernelContext& op) {
    const AroundAxis lanes(op.shape(0), normalAxis(op.integer("axis"), op.rank(0)));
    const bool isEuclidean = op.integer("p") == 2;
    const std::span<const double> x = op.in<double>(0);
    const std::span<double> y = op.out<double>(0);
    for (int64_t lane = 0; lane < lanes.lanes(); ++lane) {
        double norm = 0;
        for (int64_t i = 0; i < lanes.size; ++i)
            norm = isEuclidean ? std::hypot(norm, x[lanes.at(lane, i)]) : norm + std::abs(x[lanes.at(lane, i)]);
        for (int64_t i = 0; i < lanes.size; ++i)
            y[lanes.at(lane, i)] = norm == 0 ? 0 : x[lanes.at(lane, i)] / norm;
    }
}

// From opset 13, ONNX's checker rejects the op unless its axes are spelled out.
void changeMeanVarianceNormalization(VersionChange& op) {
    op.setAttribute("axes", op.integers("axes"));
}

void inferMeanVarianceNormalization(ShapeContext& op) {
    normalAxes(op.integers("axes"), op.rank(0));
    sameDims(op);
}

std::optional<bool> batchNormalizationWorksAlong(const ShapeContext& op, int operand, int64_t axis) {
    return op.flag("training_mode") || op.wants(1) ? true : notAlongBatch(op, operand, axis);
}

} // namespace

std::vector<OpDef> normalisationOps() {
    constexpr OpFamily kFamily = OpFamily::Normalisation;
    return {
        {.name = "BatchNormalization",
         .family = kFamily,
         .summary = "Normalises each channel by statistics over the batch.",
         .infer = inferBatchNormalization,
         .evaluate = [](KernelContext& op) { withFloatType(op.element(0), [&]<class T> { batchNormalise<T>(op); }); },
         .changeVersion = changeBatchNormalization,
         .traits = {operandsFrom(Setting, 3), operandsFrom(Statistic, 3)},
         .worksAlong = batchNormalizationWorksAlong},
        {.name = "LayerNormalization",
         .family = kFamily,
         .summary = "Normalises each sample over its last axes.",
         .infer = inferLayerNormalization,
         .evaluate =
             [](KernelContext& op) { withFloatType(op.element(0), [&]<class T> { layerNormalise<T>(op, true); }); },
         .traits = {NormalisesRows},
         .worksAlong = fromItsAxisOn},
        {.name = "RMSNormalization",
         .family = kFamily,
         .summary = "Divides each sample by its root mean square.",
         .infer = inferLayerNormalization,
         .evaluate =
             [](KernelContext& op) { withFloatType(op.element(0), [&]<class T> { layerNormalise<T>(op, false); }); },
         .traits = {NormalisesRows},
         .worksAlong = fromItsAxisOn},
        {.name = "InstanceNormalization",
         .family = kFamily,
         .summary = "Normalises each channel of each sample.",
         .infer = inferInstanceNormalization,
         .evaluate =
             [](KernelContext& op) { withFloatType(op.element(0), [&]<class T> { instanceNormalise<T>(op); }); }},
        {.name = "GroupNormalization",
         .family = kFamily,
         .summary = "Normalises groups of channels in each sample.",
         .infer = inferGroupNormalization,
         .changeVersion = changeGroupNormalization},
        {.name = "LRN",
         .family = kFamily,
         .summary = "Divides each value by the activity of nearby channels.",
         .infer = inferLrn,
         .evaluate = evaluateLrn},
        {.name = "LpNormalization",
         .family = kFamily,
         .summary = "Scales vectors along an axis to length 1.",
         .infer = inferLpNormalization,
         .evaluate = evaluateLpNormalization,
         .worksAlong = alongItsAxis},
        {.name = "MeanVarianceNormalization",
         .family = kFamily,
         .summary = "Gives the chosen axes mean 0 and variance 1.",
         .infer = inferMeanVarianceNormalization,
         .changeVersion = changeMeanVarianceNormalization,
         .worksAlong = alongItsAxes},
    };
}

} // namespace tensorloom::ops
