// Spectra and windows. A signal's last axis holds a real number, or a real and an imaginary part.

#include "engine/compute/fourier.h"
#include "engine/ops/families/common.h"

namespace tensorloom::ops {
namespace {

using Complex = Fourier::Complex;

void requireSignal(const ShapeContext& op) {
    op.requireRankAtLeast(0, 2);
    const Interval parts = op.dims(0).back().range();
    if (!parts.contains(1) && !parts.contains(2))
        fail("The last size of {} must be 1 for real numbers or 2 for complex ones.", op.describe(0));
}

// The one number in an operand, which counts something.
Dim countIn(ShapeContext& op, int operand, int64_t least) {
    const Dim count = op.single(operand);
    if (count.range().high < least)
        fail("{} must be at least {}, and is {}.", op.operandName(operand), least, count.text());
    return count.isKnown() ? count : op.fresh("length", {}, least);
}

Dim binCount(const OpView& op, const Dim& length) {
    return op.flag("onesided") ? floorDiv(length, 2) + 1 : length;
}

int64_t signalAxis(int64_t axis, int64_t rank) {
    if (normalAxis(axis, rank) == rank - 1)
        fail("The axis cannot be the last one, which holds the real and imaginary parts.");
    return normalAxis(axis, rank);
}

void inferDft(ShapeContext& op) {
    requireSignal(op);
    const bool restoresReals = op.flag("onesided") && op.flag("inverse");
    if (op.flag("onesided") && !op.unify(op.dims(0).back(), restoresReals ? 2 : 1))
        fail("A one-sided {} takes {} numbers, so the last size of {} must be {}.",
             restoresReals ? "inverse" : "transform", restoresReals ? "complex" : "real", op.describe(0),
             restoresReals ? 2 : 1);
    Dims dims = op.dims(0);
    dims.back() = restoresReals ? 1 : 2;
    const auto givenAxis = op.has(2) ? op.single(2).number() : op.integer("axis", -2);
    if (!givenAxis) {
        if (op.has(1) || op.flag("onesided"))
            std::fill(dims.begin(), dims.end() - 1, Dim{});
        op.setDims(0, std::move(dims));
        return;
    }
    Dim& size = dims[signalAxis(*givenAxis, op.rank(0))];
    const Dim length = op.has(1) ? countIn(op, 1, 1) : restoresReals ? (size - 1) * 2 : size;
    if (length.range().high < 1)
        fail("{} is too short along axis {} to transform.", op.describe(0), *givenAxis);
    size = restoresReals ? length : binCount(op, length);
    op.setDims(0, std::move(dims));
}

Complex sampleAt(std::span<const double> signal, int64_t parts, int64_t index) {
    return {signal[index * parts], parts == 2 ? signal[2 * index + 1] : 0};
}

void setSample(std::span<double> signal, int64_t parts, int64_t index, Complex value) {
    signal[index * parts] = value.real();
    if (parts == 2)
        signal[2 * index + 1] = value.imag();
}

void evaluateDft(KernelContext& op) {
    const int64_t axis = signalAxis(op.single<int64_t>(2, op.integer("axis", -2)), op.rank(0));
    const Shape shape = op.resultShape(0);
    const AroundAxis from(slice(op.shape(0), 0, op.rank(0) - 1), axis);
    const AroundAxis to(slice(shape, 0, op.rank(0) - 1), axis);
    const bool isInverse = op.flag("inverse");
    const bool restoresReals = isInverse && op.flag("onesided");
    const int64_t length = restoresReals ? to.size : op.single<int64_t>(1, from.size);
    const int64_t given = std::min(from.size, restoresReals ? length / 2 + 1 : length);
    const std::span<const double> x = op.in<double>(0);
    const std::span<double> y = op.out<double>(0);
    parallelFor(to.lanes(), 16 * length, [&](int64_t begin, int64_t end) {
        Fourier fourier(length);
        std::vector<Complex> values;
        for (int64_t lane = begin; lane < end; ++lane) {
            values.assign(length, 0);
            for (int64_t i = 0; i < given; ++i) {
                values[i] = sampleAt(x, op.shape(0).back(), from.at(lane, i));
                if (restoresReals && i > 0)
                    values[length - i] = std::conj(values[i]);
            }
            fourier.transform(values, isInverse);
            for (int64_t i = 0; i < to.size; ++i)
                setSample(y, shape.back(), to.at(lane, i), values[i]);
        }
    });
}

// The axis was an attribute whose default is 1; from opset 20 it is an operand whose default is -2.
void changeDft(VersionChange& op) {
    if (op.risesTo(20)) {
        op.setOperand(2, op.addConstant(Array::scalar(op.integer("axis")), "axis"));
        op.removeAttribute("axis");
    }
    if (op.fallsBelow(20)) {
        op.setAttribute("axis", int64_t{-2});
        op.attributeBecomesOperand(20, "axis", 2);
    }
}

void inferStft(ShapeContext& op) {
    op.requireRank(0, 3);
    requireSignal(op);
    if (op.flag("onesided") && op.dims(0).back() == 2)
        fail("{} is complex, so its spectrum has two sides: onesided must be 0.", op.describe(0));
    if (!op.has(2) && !op.has(3))
        fail("It needs a window or a frame_length.");
    if (op.has(2))
        op.requireRank(2, 1);
    const Dim step = countIn(op, 1, 1);
    const Dim length = op.has(2) ? op.dims(2)[0] : countIn(op, 3, 1);
    if (op.has(2) && op.has(3) && !op.unify(length, op.single(3)))
        fail("frame_length is {}, but {} has another length.", op.single(3).text(), op.describe(2));
    if (length == 0 || less(op.dims(0)[1], length) == Truth::Yes)
        fail("Frames of {} samples do not fit into {}.", length.text(), op.describe(0));
    op.setDims(0, {op.dims(0)[0], floorDiv(op.dims(0)[1] - length, step) + 1, binCount(op, length), 2});
}

void evaluateStft(KernelContext& op) {
    const Shape shape = op.resultShape(0);
    const int64_t frames = shape[1];
    const int64_t bins = shape[2];
    const auto step = op.single<int64_t>(1);
    const std::span<const double> window = op.in<double>(2);
    const int64_t length = op.has(2) ? std::ssize(window) : op.single<int64_t>(3);
    const std::span<const double> x = op.in<double>(0);
    const std::span<double> y = op.out<double>(0);
    parallelFor(shape[0] * frames, 16 * length, [&](int64_t begin, int64_t end) {
        Fourier fourier(length);
        std::vector<Complex> values(length);
        for (int64_t frame = begin; frame < end; ++frame) {
            const int64_t first = frame / frames * op.shape(0)[1] + frame % frames * step;
            for (int64_t i = 0; i < length; ++i)
                values[i] = sampleAt(x, op.shape(0)[2], first + i) * (window.empty() ? 1 : window[i]);
            fourier.transform(values, false);
            for (int64_t i = 0; i < bins; ++i)
                setSample(y, 2, frame * bins + i, values[i]);
        }
    });
}

void inferMelWeightMatrix(ShapeContext& op) {
    op.setElement(0, op.elementType("output_datatype"));
    for (const int operand : {2, 3, 4})
        op.requireOneElement(operand);
    const Dim bands = countIn(op, 0, 0);
    op.setDims(0, {floorDiv(countIn(op, 1, 1), 2) + 1, bands});
}

// The bins where the triangles start, peak and end: evenly spaced on the mel scale.
Shape melCorners(KernelContext& op, int64_t count) {
    const auto rate = op.single<double>(2);
    const auto low = op.single<double>(3);
    const auto high = op.single<double>(4);
    if (!(rate > 0 && low >= 0 && low <= high && high <= rate / 2))
        fail("The band from {} to {} Hz must lie between 0 and half the sample rate {}.", low, high, rate);
    constexpr double kKneeHertz = 700;
    Shape corners;
    for (int64_t i = 0; i < count; ++i) {
        const double share = static_cast<double>(i) / static_cast<double>(count);
        const double hertz =
            (kKneeHertz + low) * std::pow((kKneeHertz + high) / (kKneeHertz + low), share) - kKneeHertz;
        corners.push_back(
            std::min(static_cast<int64_t>((op.single<double>(1) + 1) * hertz / rate), op.resultShape(0)[0] - 1));
    }
    return corners;
}

void evaluateMelWeightMatrix(KernelContext& op) {
    const int64_t bands = op.resultShape(0)[1];
    const std::span<double> y = op.out<double>(0);
    std::ranges::fill(y, 0);
    const Shape corners = melCorners(op, bands + 2);
    for (int64_t band = 0; band < bands; ++band) {
        const int64_t peak = corners[band + 1];
        y[peak * bands + band] = 1;
        for (int64_t bin = corners[band] + 1; bin < corners[band + 2]; ++bin) {
            const int64_t foot = corners[bin < peak ? band : band + 2];
            y[bin * bands + band] = static_cast<double>(bin - foot) / static_cast<double>(peak - foot);
        }
    }
}

void inferWindow(ShapeContext& op) {
    op.setElement(0, op.elementType("output_datatype"));
    op.setDims(0, {countIn(op, 0, 0)});
}

OpDef windowOp(std::string_view name, std::string_view summary) {
    return {.name = name, .family = OpFamily::Signal, .summary = summary, .infer = inferWindow};
}

} // namespace

std::vector<OpDef> signalOps() {
    return {
        {.name = "DFT",
         .family = OpFamily::Signal,
         .summary = "Turns a signal into its frequencies, or back.",
         .infer = inferDft,
         .evaluate = evaluateDft,
         .changeVersion = changeDft},
        {.name = "STFT",
         .family = OpFamily::Signal,
         .summary = "The frequencies in each short frame of a signal.",
         .infer = inferStft,
         .evaluate = evaluateStft,
         .traits = {operandsFrom(Setting, 1)}},
        {.name = "MelWeightMatrix",
         .family = OpFamily::Signal,
         .summary = "A matrix that groups frequencies into bands as the ear does.",
         .infer = inferMelWeightMatrix,
         .evaluate = evaluateMelWeightMatrix,
         .traits = {operandsFrom(Setting, 0)}},
        windowOp("HannWindow", "A bell of one cosine that fades a frame in and out."),
        windowOp("HammingWindow", "A bell of one cosine whose ends stay above zero."),
        windowOp("BlackmanWindow", "A narrow bell of two cosines."),
    };
}

} // namespace tensorloom::ops
