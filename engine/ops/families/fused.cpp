// The fusions that ONNX Runtime's optimiser writes, in the domain com.microsoft. libonnx does not describe them,
// so their schemas are here, and all but one run by a body of standard ops.

#include "engine/ops/families/convolution.h"
#include "engine/ops/families/linear.h"
#include "engine/ops/families/own_schema.h"

namespace tensorloom::ops {
namespace {

void inferBiasGelu(ShapeContext& op) {
    op.requireRankAtLeast(0, 1);
    op.requireDims(1, {op.dims(0).back()});
    sameDims(op);
}

std::string geluBody(const OpView& op) {
    return text(R"(g (x, bias) => (y) {{ {} y = Gelu <approximate = "{}"> ({}) }})",
                op.has(1) ? "sum = Add(x, bias)" : "", op.opType() == "FastGelu" ? "tanh" : "none",
                op.has(1) ? "sum" : "x");
}

constexpr std::string_view kGatedGeluBody = R"(g (x, bias) => (y) {
    sum = Add(x, bias)
    values, gates = Split <axis = -1, num_outputs = 2> (sum)
    opened = Gelu(gates)
    y = Mul(values, opened)
})";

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
    return text("g (x, w, b, z) => (y) {{ {} = Conv <{}> (x, w{}) {} {} }}", op.has(3) ? "filtered" : "sum",
                windowText(op), op.has(2) ? ", b" : "", op.has(3) ? "sum = Add(filtered, z)" : "",
                convActivationText(op));
}

void inferFusedConv(ShapeContext& op) {
    convActivationText(op);
    inferConvolution(op, 1, 2);
    op.requireDims(3, op.resultDims(0));
}

std::string channelsLastConvBody(const OpView& op) {
    return text(R"(g (x, w, b) => (y) {{ filters = Einsum <equation = "n...c->nc..."> (w) {} }})",
                withChannelsFirst(true, "x", text("planes_out = Conv <{}> (planes, filters, b)", windowText(op)), "y"));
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
    return concat(standardAttributes("Conv"),
                  {activationAttribute(),
                   {"activation_params", "The activation's attributes, in order.", AttributeKind::Floats}});
}

OpDef activation(std::string_view name, std::string_view summary, void (*infer)(ShapeContext&),
                 std::string (*body)(const OpView&)) {
    return {.name = name, .family = OpFamily::Activation, .summary = summary, .infer = infer, .body = body};
}

} // namespace

std::vector<OpDef> fusedOps() {
    return {
        microsoftOp(activation("Gelu", "A smooth Relu that weights each value by a Gaussian.", sameDims, geluBody),
                    ports({"X"})),
        microsoftOp(activation("BiasGelu", "Adds a bias, then applies Gelu.", inferBiasGelu, geluBody),
                    ports({"A", "B"})),
        microsoftOp(activation("FastGelu", "Adds a bias, then approximates Gelu by a Tanh.", inferBiasGelu, geluBody),
                    ports({"X", "bias?"})),
        microsoftOp(activation("QuickGelu", "Approximates Gelu by a Sigmoid.", sameDims, quickGeluBody), ports({"X"}),
                    {withDefault("alpha", "A factor for the Sigmoid's operand.", 1.702F)}),
        microsoftOp({.name = "FusedMatMul",
                     .family = OpFamily::Layer,
                     .summary = "A MatMul that may transpose its operands and scale its result.",
                     .infer = inferFusedMatMul,
                     .evaluate = evaluateFusedMatMul,
                     .multiplyAdds =
                         [](const ShapeContext& op) { return product(op.resultDims(0)) * dimsAsRead(op, 0).back(); },
                     .traits = {Product}},
                    ports({"A", "B"}),
                    concat(productAttributes(),
                           {withDefault("transBatchA", "Whether A's first axis holds its rows.", int64_t{0}),
                            withDefault("transBatchB", "Whether B's first axis holds its rows.", int64_t{0})})),
        microsoftOp({.name = "FusedGemm",
                     .family = OpFamily::Layer,
                     .summary = "A Gemm and its activation.",
                     .infer = inferFusedGemm,
                     .multiplyAdds = matrixProductCost,
                     .body = fusedGemmBody,
                     .traits = {Product}},
                    ports({"A", "B", "C?"}), gemmAttributes()),
        microsoftOp({.name = "FusedConv",
                     .family = OpFamily::Layer,
                     .summary = "A Conv, an addition and an activation.",
                     .infer = inferFusedConv,
                     .multiplyAdds = [](const ShapeContext& op) { return convolutionCost(op, 1); },
                     .body = fusedConvBody,
                     .traits = {Convolves}},
                    ports({"X", "W", "B?", "Z?"}), convAttributes()),
        microsoftOp({.name = "NhwcConv",
                     .family = OpFamily::Layer,
                     .summary = "A Conv whose images and filters have their channels last.",
                     .body = channelsLastConvBody,
                     .traits = {Convolves}},
                    ports({"X", "W", "B?"}), standardAttributes("Conv")),
        microsoftOp(activation("BiasSplitGelu",
                               "Adds a bias, then gates one half of each row by the Gelu of the other.", nullptr,
                               [](const OpView&) { return std::string(kGatedGeluBody); }),
                    ports({"X", "bias"})),
        microsoftOp(
            {.name = "BiasAdd",
             .family = OpFamily::Arithmetic,
             .summary = "Adds a bias and a skip connection.",
             .infer = broadcastDims,
             .body = [](const OpView&) { return std::string("g (x, b, skip) => (y) { y = Sum(x, b, skip) }"); }},
            ports({"X", "bias", "skip"})),
    };
}

} // namespace tensorloom::ops
