#include "engine/ops/families/convolution.h"
#include "engine/ops/families/elementwise.h"
#include "engine/ops/families/linear.h"
#include "engine/tensor/convert.h"

namespace tensorloom::ops {
namespace {

bool isPerTensor(const ShapeContext& op, int operand) {
    return equal(product(op.dims(operand)), 1) != Truth::No;
}

// Scale and zero point are one number, one for each position along an axis, or one for each block along it.
void checkScaleAndZeroPoint(ShapeContext& op) {
    sameDims(op);
    const int64_t block = op.integerAtLeast("block_size", 0);
    if (block == 0 && isPerTensor(op, 1)) {
        if (op.has(2) && !op.unify(product(op.dims(1)), product(op.dims(2))))
            fail("{} and {} must have the same shape.", op.describe(1), op.describe(2));
        return;
    }
    const int64_t axis = normalAxis(op.integer("axis", 1), op.rank(0));
    Dims wanted = block == 0 ? Dims{op.dims(0)[axis]} : op.dims(0);
    if (block > 0)
        wanted[axis] = ceilDiv(wanted[axis], block);
    op.requireDims(1, wanted);
    if (op.has(2) && (block == 0 || !isPerTensor(op, 2)))
        op.requireDims(2, wanted);
}

// Calls `work(element, scale, zeroPoint)` for each element.
template <class Work>
void forEachScaled(KernelContext& op, Work work) {
    const std::span<const float> scales = op.in<float>(1);
    const std::span<const double> zeros = op.in<double>(2);
    const int64_t block = op.integer("block_size");
    const bool isUniform = block == 0 && scales.size() == 1;
    const AroundAxis data = isUniform ? AroundAxis(Shape{1, op.operand(0).size()}, 0)
                                      : AroundAxis(op.shape(0), normalAxis(op.integer("axis", 1), op.rank(0)));
    const int64_t blocks = block == 0 ? 0 : (data.size + block - 1) / block;
    for (int64_t row = 0; row < data.outer * data.size; ++row) {
        const int64_t first =
            block == 0 ? row % data.size : (row / data.size * blocks + row % data.size / block) * data.inner;
        for (int64_t i = 0; i < data.inner; ++i) {
            const int64_t at = block == 0 ? first : first + i;
            work(row * data.inner + i, scales[at], zeros.empty() ? 0 : zeros[zeros.size() == 1 ? 0 : at]);
        }
    }
}

double roundedInto(IntegerRange range, double value, double zero) {
    return std::clamp(std::nearbyint(value) + zero, static_cast<double>(range.lowest),
                      static_cast<double>(range.highest));
}

void inferQuantize(ShapeContext& op) {
    op.setElement(0, op.has(2) ? op.element(2) : op.elementType("output_dtype", ElementType::UInt8));
    op.elementType("precision", op.element(1));
    checkScaleAndZeroPoint(op);
}

void evaluateQuantize(KernelContext& op) {
    Array& result = op.result(0);
    Array quotients(ElementType::Float64, op.shape(0));
    const std::span<const float> x = op.in<float>(0);
    forEachScaled(
        op, [&, y = quotients.writable<double>()](int64_t i, float scale, double /*zero*/) { y[i] = x[i] / scale; });
    if (const ElementType precision = op.elementType("precision", op.element(1)); bitsOf(precision) == 16)
        quotients = quotients.as(precision).as(ElementType::Float64);

    const std::optional<IntegerRange> range =
        isInteger(result.type()) ? std::optional(rangeOf(result.type())) : std::nullopt;
    forEachScaled(op, [&, y = quotients.writable<double>()](int64_t i, float /*scale*/, double zero) {
        y[i] = range ? roundedInto(*range, y[i], zero) : y[i] + zero;
    });
    convertInto(result, quotients, {.saturates = op.flag("saturate", true)});
}

void inferDequantize(ShapeContext& op) {
    op.setElement(0, op.elementType("output_dtype", op.element(1)));
    checkScaleAndZeroPoint(op);
}

void evaluateDequantize(KernelContext& op) {
    forEachScaled(op, [x = op.in<double>(0), y = op.out<float>(0)](int64_t i, float scale, double zero) {
        y[i] = static_cast<float>(x[i] - zero) * scale;
    });
}

void changeQuantisation(VersionChange& op) {
    if (!op.fallsBelow(13))
        return;
    if (!op.facts(1).type.dims || product(*op.facts(1).type.dims) != 1)
        op.refuse("a scale for each channel");
    op.removeAttribute("axis");
}

// Scales and zero points that are lists hold one number, or one for each of `count` rows, columns or filters.
void requireParameters(const ShapeContext& op, std::initializer_list<int> operands, const Dim& count) {
    for (const int operand : operands)
        if (op.has(operand) && op.type(operand).dims && op.rank(operand) == 1 && !isPerTensor(op, operand) &&
            !op.unify(op.dims(operand)[0], count))
            fail("{} must hold one number{}.", op.describe(operand), count == 1 ? "" : ", or " + count.text());
}

Dim rowsOf(const ShapeContext& op) {
    return op.rank(0) > 1 ? op.dims(0)[op.rank(0) - 2] : 1;
}

void inferMatMulInteger(ShapeContext& op) {
    inferMatrixProduct(op, 0, 1);
    requireParameters(op, {2}, rowsOf(op));
    requireParameters(op, {3}, op.dims(1).back());
}

void inferQLinearMatMul(ShapeContext& op) {
    inferMatrixProduct(op, 0, 3);
    requireParameters(op, {1, 2, 6, 7}, rowsOf(op));
    requireParameters(op, {4, 5}, op.dims(3).back());
}

void inferConvInteger(ShapeContext& op) {
    inferConvolution(op, 1, op.operandCount());
    op.requireOneElement(2);
    requireParameters(op, {3}, op.dims(1)[0]);
}

void inferQLinearConv(ShapeContext& op) {
    inferConvolution(op, 3, 8);
    for (const int operand : {1, 2, 6, 7})
        op.requireOneElement(operand);
    requireParameters(op, {4, 5}, op.dims(3)[0]);
}

// A scale or zero point, shaped to broadcast over `target`. A list runs along the axis `fromEnd` before the last.
Array parameterFor(const KernelContext& op, int operand, const Shape& target, int64_t fromEnd) {
    if (!op.has(operand))
        return Array::scalar(0.0);
    const Array given = op.operand(operand).as(ElementType::Float64);
    const Shape shape = given.size() == 1   ? Shape{}
                        : given.rank() == 1 ? concat({given.size()}, Shape(fromEnd, 1))
                                            : given.shape();
    const auto fits = [](int64_t own, int64_t wanted) { return own == 1 || own == wanted; };
    if (shape.size() > target.size() || !std::equal(shape.rbegin(), shape.rend(), target.rbegin(), fits))
        fail("{} has the shape {}, which does not go with {}.", op.operandName(operand), shapeText(given.shape()),
             shapeText(target));
    return given.reshaped(shape);
}

template <class Combine>
Array combined(const Array& a, const Array& b, Combine combine) {
    Array result(ElementType::Float64, a.shape());
    combineArrays(a.shape(), a.shape(), a.values<double>().data(), b.shape(), b.values<double>().data(),
                  result.writable<double>().data(), combine);
    return result;
}

// Sums of products of 8-bit numbers are exact in double.
Array centred(const KernelContext& op, int operand, int zeroPoint, int64_t fromEnd) {
    return combined(op.operand(operand).as(ElementType::Float64),
                    parameterFor(op, zeroPoint, op.shape(operand), fromEnd), std::minus{});
}

// The operands of both QLinear ops start: x, its scale and zero point, w likewise, then the result's two.
void requantise(KernelContext& op, Array sums, int64_t inputFromEnd, int64_t weightsFromEnd) {
    const Shape shape = sums.shape();
    sums = combined(sums, parameterFor(op, 1, shape, inputFromEnd), std::multiplies{});
    sums = combined(sums, parameterFor(op, 4, shape, weightsFromEnd), std::multiplies{});
    sums = combined(sums, parameterFor(op, 6, shape, inputFromEnd), std::divides{});
    const ElementType type = op.resultType(0).element;
    op.setResult(0, combined(sums, parameterFor(op, 7, shape, inputFromEnd), [&](double value, double zero) {
                     return isInteger(type) ? roundedInto(rangeOf(type), value, zero) : value + zero;
                 }));
}

void evaluateQLinearConv(KernelContext& op) {
    const int64_t channels = op.rank(0) - 2;
    const Array sums = convolveInDouble(op, centred(op, 0, 2, channels), centred(op, 3, 5, channels + 1));
    requantise(op, combined(sums, parameterFor(op, 8, sums.shape(), channels), std::plus{}), channels, channels);
}

} // namespace

std::vector<OpDef> quantisationOps() {
    return {
        {.name = "QuantizeLinear",
         .family = OpFamily::Conversion,
         .summary = "Scales and rounds to a narrow type.",
         .infer = inferQuantize,
         .evaluate = evaluateQuantize,
         .changeVersion = changeQuantisation,
         .traits = {Quantises, operandsFrom(Setting, 1)}},
        {.name = "DequantizeLinear",
         .family = OpFamily::Conversion,
         .summary = "Scales a narrow type back to real numbers.",
         .infer = inferDequantize,
         .evaluate = evaluateDequantize,
         .changeVersion = changeQuantisation,
         .traits = {Quantises, operandsFrom(Setting, 1), operandsAt(QuantisedWeights, 0)}},
        {.name = "DynamicQuantizeLinear",
         .family = OpFamily::Conversion,
         .summary = "Quantises to uint8 with a scale found from the data.",
         .traits = {Quantises},
         .worksAlong = alongEveryAxis},
        {.name = "MatMulInteger",
         .family = OpFamily::Layer,
         .summary = "MatMul of 8-bit integers, giving 32-bit sums.",
         .infer = inferMatMulInteger,
         .evaluate =
             [](KernelContext& op) {
                 op.setResult(0, matrixProduct(centred(op, 0, 2, 1), centred(op, 1, 3, 0), op.resultShape(0)));
             },
         .multiplyAdds = matrixProductCost,
         .traits = {Product, operandsFrom(Setting, 0), operandsAt(QuantisedWeights, 0, 1)}},
        {.name = "QLinearMatMul",
         .family = OpFamily::Layer,
         .summary = "MatMul from and to quantised tensors.",
         .infer = inferQLinearMatMul,
         .evaluate =
             [](KernelContext& op) {
                 requantise(op, matrixProduct(centred(op, 0, 2, 1), centred(op, 3, 5, 0), op.resultShape(0)), 1, 0);
             },
         .multiplyAdds = matrixProductCost,
         .traits = {Product, operandsFrom(Setting, 0), operandsAt(QuantisedWeights, 0, 3)}},
        {.name = "ConvInteger",
         .family = OpFamily::Layer,
         .summary = "Conv of 8-bit integers, giving 32-bit sums.",
         .infer = inferConvInteger,
         .evaluate =
             [](KernelContext& op) {
                 op.setResult(
                     0, convolveInDouble(op, centred(op, 0, 2, op.rank(0) - 2), centred(op, 1, 3, op.rank(0) - 1)));
             },
         .multiplyAdds = [](const ShapeContext& op) { return convolutionCost(op, 1); },
         .traits = {Convolves, operandsFrom(Setting, 0), operandsAt(QuantisedWeights, 1)}},
        {.name = "QLinearConv",
         .family = OpFamily::Layer,
         .summary = "Conv from and to quantised tensors.",
         .infer = inferQLinearConv,
         .evaluate = evaluateQLinearConv,
         .multiplyAdds = [](const ShapeContext& op) { return convolutionCost(op, 3); },
         .traits = {Convolves, operandsFrom(Setting, 0), operandsAt(QuantisedWeights, 3, 8)}},
    };
}

} // namespace tensorloom::ops
