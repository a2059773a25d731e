// The ops on 8-bit tensors that ONNX Runtime's quantisers and optimiser write. Most of their bodies dequantise, apply
// the standard op and quantise again, and give them their shapes and cost too.

#include "engine/ops/families/common.h"
#include "engine/ops/families/own_schema.h"

namespace tensorloom::ops {
namespace {

// Quantises `real` to `y`, which has the type of `x` even where its zero point is left out.
std::string quantisingText(const OpView& op, int zeroPoint) {
    return op.has(zeroPoint) ? "y = QuantizeLinear(real, y_scale, y_zero)"
                             : "nought = Constant <value_int = 0> () typed = CastLike(nought, x) "
                               "y = QuantizeLinear(real, y_scale, typed)";
}

// `ops` make `real` from `a`.
std::string bodyOnOneTensor(const OpView& op, std::string_view ops) {
    return text("g (x, x_scale, x_zero, y_scale, y_zero) => (y) {{ a = DequantizeLinear(x, x_scale, x_zero) {} {} }}",
                ops, quantisingText(op, 4));
}

std::string quantisedArithmeticBody(const OpView& op) {
    return text(R"(g (x, x_scale, x_zero, w, w_scale, w_zero, y_scale, y_zero) => (y) {{
                       a = DequantizeLinear(x, x_scale, x_zero)
                       b = DequantizeLinear(w, w_scale, w_zero)
                       real = {}(a, b)
                       {}
                   }})",
                op.opType() == "QLinearAdd" ? "Add" : "Mul", quantisingText(op, 7));
}

std::string quantisedSigmoidBody(const OpView& op) {
    return bodyOnOneTensor(op, "real = Sigmoid(a)");
}

std::string quantisedLeakyReluBody(const OpView& op) {
    return bodyOnOneTensor(op, text("real = LeakyRelu <alpha = {}> (a)", literal(op.number("alpha"))));
}

// Before opset 13, Softmax takes all axes from its own on as one.
bool softmaxFlattens(const OpView& op) {
    return op.integer("opset") < 13;
}

void inferQuantisedSoftmax(ShapeContext& op) {
    sameDims(op);
    normalAxis(op.integer("axis"), op.rank(0));
}

// ONNX Runtime cuts the range from 0 to 1 into a whole number of steps, whatever the scale is.
std::string quantisedSoftmaxBody(const OpView& op) {
    const std::string shares = softmaxFlattens(op)
                                   ? text("rows = Flatten <axis = {}> (a) flat = Softmax(rows) shape = Shape(a) "
                                          "shares = Reshape <allowzero = 1> (flat, shape)",
                                          op.integer("axis"))
                                   : text("shares = Softmax <axis = {}> (a)", op.integer("axis"));
    return bodyOnOneTensor(op, shares + " exact = Reciprocal(y_scale) steps = Floor(exact) "
                                        "counted = Mul(shares, steps) real = Mul(counted, y_scale)");
}

std::string quantisedPoolBody(const OpView& op) {
    const std::string pool =
        op.is(Averages) ? std::string("GlobalAveragePool") : text("AveragePool <{}>", windowText(op));
    return bodyOnOneTensor(
        op, withChannelsFirst(op.flag("channels_last"), "a", text("planes_out = {} (planes)", pool), "real"));
}

std::string channelsLastMaxPoolBody(const OpView& op) {
    return text("g (x) => (y) {{ {} }}",
                withChannelsFirst(true, "x", text("planes_out = MaxPool <{}> (planes)", windowText(op)), "y"));
}

std::string quantisedConcatBody(const OpView& op) {
    if (op.operandCount() % 3 != 2)
        fail("Each tensor to be joined needs three operands: itself, its scale and its zero point.");
    std::string inputs;
    std::string ops;
    std::vector<std::string> parts;
    for (int part = 0; part < op.operandCount() / 3; ++part) {
        const std::string three = text("x{0}, scale{0}, zero{0}", part);
        inputs += ", " + three;
        ops += text("{} = DequantizeLinear({}) ", parts.emplace_back(text("part{}", part)), three);
    }
    return text("g (y_scale, y_zero{}) => (y) {{ {} real = Concat <axis = {}> ({}) {} }}", inputs, ops,
                op.integer("axis"), joined(parts), quantisingText(op, 1));
}

std::string quantisedWhereBody(const OpView& op) {
    return text(R"(g (condition, x, x_scale, x_zero, w, w_scale, w_zero, y_scale, y_zero) => (y) {{
                       a = DequantizeLinear(x, x_scale, x_zero)
                       b = DequantizeLinear(w, w_scale, w_zero)
                       real = Where(condition, a, b)
                       {}
                   }})",
                quantisingText(op, 8));
}

std::string quantisedConvBody(const OpView& op) {
    constexpr std::string_view kOthers = "x_scale, x_zero, w, w_scale, w_zero, y_scale, y_zero, bias";
    return text("g (x, {}) => (y) {{ {} }}", kOthers,
                withChannelsFirst(op.flag("channels_last"), "x",
                                  text("planes_out = QLinearConv <{}> (planes, {})", windowText(op), kOthers), "y"));
}

std::string quantisedGemmBody(const OpView& op) {
    if (op.has(7) != op.has(8))
        fail("y_scale and y_zero_point go together: wire both or neither.");
    const auto order = [&](std::string_view name) { return op.flag(name) ? "1, 0" : "0, 1"; };
    return text(R"(g (a, a_scale, a_zero, b, b_scale, b_zero, c, y_scale, y_zero) => (y) {{
                       left = Transpose <perm = [{}]> (a)
                       right = Transpose <perm = [{}]> (b)
                       products = MatMulInteger(left, right, a_zero, b_zero)
                       sums = {}
                       alpha = Constant <value_float = {}> ()
                       scales = Mul(a_scale, b_scale)
                       factor = Mul(scales, alpha)
                       widened = Cast <to = 1> (sums)
                       real = Mul(widened, factor)
                       {}
                   }})",
                order("transA"), order("transB"), op.has(6) ? "Add(products, c)" : "Identity(products)",
                literal(op.number("alpha")), op.has(8) ? quantisingText(op, 8) : "y = Identity(real)");
}

// The sums are scaled in float32, since float16 cannot hold them.
std::string scaledProductText(bool hasBias) {
    return text(R"(sums = MatMulInteger(a, b, a_zero, b_zero)
                   widened = Cast <to = 1> (sums)
                   left = Cast <to = 1> (a_scale)
                   right = Cast <to = 1> (b_scale)
                   factor = Mul(left, right)
                   scaled = Mul(widened, factor)
                   {})",
                hasBias ? "real = CastLike(scaled, b_scale) y = Add(real, bias)" : "y = CastLike(scaled, b_scale)");
}

std::string integerToFloatBody(const OpView& op) {
    return text("g (a, b, a_scale, b_scale, a_zero, b_zero, bias) => (y) {{ {} }}", scaledProductText(op.has(6)));
}

std::string dynamicProductBody(const OpView& op) {
    return text("g (x, b, b_scale, b_zero, bias) => (y) {{ a, a_scale, a_zero = DynamicQuantizeLinear(x) {} }}",
                scaledProductText(op.has(4)));
}

// It differs from its namesake only in having 4 and 16 bits at any opset.
OpDef standardConversion(std::string_view name, std::string_view summary) {
    return {.name = name,
            .family = OpFamily::Conversion,
            .summary = summary,
            .infer = [](ShapeContext& op) { findOpDef({}, op.opType())->infer(op); },
            .evaluate = [](KernelContext& op) { findOpDef({}, op.opType())->evaluate(op); },
            .traits = {Quantises, operandsFrom(Setting, 1)}};
}

OpDef onIntegers(std::string_view name, OpFamily family, std::string_view summary, std::string (*body)(const OpView&)) {
    return {.name = name, .family = family, .summary = summary, .body = body, .traits = {operandsFrom(Setting, 0)}};
}

OpDef onOneTensor(OpDef def, std::vector<AttributeSchema> attributes = {}) {
    return microsoftOp(def, ports({"X:Q", "x_scale:float32", "x_zero_point?:Q", "y_scale:float32", "y_zero_point?:Q"}),
                       std::move(attributes), ports({"Y:Q"}));
}

OpDef onTwoTensors(std::string_view name, std::string_view summary) {
    return microsoftOp(onIntegers(name, OpFamily::Arithmetic, summary, quantisedArithmeticBody)
                           .with({operandsAt(QuantisedWeights, 0, 3)}),
                       ports({"A:Q", "A_scale:float32", "A_zero_point?:Q", "B:Q", "B_scale:float32", "B_zero_point?:Q",
                              "C_scale:float32", "C_zero_point?:Q"}),
                       {}, ports({"C:Q"}));
}

OpDef quantisedSoftmax() {
    OpDef def = onIntegers("QLinearSoftmax", OpFamily::Activation, "Softmax from and to quantised tensors.",
                           quantisedSoftmaxBody)
                    .with({SharesOut});
    def.infer = inferQuantisedSoftmax;
    def.worksAlong = [](const ShapeContext& op, int operand, int64_t axis) {
        return (softmaxFlattens(op) ? fromItsAxisOn : alongItsAxis)(op, operand, axis);
    };
    return onOneTensor(def, {withDefault("axis", "The axis along which the shares add up to 1.", int64_t{-1}),
                             requiredInteger("opset", "The opset whose Softmax it stands for.")});
}

} // namespace

std::vector<OpDef> quantisedLayerOps() {
    using enum OpFamily;
    constexpr int64_t kPoolsOpset = 11;
    constexpr uint32_t kEveryThirdFromTwo = 0x24924924;
    const AttributeSchema axis = withDefault("axis", "The axis along which a list of scales runs.", int64_t{1});
    const AttributeSchema channelsLast = withDefault("channels_last", "Whether the channels come last.", int64_t{0});
    return {
        microsoftOp(standardConversion("QuantizeLinear", "Scales and rounds to a narrow type."),
                    ports({"x", "y_scale", "y_zero_point?:N"}), {axis}, ports({"y:N"})),
        microsoftOp(standardConversion("DequantizeLinear", "Scales a narrow type back to real numbers.")
                        .with({operandsAt(QuantisedWeights, 0)}),
                    ports({"x:N", "x_scale", "x_zero_point?:N"}), {axis}, ports({"y"})),
        onTwoTensors("QLinearAdd", "Add from and to quantised tensors."),
        onTwoTensors("QLinearMul", "Mul from and to quantised tensors."),
        onOneTensor(
            onIntegers("QLinearSigmoid", Activation, "Sigmoid from and to quantised tensors.", quantisedSigmoidBody)),
        onOneTensor(onIntegers("QLinearLeakyRelu", Activation, "LeakyRelu from and to quantised tensors.",
                               quantisedLeakyReluBody),
                    standardAttributes("LeakyRelu")),
        quantisedSoftmax(),
        onOneTensor(
            onIntegers("QLinearAveragePool", Pooling, "AveragePool from and to quantised tensors.", quantisedPoolBody),
            concat(standardAttributes("AveragePool", kPoolsOpset), {channelsLast})),
        onOneTensor(onIntegers("QLinearGlobalAveragePool", Pooling, "GlobalAveragePool from and to quantised tensors.",
                               quantisedPoolBody)
                        .with({Averages}),
                    {channelsLast}),
        microsoftOp(onIntegers("NhwcMaxPool", Pooling, "MaxPool of 8-bit images whose channels come last.",
                               channelsLastMaxPoolBody),
                    ports({"x:Q"}), standardAttributes("MaxPool", kPoolsOpset), ports({"y:Q"})),
        microsoftOp(
            onIntegers("QLinearConcat", OpFamily::Shape, "Concat from and to quantised tensors.", quantisedConcatBody)
                .with({Operands{QuantisedWeights, kEveryThirdFromTwo}})
                .with(alongItsAxis),
            ports({"Y_scale:float32", "Y_zero_point:Q", "inputs*:uint8|int8|float32"}), standardAttributes("Concat"),
            ports({"Y:Q"})),
        microsoftOp(onIntegers("QLinearWhere", Logic, "Where from and to quantised tensors.", quantisedWhereBody),
                    ports({"condition:bool", "X:Q", "x_scale:float32", "x_zero_point:Q", "Y:Q", "y_scale:float32",
                           "y_zero_point:Q", "z_scale:float32", "z_zero_point:Q"}),
                    {}, ports({"Z:Q"})),
        microsoftOp(
            onIntegers("QLinearConv", Layer, "A quantised Conv whose channels may come last.", quantisedConvBody)
                .with({Convolves, operandsAt(QuantisedWeights, 3, 8)}),
            ports({"x:Q", "x_scale:float32", "x_zero_point:Q", "w:R", "w_scale:float32", "w_zero_point:R",
                   "y_scale:float32", "y_zero_point:S", "B?:int32"}),
            concat(standardAttributes("Conv"), {channelsLast}), ports({"y:S"})),
        microsoftOp(
            onIntegers("QGemm", Layer, "Gemm of quantised tensors, giving one or real numbers.", quantisedGemmBody)
                .with({Product, operandsAt(QuantisedWeights, 0, 3, 6)}),
            ports({"A:Q", "a_scale:float32", "a_zero_point:Q", "B:R", "b_scale:float32", "b_zero_point:R", "C?:int32",
                   "y_scale?:float32", "y_zero_point?:S"}),
            {withDefault("alpha", "A factor for the result.", 1.0F),
             withDefault("transA", "Whether A is transposed.", int64_t{0}),
             withDefault("transB", "Whether B is transposed.", int64_t{0})},
            ports({"Y:float32|uint8|int8"})),
        microsoftOp({.name = "MatMulIntegerToFloat",
                     .family = Layer,
                     .summary = "MatMul of quantised tensors, giving real numbers, and a bias.",
                     .body = integerToFloatBody,
                     .traits = {Product, operandsAt(Setting, 2, 3, 4, 5), operandsAt(QuantisedWeights, 0, 1)}},
                    ports({"A:Q", "B:R", "a_scale", "b_scale", "a_zero_point?:Q", "b_zero_point?:R", "bias?"})),
        microsoftOp({.name = "DynamicQuantizeMatMul",
                     .family = Layer,
                     .summary = "Quantises its input, multiplies it by 8-bit weights and adds a bias.",
                     .body = dynamicProductBody,
                     .traits = {Product, operandsAt(Setting, 2, 3), operandsAt(QuantisedWeights, 1)},
                     .worksAlong = alongEveryAxis},
                    ports({"A", "B:Q", "b_scale", "b_zero_point?:Q", "bias?"})),
    };
}

} // namespace tensorloom::ops
