// An activation that is spelled out is known by its values, so the order and the spelling of its ops do not matter.

#include "engine/graph/by_op_type.h"
#include "engine/graph/queries.h"
#include "engine/layers/catalogue/catalogue.h"

#include <numbers>

namespace tensorloom::layers {
namespace {

constexpr size_t kMostSpellingOps = 12;
constexpr std::string_view kLeaky = "Leaky ReLU"; // its slope follows, unless that is the usual one
constexpr std::array kSamples{-4.5, -2.0, -0.7, 0.4, 1.3, 2.6, 7.0};

// `x` holds the operands; NaN for one that is left out.
using Pointwise = double (*)(const Op& op, const std::array<double, 3>& x);

double sigmoidOf(double x) {
    return 1 / (1 + std::exp(-x));
}

double numberOf(const Op& op, std::string_view name, double fallback) {
    const auto* given = op.attribute<float>(name);
    return given ? *given : fallback;
}

const Pointwise* pointwiseOf(const Op& op) {
    static const ByOpType<Pointwise> kFunctions{
        {"Add|com.microsoft.QLinearAdd", [](auto&, auto& x) { return x[0] + x[1]; }},
        {"Sub", [](auto&, auto& x) { return x[0] - x[1]; }},
        {"Mul|com.microsoft.QLinearMul", [](auto&, auto& x) { return x[0] * x[1]; }},
        {"Div", [](auto&, auto& x) { return x[0] / x[1]; }},
        {"Pow", [](auto&, auto& x) { return std::pow(x[0], x[1]); }},
        {"Max", [](auto&, auto& x) { return std::max(x[0], x[1]); }},
        {"Min", [](auto&, auto& x) { return std::min(x[0], x[1]); }},
        {"Neg", [](auto&, auto& x) { return -x[0]; }},
        {"Exp", [](auto&, auto& x) { return std::exp(x[0]); }},
        {"Log", [](auto&, auto& x) { return std::log(x[0]); }},
        {"Erf", [](auto&, auto& x) { return std::erf(x[0]); }},
        {"Tanh", [](auto&, auto& x) { return std::tanh(x[0]); }},
        {"Relu", [](auto&, auto& x) { return std::max(x[0], 0.0); }},
        {"Softplus", [](auto&, auto& x) { return std::log1p(std::exp(x[0])); }},
        {"Sigmoid|com.microsoft.QLinearSigmoid", [](auto&, auto& x) { return sigmoidOf(x[0]); }},
        {"HardSigmoid",
         [](const Op& hard, auto& x) {
             return std::clamp(numberOf(hard, "alpha", 0.2) * x[0] + numberOf(hard, "beta", 0.5), 0.0, 1.0);
         }},
        {"Clip",
         [](const Op& clip, auto& x) {
             return std::fmin(std::fmax(x[0], numberOf(clip, "min", x[1])), numberOf(clip, "max", x[2]));
         }},
    };
    return kFunctions.find(op);
}

struct KnownFunction {
    std::string_view name;
    double (*valueAt)(double);
};

// The first that fits wins, so the two forms of GELU are told apart where the constants are exact enough.
constexpr KnownFunction kKnownFunctions[] = {
    {"ReLU", [](double x) { return std::max(x, 0.0); }},
    {"ReLU6", [](double x) { return std::clamp(x, 0.0, 6.0); }},
    {"GELU", [](double x) { return x / 2 * (1 + std::erf(x / std::numbers::sqrt2)); }},
    {"GELU (tanh)",
     [](double x) { return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x))); }},
    {"Quick GELU", [](double x) { return x * sigmoidOf(1.702 * x); }},
    {"SiLU", [](double x) { return x * sigmoidOf(x); }},
    {"Mish", [](double x) { return x * std::tanh(std::log1p(std::exp(x))); }},
    {"Hardswish", [](double x) { return x * std::clamp(x / 6 + 0.5, 0.0, 1.0); }},
    {"Hardsigmoid", [](double x) { return std::clamp(x / 6 + 0.5, 0.0, 1.0); }},
    {"Squared ReLU", [](double x) { return x > 0 ? x * x : 0; }},
};

// Past any quantisation parameters.
std::array<TensorId, 3> valueOperands(const Op& op) {
    return op.isStandard() ? std::array{op.operand(0), op.operand(1), op.operand(2)}
                           : std::array{op.operand(0), op.operands.size() > 5 ? op.operand(3) : TensorId{}, TensorId{}};
}

// `ops` are the latest first, and make their last result from `x` alone.
std::string_view functionOf(const Recogniser& found, std::span<const OpId> ops, TensorId x) {
    std::array<double, kSamples.size()> values{};
    for (size_t sample = 0; sample < kSamples.size(); ++sample) {
        std::map<TensorId, double> known{{x, kSamples[sample]}};
        for (const OpId id : ops | std::views::reverse) {
            std::array<double, 3> operands{};
            std::ranges::transform(valueOperands(found.model[id]), operands.begin(), [&](TensorId operand) {
                return found.isData(operand) ? known[found.source(operand)] : found.numberIn(operand).value_or(NAN);
            });
            values[sample] = known[found.model[id].result(0)] =
                (*pointwiseOf(found.model[id]))(found.model[id], operands);
        }
    }
    for (const double tolerance : {2e-5, 4e-3}) // the second is for constants in half precision
        for (const KnownFunction& function : kKnownFunctions)
            if (std::ranges::equal(values, kSamples, [&](double value, double at) {
                    return std::abs(value - function.valueAt(at)) < tolerance;
                }))
                return function.name;
    return {};
}

bool isPointwise(const Recogniser& found, OpId op) {
    return op && found.isFree(op) && pointwiseOf(found.model[op]) && found.model[op].result(0) &&
           std::ranges::all_of(valueOperands(found.model[op]), [&](TensorId operand) {
               return !operand || found.isData(operand) || found.numberIn(operand);
           });
}

// Goes up from `last` until all hangs on one tensor, and the ops since make a known function of it.
void recogniseSpelledOut(Recogniser& found, OpId last) {
    std::vector<OpId> ops;
    std::map<int, TensorId> open{{found.placeOf(last), found.model[last].result(0)}}; // by their producers' places
    while (ops.size() < kMostSpellingOps && !open.empty()) {
        const OpId op = found.producerOf(open.extract(std::prev(open.end())).mapped());
        if (!isPointwise(found, op))
            return;
        ops.push_back(op);
        for (const TensorId operand : found.dataOperands(op))
            if (const TensorId source = found.source(operand);
                open.try_emplace(found.placeOf(found.producerOf(source)), source).first->second != source)
                return;
        const std::string_view name = open.size() == 1 ? functionOf(found, ops, open.begin()->second) : "";
        if (name.empty())
            continue;
        Unit& unit = found.add(kActivation, ops.back());
        unit.settings.set("activation", std::string(name));
        found.takeAll(unit, ops);
        return;
    }
}

std::string nameOfWhole(const Op& op) {
    static const ByOpType<std::string_view> kNames{
        {"Relu", "ReLU"},
        {"LeakyRelu|com.microsoft.QLinearLeakyRelu", kLeaky},
        {"PRelu", "PReLU"},
        {"Elu", "ELU"},
        {"Selu", "SELU"},
        {"Gelu|com.microsoft.Gelu|com.microsoft.BiasGelu|ai.graphcore.GeluErf", "GELU"},
        {"com.microsoft.FastGelu|ai.graphcore.Gelu", "GELU (tanh)"},
        {"com.microsoft.QuickGelu", "Quick GELU"},
        {"Swish|ai.graphcore.Swish", "SiLU"},
        {"HardSwish", "Hardswish"},
        {"HardSigmoid", "Hardsigmoid"},
        {"com.microsoft.QLinearSigmoid", "Sigmoid"},
    };
    const auto* approximation = op.attribute<std::string>("approximate");
    const std::string_view name = kNames.valueOr(op, op.type);
    if (const double slope = numberOf(op, "alpha", 0.01F); name == kLeaky && slope != 0.01F)
        return text("{} {}", name, static_cast<float>(slope));
    return approximation && *approximation == "tanh"               ? "GELU (tanh)"
           : name == "Quick GELU" && numberOf(op, "alpha", 0) == 1 ? "SiLU"
                                                                   : std::string(name);
}

void recogniseActivations(Recogniser& found) {
    for (const OpId op : found.order() | std::views::reverse)
        if (isPointwise(found, op) && !found.isSum(op))
            recogniseSpelledOut(found, op);
    for (const OpId op : found.freeOps())
        if (familyOf(found.model[op]) == OpFamily::Activation && !found.model[op].is(Trait::SharesOut) &&
            !found.isGlue(op))
            found.add(kActivation, op).settings.set("activation", nameOfWhole(found.model[op]));
}

TensorId addGelu(LayerBuilder& b, TensorId x, bool usesTanh) {
    if (b.hasOpset(20))
        return b.op("Gelu", {x}, {{"approximate", usesTanh ? "tanh" : "none"}});
    const auto times = [&](TensorId a, double factor) { return b.op("Mul", {a, b.number(factor)}); };
    const auto cubic = [&] { return b.op("Add", {x, times(b.op("Pow", {x, b.number(3)}), 0.044715)}); };
    const TensorId inner =
        times(usesTanh ? cubic() : x, usesTanh ? std::sqrt(2 / std::numbers::pi) : 1 / std::numbers::sqrt2);
    const TensorId bent = b.op(usesTanh ? "Tanh" : "Erf", {inner});
    return times(b.op("Mul", {x, b.op("Add", {bent, b.number(1)})}), 0.5);
}

} // namespace

LayerDef::Setting activationSetting(std::string_view name, bool mayBeAbsent) {
    LayerDef::Setting setting{name,
                              name,
                              Choice,
                              {"ReLU", "GELU", "SiLU", "Tanh", "Sigmoid", kLeaky, "ReLU6", "GELU (tanh)", "Quick GELU",
                               "Mish", "Hardswish", "Hardsigmoid", "Squared ReLU", "ELU", "SELU", "Softplus"}};
    if (mayBeAbsent)
        setting.choices.insert(setting.choices.begin(), "none");
    return setting;
}

TensorId addActivation(LayerBuilder& b, const std::string& name, TensorId x) {
    const auto gatedBy = [&](TensorId gate) { return b.op("Mul", {x, gate}); };
    const auto hardSigmoid = [&] { return b.op("HardSigmoid", {x}, {{"alpha", 1.0F / 6}}); };
    if (name.empty())
        return x;
    if (name.starts_with("GELU"))
        return addGelu(b, x, name.contains("tanh"));
    if (name.starts_with(kLeaky))
        return b.op("LeakyRelu", {x}, {{"alpha", numberFrom<float>(name.substr(name.rfind(' ') + 1)).value_or(0.01F)}});
    if (name == "ReLU6")
        return b.op("Clip", {x, b.number(0), b.number(6)});
    if (name == "Squared ReLU")
        return b.op("Pow", {b.op("Relu", {x}), b.number(2)});
    if (name == "SiLU" || name == "Quick GELU")
        return gatedBy(b.op("Sigmoid", {name == "SiLU" ? x : b.op("Mul", {x, b.number(1.702)})}));
    if (name == "Mish")
        return gatedBy(b.op("Tanh", {b.op("Softplus", {x})}));
    if (name == "Hardswish")
        return b.hasOpset(14) ? b.op("HardSwish", {x}) : gatedBy(hardSigmoid());
    if (name == "Hardsigmoid")
        return hardSigmoid();
    return b.op(name == "ReLU" ? "Relu" : name == "ELU" ? "Elu" : name == "SELU" ? "Selu" : name, {x});
}

void takeActivation(Recogniser& found, Unit& unit) {
    if (Unit* activation = unit.settings.has("activation") ? nullptr : found.after(unit.output, kActivation)) {
        unit.settings.set("activation", activation->settings.word("activation"));
        found.take(unit, *activation);
    }
}

const LayerDef kActivation{
    .kind = "activation",
    .family = OpFamily::Activation,
    .help = "Bends each value by itself, so that layers together can do more than one alone.",
    .settings = {activationSetting("activation", false)},
    .describe = [](const LayerSettings& settings) { return LayerDef::Words{settings.word("activation")}; },
    .recognise = recogniseActivations,
    .build = [](LayerBuilder& b, const LayerSettings& settings,
                TensorId x) { return addActivation(b, settings.word("activation", "ReLU"), x); },
    .offers = {{"SiLU", "swish activation", {{"activation", "SiLU"}}, false}},
};

} // namespace tensorloom::layers
