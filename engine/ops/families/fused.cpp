// The fusions that ONNX Runtime's optimiser writes, in the domain com.microsoft. libonnx does not describe them,
// so their schemas are here, and all but one run by a body of standard ops.

#include "engine/ops/families/convolution.h"
#include "engine/ops/families/linear.h"
#include "engine/ops/families/own_schema.h"

namespace tensorloom::ops {
namespace {

constexpr std::string_view kDomain = "com.microsoft";

void requireBiasFor(const ShapeContext& op, int operand) {
    op.requireRankAtLeast(0, 1);
    op.requireDims(operand, {op.dims(0).back()});
}

void inferBiasGelu(ShapeContext& op) {
    requireBiasFor(op, 1);
    sameDims(op);
}

std::string geluBody(const OpView& op) {
    return text(R"(g (x, bias) => (y) {{ {} y = Gelu <approximate = "{}"> ({}) }})",
                op.has(1) ? "sum = Add(x, bias)" : "", op.opType() == "FastGelu" ? "tanh" : "none",
                op.has(1) ? "sum" : "x");
}

std::string quickGeluBody(const OpView& op) {
    return text(R"(g (x) => (y) {{
                       alpha = Constant <value_float = {}> ()
                       factor = CastLike(alpha, x)
                       scaled = Mul(x, factor)
                       gate = Sigmoid(scaled)
                       y = Mul(x, gate)
                   }})",
                literal(op.number("alpha")));
}

void inferSkipLayerNormalization(ShapeContext& op) {
    op.requireRank(0, 2, 3);
    op.requireBroadcastsTo(1, op.dims(0));
    for (const int operand : {2, 3, 4})
        requireBiasFor(op, operand);
    for (const int result : {0, 3})
        op.setDims(result, op.dims(0));
    for (const int result : {1, 2})
        op.setDims(result, concat(slice(op.dims(0), 0, op.rank(0) - 1), {1}));
}

std::string skipLayerNormalizationBody(const OpView& op) {
    return text(R"(g (x, skip, gamma, beta, bias) => (y, mean, factor, sum) {{
                       sum = Sum(x, skip{})
                       y, mean, factor = LayerNormalization <epsilon = {}> (sum, gamma{})
                   }})",
                op.has(4) ? ", bias" : "", literal(op.number("epsilon")), op.has(3) ? ", beta" : "");
}

// The order in which FusedMatMul reads an operand's axes. With transBatch, its first axis holds the rows.
Shape axisOrder(const OpView& op, int operand, int64_t rank) {
    const std::string name = operand == 0 ? "A" : "B";
    Shape order = countingUpTo(rank);
    if (rank > 2 && op.flag("transBatch" + name))
        std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
    if (rank > 1 && op.flag("trans" + name))
        std::swap(order[rank - 2], order[rank - 1]);
    return order;
}

Dims dimsAsRead(const ShapeContext& op, int operand) {
    Dims dims;
    for (const int64_t axis : axisOrder(op, operand, op.rank(operand)))
        dims.push_back(op.dims(operand)[axis]);
    return dims;
}

void inferFusedMatMul(ShapeContext& op) {
    inferMatrixProduct(op, 0, 1, dimsAsRead(op, 0), dimsAsRead(op, 1));
}

void evaluateFusedMatMul(KernelContext& op) {
    withFloatType(op.element(0), [&]<class T> {
        const auto asRead = [&](int operand) {
            const Array array = op.operand(operand).as(elementTypeOf<T>());
            const Shape order = axisOrder(op, operand, array.rank());
            return std::ranges::is_sorted(order) ? array : transposed(array, order);
        };
        const Array product = matrixProduct(asRead(0), asRead(1), op.resultShape(0));
        std::ranges::transform(product.values<T>(), op.out<T>(0).begin(),
                               [alpha = op.number("alpha")](T value) { return alpha * value; });
    });
}

// The ops that turn `sum` into `y`. A parameter is asked for by its name and by its place among the activation's.
std::string activationText(const OpView& op,
                           const std::function<std::optional<float>(const std::string&, size_t)>& parameter) {
    if (op.string("activation").empty())
        return "y = Identity(sum)";
    const std::string name = op.choice(
        "activation", {"Relu", "Tanh", "Sigmoid", "LeakyRelu", "HardSigmoid", "HardSwish", "Clip", "Elu", "Celu",
                       "Selu", "Softplus", "Softsign", "ThresholdedRelu", "ScaledTanh", "ParametricSoftplus"});
    if (name == "Clip" || name == "ScaledTanh" || name == "ParametricSoftplus") {
        if (!parameter("alpha", 0) || !parameter("beta", 1))
            fail("The activation {} needs two parameters.", name);
        return text("first = Constant <value_float = {}> () second = Constant <value_float = {}> () "
                    "alpha = CastLike(first, sum) beta = CastLike(second, sum) {}",
                    literal(*parameter("alpha", 0)), literal(*parameter("beta", 1)),
                    name == "Clip" ? "y = Clip(sum, alpha, beta)"
                                   : text("scaled = Mul(sum, beta) bent = {}(scaled) y = Mul(bent, alpha)",
                                          name == "ScaledTanh" ? "Tanh" : "Softplus"));
    }
    std::vector<std::string> attributes;
    for (const auto& [place, attribute] : std::views::enumerate(findSchema({}, name, kNewDocumentOpset)->attributes))
        if (const std::optional<float> value = parameter(attribute.name, place))
            attributes.push_back(text("{} = {}", attribute.name, literal(*value)));
    return text("y = {} {} (sum)", name, attributes.empty() ? "" : "<" + joined(attributes) + ">");
}

std::string convActivationText(const OpView& op) {
    const std::vector<float> parameters = op.numbers("activation_params");
    return activationText(op, [&](const std::string&, size_t place) {
        return place < parameters.size() ? std::optional(parameters[place]) : std::nullopt;
    });
}

std::string fusedGemmBody(const OpView& op) {
    const auto parameters = [&](const std::string& name, size_t) {
        return op.hasAttribute("activation_" + name) ? std::optional(op.number("activation_" + name)) : std::nullopt;
    };
    return text("g (a, b, c) => (y) {{ sum = Gemm <alpha = {}, beta = {}, transA = {}, transB = {}> (a, b{}) {} }}",
                literal(op.number("alpha")), literal(op.number("beta")), op.integer("transA"), op.integer("transB"),
                op.has(2) ? ", c" : "", activationText(op, parameters));
}

void inferFusedGemm(ShapeContext& op) {
    fusedGemmBody(op);
    findOpDef({}, "Gemm")->infer(op);
}

std::string fusedConvBody(const OpView& op) {
    std::string attributes = text(R"(group = {}, auto_pad = "{}")", op.integer("group"), op.string("auto_pad"));
    for (const std::string_view name : {"dilations", "pads", "strides"})
        if (!op.integers(name).empty())
            attributes += text(", {} = [{}]", name, joined(Array::list(op.integers(name)).toVector<std::string>()));
    return text("g (x, w, b, z) => (y) {{ {} = Conv <{}> (x, w{}) {} {} }}", op.has(3) ? "filtered" : "sum", attributes,
                op.has(2) ? ", b" : "", op.has(3) ? "sum = Add(filtered, z)" : "", convActivationText(op));
}

void inferFusedConv(ShapeContext& op) {
    convActivationText(op);
    inferConvolution(op, 1, 2);
    op.requireDims(3, op.resultDims(0));
}

std::vector<AttributeSchema> productAttributes() {
    return {withDefault("alpha", "A factor for the product.", 1.0F),
            withDefault("transA", "Whether A's last two axes are swapped.", int64_t{0}),
            withDefault("transB", "Whether B's last two axes are swapped.", int64_t{0})};
}

AttributeSchema activationAttribute() {
    return {"activation", "The op that follows, such as Relu.", AttributeKind::String};
}

std::vector<AttributeSchema> gemmAttributes() {
    return concat(productAttributes(), {withDefault("beta", "A factor for C.", 1.0F),
                                        activationAttribute(),
                                        {"activation_alpha", "The activation's alpha.", AttributeKind::Float},
                                        {"activation_beta", "The activation's beta.", AttributeKind::Float},
                                        {"activation_gamma", "The activation's gamma.", AttributeKind::Float}});
}

std::vector<AttributeSchema> convAttributes() {
    return concat(findOnnxSchema({}, "Conv", kNewDocumentOpset)->attributes,
                  {activationAttribute(),
                   {"activation_params", "The activation's attributes, in order.", AttributeKind::Floats}});
}

std::vector<PortSchema> skipLayerNormalizationResults() {
    std::vector<PortSchema> results = ports({"output", "mean?", "inv_std_var?", "input_skip_bias_sum?"});
    for (PortSchema& statistic : std::span(results).subspan(1, 2)) {
        statistic.typeVariable = -1;
        statistic.types = {1U << static_cast<int>(ElementType::Float32)};
    }
    return results;
}

OpDef described(OpDef def, std::vector<PortSchema> operands, std::vector<AttributeSchema> attributes = {},
                std::vector<PortSchema> results = ports({"Y"})) {
    return withSchema(def, kDomain, std::move(operands), std::move(attributes), std::move(results));
}

OpDef activation(std::string_view name, std::string_view summary, void (*infer)(ShapeContext&),
                 std::string (*body)(const OpView&)) {
    return {.name = name, .family = OpFamily::Activation, .summary = summary, .infer = infer, .body = body};
}

} // namespace

std::vector<OpDef> fusedOps() {
    return {
        described(activation("Gelu", "A smooth Relu that weights each value by a Gaussian.", sameDims, geluBody),
                  ports({"X"})),
        described(activation("BiasGelu", "Adds a bias, then applies Gelu.", inferBiasGelu, geluBody),
                  ports({"A", "B"})),
        described(activation("FastGelu", "Adds a bias, then approximates Gelu by a Tanh.", inferBiasGelu, geluBody),
                  ports({"X", "bias?"})),
        described(activation("QuickGelu", "Approximates Gelu by a Sigmoid.", sameDims, quickGeluBody), ports({"X"}),
                  {withDefault("alpha", "A factor for the Sigmoid's operand.", 1.702F)}),
        described({.name = "SkipLayerNormalization",
                   .family = OpFamily::Normalisation,
                   .summary = "Adds a skip connection and a bias, then normalises the last axis.",
                   .infer = inferSkipLayerNormalization,
                   .body = skipLayerNormalizationBody},
                  ports({"input", "skip", "gamma", "beta?", "bias?"}),
                  {withDefault("epsilon", "Added to the variance, to avoid dividing by zero.", 1e-12F)},
                  skipLayerNormalizationResults()),
        described({.name = "FusedMatMul",
                   .family = OpFamily::Layer,
                   .summary = "A MatMul that may transpose its operands and scale its result.",
                   .infer = inferFusedMatMul,
                   .evaluate = evaluateFusedMatMul,
                   .multiplyAdds =
                       [](const ShapeContext& op) { return product(op.resultDims(0)) * dimsAsRead(op, 0).back(); }},
                  ports({"A", "B"}),
                  concat(productAttributes(),
                         {withDefault("transBatchA", "Whether A's first axis holds its rows.", int64_t{0}),
                          withDefault("transBatchB", "Whether B's first axis holds its rows.", int64_t{0})})),
        described({.name = "FusedGemm",
                   .family = OpFamily::Layer,
                   .summary = "A Gemm and its activation.",
                   .infer = inferFusedGemm,
                   .multiplyAdds = matrixProductCost,
                   .body = fusedGemmBody},
                  ports({"A", "B", "C?"}), gemmAttributes()),
        described({.name = "FusedConv",
                   .family = OpFamily::Layer,
                   .summary = "A Conv, an addition and an activation.",
                   .infer = inferFusedConv,
                   .multiplyAdds = [](const ShapeContext& op) { return convolutionCost(op, 1); },
                   .body = fusedConvBody,
                   .traits = {Convolves}},
                  ports({"X", "W", "B?", "Z?"}), convAttributes()),
    };
}

const ByOpType<OpTraits>& traitsOfOpsNotRun() {
    constexpr Operands kAllSettings = operandsFrom(Setting, 0);
    static const ByOpType<OpTraits> kTraits{
        {"com.microsoft.QuantizeLinear", {Quantises, operandsFrom(Setting, 1)}},
        {"com.microsoft.DequantizeLinear", {Quantises, operandsFrom(Setting, 1), operandsAt(QuantisedWeights, 0)}},
        {"com.microsoft.QLinearConv", {kAllSettings, operandsAt(QuantisedWeights, 3, 8)}},
        {"com.microsoft.QLinearAdd|com.microsoft.QLinearMul", {kAllSettings, operandsAt(QuantisedWeights, 0, 3)}},
        {"com.microsoft.QGemm", {kAllSettings, operandsAt(QuantisedWeights, 0, 3, 6)}},
        {"com.microsoft.MatMulIntegerToFloat", {operandsAt(Setting, 2, 3, 4, 5), operandsAt(QuantisedWeights, 0, 1)}},
        {"com.microsoft.DynamicQuantizeMatMul", {operandsAt(Setting, 2, 3), operandsAt(QuantisedWeights, 1)}},
        {"com.microsoft.DynamicQuantizeLSTM", {operandsFrom(Setting, 8), operandsAt(QuantisedWeights, 1, 2)}},
        {"com.microsoft.MatMulNBits", {operandsAt(Setting, 2, 3, 4), operandsAt(QuantisedWeights, 1)}},
        {"com.microsoft.RotaryEmbedding", {operandsFrom(Setting, 1)}},
    };
    return kTraits;
}

} // namespace tensorloom::ops
