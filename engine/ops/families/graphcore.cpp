// PopART's own ops, in the domain ai.graphcore. All but Call run by a body of standard ops.

#include "engine/ops/families/common.h"
#include "engine/ops/families/own_schema.h"

#include <numbers>

namespace tensorloom::ops {
namespace {

using Body = std::string (*)(const OpView&);

// Defines `name` as a scalar of the type of x.
std::string scalar(std::string_view name, float value) {
    return text("{0}_float = Constant <value_float = {1}> () {0} = CastLike({0}_float, x)", name, literal(value));
}

std::string list(std::string_view name, const Shape& values) {
    return text("{} = Constant <value = int64[{}] {{{}}}> ()", name, values.size(),
                joined(Array::list(values).toVector<std::string>()));
}

std::string unary(std::string_view ops) {
    return text("g (x) => (y) {{ {} }}", ops);
}

// The op that turns `each` into `y`.
std::string reduction(const OpView& op) {
    const std::string how = op.choice("reduction", {"Sum", "Mean", "None"});
    return how == "None" ? "y = Identity(each)" : text("y = Reduce{} <keepdims = 0> (each)", how);
}

// The statistics are a list, with the groups of each example side by side.
std::string groupNormalizationBody(const OpView& op) {
    return text(R"(g (x, scale, bias) => (y, mean, factor) {{
                       {} {} {} {}
                       shape = Shape(x)
                       rows = Reshape(x, by_group)
                       width = Shape <start = 2> (rows)
                       ones = Expand(one, width)
                       standard, row_mean, row_factor = LayerNormalization <epsilon = {}> (rows, ones)
                       leading = Shape <end = 2> (x)
                       by_channel = Concat <axis = 0> (leading, flat)
                       channels = Reshape(standard, by_channel)
                       scales = Reshape(scale, column)
                       biases = Reshape(bias, column)
                       scaled = Mul(channels, scales)
                       shifted = Add(scaled, biases)
                       y = Reshape(shifted, shape)
                       means = Reshape(row_mean, flat)
                       factors = Reshape(row_factor, flat)
                       mean = CastLike(means, x)
                       factor = CastLike(factors, x)
                   }})",
                list("by_group", {0, op.integer("num_groups"), -1}), list("flat", {-1}), list("column", {-1, 1}),
                scalar("one", 1), literal(op.number("epsilon")));
}

void inferGraphcoreGroupNorm(ShapeContext& op) {
    op.requireRankAtLeast(0, 2);
    const int64_t groups = op.integerAtLeast("num_groups", 1);
    if (equal(floorMod(op.dims(0)[1], groups), 0) == Truth::No)
        fail("The {} channels of {} cannot be split into {} groups.", op.dims(0)[1].text(), op.describe(0), groups);
    op.setDims(0, op.dims(0));
    for (const int port : {1, 2}) {
        op.requireDims(port, {op.dims(0)[1]});
        op.setDims(port, {op.dims(0)[0] * groups});
    }
}

// Classes lie along the last axis.
std::string nllBody(const OpView& op) {
    const std::string how = lowerCase(op.choice("reduction", {"Sum", "Mean", "None"}));
    return text(R"(g (x, labels) => (y) {{
                       {}
                       logs = {}(x)
                       rows = Flatten <axis = -1> (logs)
                       row_labels = Reshape(labels, flat)
                       losses = NegativeLogLikelihoodLoss <reduction = "{}"{}> (rows, row_labels)
                       {}
                   }})",
                list("flat", {-1}), op.flag("inputIsLogProbability") ? "Identity" : "Log", how,
                op.hasAttribute("ignoreIndex") ? text(", ignore_index = {}", op.integer("ignoreIndex")) : "",
                how == "none" ? "shape = Shape(labels) y = Reshape(losses, shape)" : "y = Identity(losses)");
}

std::string scaledAddBody(const OpView& op) {
    return text("g (x, b, given0, given1) => (y) {{ {} {} first = Mul(x, scale0) second = Mul(b, scale1) "
                "y = Add(first, second) }}",
                op.has(2) ? "scale0 = Identity(given0)" : scalar("scale0", op.number("scale0")),
                op.has(3) ? "scale1 = Identity(given1)" : scalar("scale1", op.number("scale1")));
}

std::string atan2Body(const OpView&) {
    return text(R"(g (x, b) => (y) {{
                       {} {}
                       ratio = Div(x, b)
                       angle = Atan(ratio)
                       minus_pi = Neg(pi)
                       is_below = Less(x, zero)
                       turn = Where(is_below, minus_pi, pi)
                       turned = Add(angle, turn)
                       is_left = Less(b, zero)
                       anywhere = Where(is_left, turned, angle)
                       on_row = Equal(x, zero)
                       on_column = Equal(b, zero)
                       at_origin = And(on_row, on_column)
                       y = Where(at_origin, zero, anywhere)
                   }})",
                scalar("zero", 0), scalar("pi", std::numbers::pi_v<float>));
}

std::string sliceBody(const Shape& axes, int64_t start, int64_t end, const Shape& steps) {
    return unary(text("{} {} {} {} y = Slice(x, starts, ends, axes, steps)", list("starts", Shape(axes.size(), start)),
                      list("ends", Shape(axes.size(), end)), list("axes", axes), list("steps", steps)));
}

std::string reverseBody(const OpView& op) {
    const Shape axes = op.integers("dimensions");
    return sliceBody(axes, -1, -INT64_MAX, Shape(axes.size(), -1));
}

std::string subsampleBody(const OpView& op) {
    const Shape strides = op.integers("strides");
    return sliceBody(countingUpTo(std::ssize(strides)), 0, INT64_MAX, strides);
}

void inferCall(ShapeContext& op) {
    if (!op.body("callee"))
        fail("callee is empty.");
    const Graph& callee = (*op.resolved().model)[op.body("callee")];
    if (std::ssize(callee.inputs) != op.operandCount() || std::ssize(callee.outputs) != op.resultCount())
        fail("callee must take {} and give {}, but takes {} and gives {}.", counted(op.operandCount(), "input"),
             counted(op.resultCount(), "output"), callee.inputs.size(), callee.outputs.size());
    std::vector<Facts> inputs;
    for (int index = 0; index < op.operandCount(); ++index)
        inputs.push_back(op.facts(index));
    const auto outputs = op.environment().inferBody(op.body("callee"), inputs, true, 1);
    if (!outputs)
        throw Undetermined{};
    op.results() = *outputs;
}

void evaluateCall(KernelContext& op) {
    std::vector<Value> inputs;
    for (int index = 0; index < op.operandCount(); ++index)
        inputs.push_back(op.value(index));
    std::vector<Value> results = op.environment().runBody(op.body("callee"), std::move(inputs));
    for (int index = 0; index < op.resultCount(); ++index)
        op.setResult(index, std::move(results[index]));
}

std::vector<PortSchema> anyPorts(std::initializer_list<std::string_view> names) {
    std::vector<PortSchema> all = ports(names);
    for (PortSchema& port : all)
        port.types.tensors = UINT32_MAX;
    return all;
}

std::vector<PortSchema> anyNumberOf(std::string name, int fewest) {
    return {{.name = std::move(name), .arity = PortSchema::Arity::Variadic, .fewest = fewest, .types = {UINT32_MAX}}};
}

std::vector<PortSchema> nllOperands() {
    constexpr uint32_t kLabelTypes =
        1U << static_cast<int>(ElementType::Int32) | 1U << static_cast<int>(ElementType::Int64);
    return concat(ports({"probabilities"}), {{.name = "labels", .types = {kLabelTypes}}});
}

AttributeSchema required(std::string name, std::string description, AttributeKind kind) {
    return {std::move(name), std::move(description), kind, true};
}

AttributeSchema reductionAttribute() {
    return required("reduction", "Sum, Mean or None.", AttributeKind::String);
}

OpDef byBody(std::string_view name, OpFamily family, std::string_view summary, Body body,
             std::vector<AttributeSchema> attributes = {}, std::vector<PortSchema> operands = ports({"X"})) {
    std::vector<PortSchema> results{operands.front()};
    results.front().name = "Y";
    return withSchema({.name = name, .family = family, .summary = summary, .body = body}, kGraphcoreDomain,
                      std::move(operands), std::move(attributes), std::move(results));
}

std::string identityBody(const OpView&) {
    return unary("y = Identity(x)");
}

} // namespace

std::vector<OpDef> graphcoreOps() {
    using enum OpFamily;
    return {
        byBody("Gelu", Activation, "Approximates Gelu by a Tanh.",
               [](const OpView&) { return unary(R"(y = Gelu <approximate = "tanh"> (x))"); }),
        byBody("GeluErf", Activation, "A smooth Relu that weights each value by a Gaussian.",
               [](const OpView&) { return unary("y = Gelu(x)"); }),
        byBody("Swish", Activation, "Weights each value by its Sigmoid.",
               [](const OpView&) { return unary("gate = Sigmoid(x) y = Mul(x, gate)"); }),
        byBody("Expm1", Arithmetic, "The exponential, less 1.",
               [](const OpView&) { return unary(scalar("one", 1) + " power = Exp(x) y = Sub(power, one)"); }),
        byBody("Log1p", Arithmetic, "The logarithm of 1 more than each element.",
               [](const OpView&) { return unary(scalar("one", 1) + " more = Add(x, one) y = Log(more)"); }),
        byBody("Scale", Arithmetic, "Multiplies by a fixed number.",
               [](const OpView& op) { return unary(scalar("factor", op.number("scale")) + " y = Mul(x, factor)"); },
               {withDefault("scale", "The factor.", 1.0F)}),
        byBody("ScaledAdd", Arithmetic, "Adds two tensors, each times a factor.", scaledAddBody,
               {withDefault("scale0", "A's factor, where no operand gives it.", 1.0F),
                withDefault("scale1", "B's factor, where no operand gives it.", 1.0F)},
               ports({"A", "B", "scale0?", "scale1?"})),
        byBody("Atan2", Arithmetic, "The angle of the point (B, A).", atan2Body, {}, ports({"A", "B"})),
        byBody(
            "Fmod", Arithmetic, "The remainder, with the sign of A.",
            [](const OpView&) { return std::string("g (a, b) => (y) { y = Mod <fmod = 1> (a, b) }"); }, {},
            anyPorts({"A", "B"})),
        byBody("Detach", Other, "Passes a tensor on, and lets no gradient back.", identityBody, {}, anyPorts({"X"})),
        byBody("Nop", Other, "Passes a tensor on.", identityBody, {}, anyPorts({"X"})),
        byBody("Reverse", Indexing, "Reverses the order along some axes.", reverseBody,
               {required("dimensions", "The axes.", AttributeKind::Ints)}, anyPorts({"X"})),
        byBody("Subsample", Indexing, "Keeps every nth element along each axis.", subsampleBody,
               {required("strides", "The n of each axis.", AttributeKind::Ints)}, anyPorts({"X"})),
        byBody("IdentityLoss", Reduction, "Takes a tensor as the loss.",
               [](const OpView& op) { return unary("each = Identity(x) " + reduction(op)); }, {reductionAttribute()}),
        byBody("L1", Reduction, "The magnitudes, times a factor, as a loss.",
               [](const OpView& op) {
                   return unary(text("{} size = Abs(x) each = Mul(size, factor) {}",
                                     scalar("factor", op.number("lambda")), reduction(op)));
               },
               {reductionAttribute(), required("lambda", "The factor.", AttributeKind::Float)}),
        byBody("Nll", Reduction, "The negative logarithm of the probability of the right class.", nllBody,
               {reductionAttribute(),
                {"ignoreIndex", "A label that counts for nothing.", AttributeKind::Int},
                withDefault("inputIsLogProbability", "Whether the logarithm has been taken already.", int64_t{0})},
               nllOperands()),
        withSchema({.name = "GroupNormalization",
                    .family = Normalisation,
                    .summary = "Normalises each group of channels of each example.",
                    .infer = inferGraphcoreGroupNorm,
                    .body = groupNormalizationBody},
                   kGraphcoreDomain, ports({"X", "scale", "bias"}),
                   {required("num_groups", "How many groups the channels form.", AttributeKind::Int),
                    withDefault("epsilon", "Added to the variance, to avoid dividing by zero.", 1e-5F)},
                   ports({"Y", "mean?", "inv_std_dev?"})),
        withSchema({.name = "Call",
                    .family = ControlFlow,
                    .summary = "Runs a body once, on its operands.",
                    .infer = inferCall,
                    .evaluate = evaluateCall},
                   kGraphcoreDomain, anyNumberOf("inputs", 0),
                   {required("callee", "The body.", AttributeKind::Graph),
                    {"num_outputs", "How many results it has.", AttributeKind::Int}},
                   anyNumberOf("outputs", 1)),
    };
}

} // namespace tensorloom::ops
