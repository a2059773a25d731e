// The LSTM that ONNX Runtime's dynamic quantiser writes.

#include "engine/ops/families/own_schema.h"
#include "engine/ops/families/recurrent.h"

namespace tensorloom::ops {
namespace {

// The operand that holds it; the next one holds the zero point.
int scaleOfMatrix(int matrix) {
    return 6 + 2 * matrix;
}

void inferQuantisedLstm(ShapeContext& op) {
    inferRecurrent(op, true);
    for (const int matrix : {1, 2}) {
        const int scale = scaleOfMatrix(matrix);
        const Dims& dims = op.dims(matrix);
        const Dims wanted = op.rank(scale) == 2 ? Dims{dims[0], dims[2]} : Dims{dims[0]};
        op.requireDims(scale, wanted);
        op.requireDims(scale + 1, wanted);
    }
}

Array lstmMatrix(KernelContext& op, int matrix) {
    const std::span<const float> scales = op.in<float>(scaleOfMatrix(matrix));
    const std::span<const float> zeros = op.in<float>(scaleOfMatrix(matrix) + 1);
    const bool isPerColumn = op.rank(scaleOfMatrix(matrix)) == 2;
    Array real = op.operand(matrix).as(ElementType::Float32);
    const std::span<float> values = real.writable<float>();
    for (Odometer at(real.shape()); at; ++at) {
        const int64_t own = isPerColumn ? at[0] * real.shape()[2] + at[2] : at[0];
        values[at.flat()] = (values[at.flat()] - zeros[own]) * scales[own];
    }
    return transposed(real, Shape{0, 2, 1});
}

// What DynamicQuantizeLinear and then DequantizeLinear leave of the values.
Array roundedToBytes(const Array& exact) {
    constexpr float kSteps = 255;
    const float low = std::ranges::fold_left(exact.values<float>(), 0.0F, kSmaller);
    const float high = std::ranges::fold_left(exact.values<float>(), 0.0F, kLarger);
    const float scale = high == low ? 1 : (high - low) / kSteps;
    const float zero = std::nearbyint(-low / scale);
    Array rounded = exact.copy();
    for (float& value : rounded.writable<float>())
        value = (std::clamp(std::nearbyint(value / scale) + zero, 0.0F, kSteps) - zero) * scale;
    return rounded;
}

} // namespace

std::vector<OpDef> quantisedRecurrentOps() {
    OpDef lstm = recurrentOp("DynamicQuantizeLSTM", "An LSTM with 8-bit weights that quantises its input and state.")
                     .with({operandsFrom(Setting, 8), operandsAt(QuantisedWeights, 1, 2)});
    lstm.infer = inferQuantisedLstm;
    lstm.evaluate = [](KernelContext& op) {
        evaluateRecurrent(op, {lstmMatrix(op, 1), lstmMatrix(op, 2), roundedToBytes});
    };
    constexpr int64_t kLastWithoutLayout = 13;
    return {microsoftOp(lstm,
                        ports({"X:float32", "W:Q", "R:Q", "B?:float32", "sequence_lens?:int32", "initial_h?:float32",
                               "initial_c?:float32", "P?:float32", "W_scale:float32", "W_zero_point:Q",
                               "R_scale:float32", "R_zero_point:Q"}),
                        standardAttributes("LSTM", kLastWithoutLayout),
                        ports({"Y?:float32", "Y_h?:float32", "Y_c?:float32"}))};
}

} // namespace tensorloom::ops
