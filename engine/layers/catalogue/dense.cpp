#include "engine/layers/catalogue/catalogue.h"

namespace tensorloom::layers {
namespace {

using Reach = Recogniser::Reach;

void recogniseDense(Recogniser& found) {
    for (const OpId id : found.freeOps()) {
        const Op& op = found.model[id];
        const TensorId matrix = op.is(Trait::Product) ? found.matrixOf(id) : TensorId{};
        if (!matrix || (found.rankOf(matrix) > 2 && !op.integer("bits")))
            continue;
        Unit& dense = found.add(kDense, id);
        const int rows = op.integer("transB") != 0 ? 1 : 0;
        const bool isPacked = op.integer("bits") != 0;
        dense.settings.setIfKnown("inputs", isPacked ? op.integer("K") : found.sizeOf(matrix, rows));
        dense.settings.setIfKnown("outputs", isPacked ? op.integer("N") : found.sizeOf(matrix, 1 - rows));
        if (const auto* fused = op.attribute<std::string>("activation"))
            dense.settings.set("activation", *fused == "Relu" ? "ReLU" : *fused);
        found.takeScalesAndBias(dense);
        found.noteWeights(dense, "weights", matrix, found.biasOf(id));
        if (isPacked)
            dense.weights.front().unpacked = {op.integer("K"), op.integer("N")};
        const OpId maker = found.producerOf(matrix);
        dense.weights.front().isTransposed = (rows == 1) != (maker && match({found.model}, "Transpose"_pattern, maker));
    }
}

// Past any scale, the result meets another in a sum.
bool joinsResidual(const Recogniser& found, TensorId tensor) {
    OpId op = found.next(tensor);
    if (op && found.isTimes(op))
        op = found.next(found.model[op].result(0));
    return op && (found.isSum(op) || found.model[op].is(Trait::NormalisesRows)) && found.dataOperands(op).size() > 1;
}

// Without a residual sum, two dense layers on tokens count only if they widen and narrow again.
bool mayEndFeedForward(const Recogniser& found, const Unit& down) {
    return joinsResidual(found, down.output) ||
           (found.rankOf(down.output) == 3 && down.settings.integer("inputs") > down.settings.integer("outputs"));
}

void recogniseFeedForward(Recogniser& found, Unit& down) {
    std::vector<Unit*> ups;
    const Unit* activation = nullptr;
    bool isGated = false;
    const std::vector<OpId> cone = found.privateCone(down.ops, [&](OpId op) {
        Unit* unit = found.unitOf(op);
        if (unit && unit->is(kDense) && !std::ranges::contains(ups, unit))
            ups.push_back(unit);
        if (unit && unit->is(kActivation))
            activation = unit;
        isGated = isGated || (!unit && found.isTimes(op) && found.dataOperands(op).size() == 2);
        return unit && unit->is(kDense)                                                     ? Reach::AndStop
               : (unit ? unit->is(kActivation) : found.isMovement(op) || found.isTimes(op)) ? Reach::AndBeyond
                                                                                            : Reach::No;
    });
    const auto fits = [&](const Unit* up) {
        return std::ranges::contains(cone, up->ops.front()) && up->input == ups.front()->input &&
               up->settings.integer("inputs") == down.settings.integer("outputs");
    };
    if (ups.empty() || ups.size() > 2 || !std::ranges::all_of(ups, fits))
        return;
    const std::string function =
        activation ? activation->settings.word("activation") : ups.front()->settings.word("activation");
    if (function.empty())
        return;

    LayerSettings settings;
    settings.set("width", down.settings.integer("outputs"));
    settings.set("hidden", down.settings.integer("inputs"));
    settings.set("activation", function);
    if (isGated)
        settings.set("gated", "yes");
    for (Unit* up : ups)
        up->weights.front().role =
            ups.size() == 2 && activation && found.before(activation->input, kDense) == up ? "gate" : "up";
    down.weights.front().role = "down";
    down = {&kFeedForward, ups.front()->input, down.output, settings, down.ops, down.weights};
    found.takeAll(down, cone);
    std::ranges::rotate(down.weights, down.weights.begin() + 1);
}

void recogniseFeedForwards(Recogniser& found) {
    for (Unit* down : found.unitsOf(kDense))
        if (down->is(kDense) && mayEndFeedForward(found, *down))
            recogniseFeedForward(found, *down);
    for (Unit* dense : found.unitsOf(kDense)) {
        takeChannelNorm(found, *dense);
        takeActivation(found, *dense);
    }
}

// On a picture a new one is still a Gemm, whose problem then offers to flatten.
TensorId buildDense(LayerBuilder& b, const LayerSettings& dense, TensorId x) {
    constexpr int64_t kUsualOutputs = 10;
    const bool fits = !b.isNew() || b.rank(2) <= 3;
    const int64_t outputs = dense.integer("outputs", kUsualOutputs);
    x = addDense(b, "weights", x, fits ? b.rank(2) : 2, fits ? b.size(-1, dense.integer("inputs", 1)) : 1, outputs);
    return addNormAndActivation(b, dense, x, outputs);
}

TensorId buildFeedForward(LayerBuilder& b, const LayerSettings& mlp, TensorId x) {
    const int64_t width = b.size(-1, mlp.integer("width", kUsualWidth));
    const int64_t hidden = mlp.integer("hidden", elementCount(Shape{4, width}));
    const auto widened = [&](std::string_view role) { return addDense(b, role, x, b.rank(3), width, hidden); };
    TensorId inner = addActivation(b, mlp.word("activation", "GELU"), widened(mlp.has("gated") ? "gate" : "up"));
    if (mlp.has("gated"))
        inner = b.op("Mul", {inner, widened("up")});
    return addDense(b, "down", inner, b.rank(3), hidden, width);
}

} // namespace

TensorId addDense(LayerBuilder& b, std::string_view role, TensorId x, int rank, int64_t inputs, int64_t outputs) {
    const LayerWeights weights =
        b.weights({role, {inputs, outputs}, Initialiser::Kind::Glorot, inputs, Shape{outputs}});
    if (rank == 2) {
        x = b.op("Gemm", {x, weights.tensor, weights.bias});
        if (weights.isTransposed)
            b.edit.setAttribute(b.ops.back(), "transB", int64_t{1});
    } else {
        x = b.op("MatMul", {x, weights.isTransposed ? b.transposed(weights.tensor, {1, 0}) : weights.tensor});
        x = weights.bias ? b.op("Add", {x, weights.bias}) : x;
    }
    return weights.scale ? b.op("Mul", {x, weights.scale}) : x;
}

const LayerDef kDense{
    .kind = "dense",
    .family = OpFamily::Layer,
    .help = "Makes each output a weighted sum of all inputs.",
    .settings = {{"inputs", "inputs"},
                 {"outputs", "outputs", Count},
                 {"norm", "norm", Choice, {"none", "BatchNorm"}},
                 activationSetting()},
    .describe =
        [](const LayerSettings& dense) {
            return LayerDef::Words{"Dense", dotted({fromTo(dense), dense.word("norm"), dense.word("activation")})};
        },
    .recognise = recogniseDense,
    .build = buildDense,
    .offers = {{"Dense", "linear fc fully connected outputs units"}},
};

const LayerDef kFeedForward{
    .kind = "mlp",
    .family = OpFamily::Layer,
    .help = "Works on each token by itself, through a wider layer and back.",
    .settings = {{"width", "width"},
                 {"hidden", "hidden width", Count},
                 activationSetting("activation", false),
                 flagSetting("gated", "gated")},
    .describe =
        [](const LayerSettings& mlp) {
            return LayerDef::Words{
                mlp.has("gated") ? "Gated MLP" : "Feed-forward",
                dotted({text("{0} → {1} → {0}", mlp.text("width"), mlp.text("hidden")), mlp.word("activation")})};
        },
    .recognise = recogniseFeedForwards,
    .build = buildFeedForward,
    .offers = {{"Feed-forward", "mlp ffn feedforward"},
               {"Gated MLP", "swiglu geglu", {{"gated", "yes"}, {"activation", "SiLU"}}, false}},
};

} // namespace tensorloom::layers
