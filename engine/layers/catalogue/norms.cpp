#include "engine/graph/by_op_type.h"
#include "engine/layers/catalogue/catalogue.h"

#include <numeric>

namespace tensorloom::layers {
namespace {

constexpr float kUsualEpsilon = 1e-5F;

void noteEpsilon(Unit& norm, std::optional<float> epsilon) {
    norm.settings.set("epsilon", double{epsilon.value_or(kUsualEpsilon)});
}

void noteEpsilon(Unit& norm, const Op& op) {
    const auto* given = op.attribute<float>("epsilon");
    noteEpsilon(norm, given ? std::optional(*given) : std::nullopt);
}

// What a mean of squares is taken of; nothing for any other tensor.
TensorId squaredIn(const Recogniser& found, TensorId mean) {
    const OpId averaging = found.maker(mean);
    if (!averaging || !found.model[averaging].is(Trait::Averages))
        return {};
    const OpId square = found.maker(found.model[averaging].operand(0));
    const auto product =
        found.match("Mul(x, x)"_pattern, square).or_else([&] { return found.match("Pow(x, 2)"_pattern, square); });
    return product ? (*product)["x"] : TensorId{};
}

// What is arithmetic on the spread, the values and their mean, with numbers for each channel.
void takeRestOfNorm(Recogniser& found, Unit& norm, OpId root) {
    const auto isKnown = [&](TensorId operand) {
        return found.source(operand) == norm.input || found.unitOf(found.maker(operand)) == &norm;
    };
    bool hasMetValues = false;
    bool spansSeveralAxes = false;
    for (std::vector pending{found.model[root].result(0)}; !pending.empty();) {
        const TensorId tensor = pending.back();
        pending.pop_back();
        for (const OpId op : found.dataReaders(tensor)) {
            const std::vector<TensorId> operands = found.dataOperands(op);
            if (found.isFree(op) && found.isGlue(op) && found.placeOf(op) > found.placeOf(found.producerOf(tensor)))
                pending.push_back(found.model[op].result(0));
            if (!found.isFree(op) || !found.match("Mul|Div|Reciprocal|Neg|Sub|Add"_pattern, op) ||
                !std::ranges::all_of(operands, isKnown))
                continue;
            const bool readsValues =
                std::ranges::contains(operands, norm.input, [&](TensorId each) { return found.source(each); });
            const std::optional<Dims>& other = found.shapes.type(found.otherOperand(op)).dims;
            const bool isMatrix = other && std::ranges::count(*other, Dim(1)) + 1 < std::ssize(*other);
            spansSeveralAxes =
                spansSeveralAxes || (isMatrix && found.isTimes(op) && found.isFixed(found.otherOperand(op)));
            if ((readsValues && std::exchange(hasMetValues, true)) || (isMatrix && !spansSeveralAxes))
                continue;
            found.take(norm, op);
            pending.push_back(found.model[op].result(0));
        }
    }
}

void recogniseSpelledOutNorm(Recogniser& found, OpId root) {
    const auto isOfSquares = [&](const Found& each) { return bool(squaredIn(found, each["variance"])); };
    const auto spread = found.match("Sqrt(sum=Add|Max(variance, #epsilon))"_pattern, root, isOfSquares).or_else([&] {
        return found.match("Pow(sum=Add(variance, #epsilon), #power)"_pattern, root, [&](const Found& each) {
            return std::abs(each.number("power")) == 0.5 && isOfSquares(each);
        });
    });
    if (!spread)
        return;
    const OpId averaging = found.maker((*spread)["variance"]);
    const TensorId deviation = squaredIn(found, (*spread)["variance"]);
    std::vector ops{root, found.producerOf((*spread)["sum"]), averaging,
                    found.maker(found.model[averaging].operand(0))};
    const auto centring = found.match("Sub(x, mean)"_pattern, found.producerOf(deviation), [&](const Found& each) {
        const OpId mean = found.producerOf(each["mean"]);
        return mean && found.model[mean].is(Trait::Averages) && found.source(found.model[mean].operand(0)) == each["x"];
    });
    if (centring) {
        ops.append_range(std::array{found.producerOf(deviation), found.producerOf((*centring)["mean"])});
        // Some exporters take the mean off a second time, for the numerator.
        for (const OpId other : found.dataReaders((*centring)["mean"]))
            if (found.match("Sub(x, mean)"_pattern, other,
                            [&](const Found& each) { return each["x"] == (*centring)["x"]; }))
                ops.push_back(other);
    }
    if (!std::ranges::all_of(ops, [&](OpId op) { return found.isFree(op); }))
        return;
    Unit& norm = found.add(kNorm, averaging);
    norm.input = centring ? (*centring)["x"] : deviation;
    norm.settings.set("form", centring ? "LayerNorm" : "RMSNorm");
    norm.settings.setIfKnown("width", found.sizeOf(norm.input, -1));
    found.takeAll(norm, ops);
    takeRestOfNorm(found, norm, root);
    noteEpsilon(norm, static_cast<float>(spread->number("epsilon")));
    found.noteWeights(norm, "scale", {});
}

// Keras makes each token a channel of a batch norm, and gives that the token's own mean and variance.
void recogniseKerasNorm(Recogniser& found, OpId id) {
    const Op& op = found.model[id];
    const int start = found.placeOf(found.maker(op.operand(0)));
    Unit& norm = found.add(kNorm, id);
    found.takeAll(norm, found.privateCone(norm.ops, [&](OpId above) {
        return found.isFree(above) && found.placeOf(above) > start ? Recogniser::Reach::AndBeyond
                                                                   : Recogniser::Reach::No;
    }));
    found.takeScalesAndBias(norm);
    norm.settings.set("form", "LayerNorm");
    norm.settings.setIfKnown("width", found.sizeOf(norm.input, -1));
    noteEpsilon(norm, op);
    found.noteWeights(norm, "scale", {});
}

void recogniseNorms(Recogniser& found) {
    for (const OpId id : found.freeOps()) {
        const Op& op = found.model[id];
        if (op.reads(OperandRole::Statistic, 3) && found.isData(op.operand(3))) {
            recogniseKerasNorm(found, id);
            continue;
        }
        if (!op.is(Trait::NormalisesRows)) {
            recogniseSpelledOutNorm(found, id);
            continue;
        }
        Unit& norm = found.add(kNorm, id);
        norm.settings.set("form", op.type.contains("RMS") || op.type.contains("Simplified") ? "RMSNorm" : "LayerNorm");
        norm.settings.setIfKnown("width", found.sizeOf(op.operand(0), -1));
        if (found.dataOperands(id).size() > 1 && found.rankOf(op.operand(1)) == found.rankOf(op.operand(0)))
            norm.settings.set("residual", "added first");
        found.takeScalesAndBias(norm);
        const int scale = norm.settings.has("residual") ? 2 : 1;
        noteEpsilon(norm, op);
        found.noteWeights(norm, "scale", op.operand(scale), op.operand(scale + 1));
    }
}

void recogniseChannelNorms(Recogniser& found) {
    static const ByOpType<std::string_view> kForms{
        {"BatchNormalization", "BatchNorm"},
        {"InstanceNormalization", "InstanceNorm"},
        {"GroupNormalization|ai.graphcore.GroupNormalization|com.microsoft.GroupNorm", "GroupNorm"}};
    for (const OpId id : found.freeOps()) {
        const Op& op = found.model[id];
        const std::string_view* form = kForms.find(op);
        if (!form)
            continue;
        Unit& norm = found.add(kChannelNorm, id);
        found.takeScalesAndBias(norm);
        // Before opset 18, each group is made one channel of an instance norm, and the scale follows.
        const bool isRegrouped = *form == "InstanceNorm" && norm.output != op.result(0) &&
                                 found.source(op.operand(0)) != op.operand(0) && found.rankOf(op.operand(0)) == 3;
        if (const OpId regrouping = found.producerOf(op.operand(0)); isRegrouped && found.isFree(regrouping))
            found.take(norm, regrouping);
        norm.settings.set("form", std::string(isRegrouped ? "GroupNorm" : *form));
        norm.settings.setIfKnown("width", found.sizeOf(norm.output, 1));
        if (isRegrouped || *form == "GroupNorm")
            norm.settings.setIfKnown("groups", isRegrouped ? found.sizeOf(op.operand(0), 1)
                                                           : op.integer("num_groups", op.integer("groups")));
        noteEpsilon(norm, op);
        found.noteWeights(norm, "scale", isRegrouped ? TensorId{} : op.operand(1),
                          isRegrouped ? TensorId{} : op.operand(2));
        for (const auto& [operand, role] : {std::pair{3, "mean"}, {4, "variance"}})
            if (found.isFixed(op.operand(operand)))
                norm.weights.push_back({role, found.weightsBehind(op.operand(operand))});
    }
}

TensorId scaledAndShifted(LayerBuilder& b, TensorId x, const LayerWeights& weights) {
    x = b.op("Mul", {x, weights.tensor});
    return weights.bias ? b.op("Add", {x, weights.bias}) : x;
}

TensorId buildNorm(LayerBuilder& b, const LayerSettings& settings, TensorId x) {
    const bool centres = settings.word("form") != "RMSNorm";
    const Shape row{b.size(-1, settings.integer("width", kUsualWidth))};
    const auto epsilon = static_cast<float>(settings.number("epsilon", kUsualEpsilon));
    const LayerWeights weights =
        b.weights({"scale", row, Initialiser::Kind::Ones, 1, centres ? std::optional(row) : std::nullopt});
    if (b.hasOpset(centres ? 17 : 23))
        return b.op(centres ? "LayerNormalization" : "RMSNormalization", {x, weights.tensor, weights.bias},
                    {{"epsilon", epsilon}});
    if (centres)
        x = b.op("Sub", {x, b.meanOfRows(x)});
    const TensorId variance = b.meanOfRows(b.op("Pow", {x, b.number(2)}));
    return scaledAndShifted(b, b.op("Div", {x, b.op("Sqrt", {b.op("Add", {variance, b.number(epsilon)})})}), weights);
}

TensorId addChannelNorm(LayerBuilder& b, const LayerSettings& settings, TensorId x, int64_t channels) {
    using enum Initialiser::Kind;
    constexpr int64_t kUsualGroups = 8;
    const std::string form = settings.word("form", "BatchNorm");
    const Attribute epsilon{"epsilon", static_cast<float>(settings.number("epsilon", kUsualEpsilon))};
    const int64_t groups = settings.integer("groups", std::gcd(channels, kUsualGroups));
    if (form == "GroupNorm" && channels % groups != 0)
        fail("{} cannot be shared among {}.", counted(channels, "channel"), counted(groups, "group"));
    const auto filled = [&](int64_t size, double value) {
        return b.constant(Array::list(std::vector(size, value)).as(b.element));
    };
    if (form == "GroupNorm" && !b.hasOpset(21)) {
        Shape column(std::max(b.rank(4) - 1, 1), 1);
        column[0] = channels;
        const TensorId normed = b.op("InstanceNormalization",
                                     {b.reshaped(x, {0, groups, -1}), filled(groups, 1), filled(groups, 0)}, {epsilon});
        x = b.op("Reshape", {normed, b.op("Shape", {x})});
        return scaledAndShifted(b, x, b.weights({"scale", column, Ones, 1, column}));
    }
    const LayerWeights weights = b.weights({"scale", {channels}, Ones, 1, Shape{channels}});
    std::vector operands{x, weights.tensor, weights.bias ? weights.bias : filled(channels, 0)};
    if (form == "GroupNorm")
        return b.op("GroupNormalization", operands, {epsilon, {"num_groups", groups}});
    if (form == "InstanceNorm")
        return b.op("InstanceNormalization", operands, {epsilon});
    operands.push_back(b.weights({"mean", {channels}, Zeros}).tensor);
    operands.push_back(b.weights({"variance", {channels}, Ones}).tensor);
    return b.op("BatchNormalization", operands, {epsilon});
}

} // namespace

LayerDef::Setting channelNormSetting() {
    return {"norm", "norm", Choice, {"none", "BatchNorm", "GroupNorm", "InstanceNorm"}};
}

void takeChannelNorm(Recogniser& found, Unit& unit) {
    Unit* norm = unit.settings.has("activation") ? nullptr : found.after(unit.output, kChannelNorm);
    if (!norm)
        return;
    unit.settings.copy("norm", norm->settings, "form");
    unit.settings.copy("norm_groups", norm->settings, "groups");
    for (const char* name : {"epsilon", "activation"})
        unit.settings.copy(name, norm->settings);
    found.take(unit, *norm);
}

TensorId addNormAndActivation(LayerBuilder& b, const LayerSettings& settings, TensorId x, int64_t channels) {
    LayerSettings norm;
    norm.copy("form", settings, "norm");
    norm.copy("epsilon", settings);
    if (settings.has("norm_groups"))
        norm.set("groups", std::gcd(channels, settings.integer("norm_groups")));
    return addActivation(b, settings.word("activation"), norm.has("form") ? addChannelNorm(b, norm, x, channels) : x);
}

const LayerDef kNorm{
    .kind = "norm",
    .family = OpFamily::Normalisation,
    .help = "Scales each token's values to a steady size, so that a deep network trains.",
    .settings = {{"form", "form", Choice, {"LayerNorm", "RMSNorm"}},
                 {"width", "width"},
                 {"epsilon", "epsilon", Number},
                 {"residual", "residual"}},
    .describe =
        [](const LayerSettings& settings) {
            return LayerDef::Words{(settings.has("residual") ? "Add & " : "") + settings.word("form")};
        },
    .recognise = recogniseNorms,
    .build = buildNorm,
    .offers = {{"LayerNorm", "ln norm", {{"form", "LayerNorm"}}}, {"RMSNorm", "norm", {{"form", "RMSNorm"}}}},
};

const LayerDef kChannelNorm{
    .kind = "channel_norm",
    .family = OpFamily::Normalisation,
    .help = "Scales each channel, or each group of them, to a steady size.",
    .settings = {{"form", "form", Choice, {"BatchNorm", "GroupNorm", "InstanceNorm"}},
                 {"width", "channels"},
                 {"groups", "groups", Count},
                 {"epsilon", "epsilon", Number},
                 activationSetting()},
    .describe =
        [](const LayerSettings& settings) {
            return LayerDef::Words{settings.word("form"),
                                   dotted({settings.has("groups") ? counted(settings.integer("groups"), "group") : "",
                                           settings.word("activation")})};
        },
    .recognise = recogniseChannelNorms,
    .build =
        [](LayerBuilder& b, const LayerSettings& norm, TensorId x) {
            return addActivation(b, norm.word("activation"),
                                 addChannelNorm(b, norm, x, b.size(1, norm.integer("width", 1))));
        },
    .offers = {{"BatchNorm", "bn batchnorm1d batchnorm2d batchnorm3d norm", {{"form", "BatchNorm"}}},
               {"GroupNorm", "norm", {{"form", "GroupNorm"}}, false}},
};

} // namespace tensorloom::layers
