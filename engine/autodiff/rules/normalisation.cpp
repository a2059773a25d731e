#include "engine/autodiff/rule.h"

namespace tensorloom::autodiff {
namespace {

constexpr uint32_t kInputScaleAndBias = 0b111;

Term meanOver(const Term& x, const Shape& axes) {
    return call("ReduceMean", {x, x.integers(axes)});
}

// Per channel, against a tensor of the operand's rank.
Term byChannel(const Chain& op, const Term& values) {
    return unsqueeze(values, axesFrom(1, op.x().rank() - 1));
}

Shape axesButChannels(const Chain& op) {
    Shape axes = axesFrom(2, op.x().rank());
    axes.insert(axes.begin(), 0);
    return axes;
}

// One gradient op, which makes just the results that are needed.
void addEach(Chain& op, std::string_view type, const Terms& operands, const Attributes& attributes) {
    std::vector<ElementType> results;
    for (int index = 0; index < 3; ++index)
        results.push_back(index == 0 || op.needs(index) ? op.x().element : ElementType::Undefined);
    const Terms gradients = op.builder().add(type, operands, attributes, results);
    for (int index = 0; index < 3; ++index)
        if (op.needs(index))
            op.add(index, cast(gradients[index], op.x(index).element));
}

void batchNormalisation(Chain& op) {
    const auto statistic = [&](int operand) { return cast(op.x(operand), op.x().element); };
    if (op.flag("training_mode"))
        return addEach(op, "tensorloom.BatchNormGrad", {op.x(), statistic(1), op.seed()}, op.attributes({"epsilon"}));
    const Term spread = call("Sqrt", {statistic(4) + op.number("epsilon")});
    if (op.needs(2))
        op.add(2, reshapeLike(cast(sumOver(op.seed(), axesButChannels(op)), op.x(2).element), op.x(2)));
    if (op.needs(1)) {
        const Term centred = op.x() - byChannel(op, statistic(3));
        op.add(1, cast(sumOver(op.seed() * centred, axesButChannels(op)) / spread, op.x(1).element));
    }
    if (op.needs(0))
        op.add(0, op.seed() * byChannel(op, statistic(1) / spread));
}

// `x` with mean 0 and variance 1 over the axes.
Term standardised(const OpView& op, const Term& x, const Shape& axes, bool isCentred = true) {
    const Term centred = isCentred ? x - meanOver(x, axes) : x;
    return centred / call("Sqrt", {meanOver(centred * centred, axes) + op.number("epsilon")});
}

Attributes normAttributes(const Chain& op, int64_t axis, bool isCentred = true) {
    return {whole("axis", axis), whole("centred", isCentred ? 1 : 0), {"epsilon", op.number("epsilon")}};
}

void layerNormalisation(Chain& op) {
    if (op.hasSeed(1) || op.hasSeed(2))
        fail("Its results Mean and InvStdDev have no gradient.");
    const bool isCentred = op.opType() == "LayerNormalization";
    const Term x = op.x();
    const Term scale = cast(op.x(1), x.element);
    const Term seed = cast(op.seed(), x.element);
    const Dims row(x.dims().begin() + op.axis(), x.dims().end());
    const Attributes attributes = normAttributes(op, op.axis(), isCentred);
    if (op.x(1).dims() == row && (!op.has(2) || op.x(2).dims() == row))
        return addEach(op, "tensorloom.LayerNormGrad", {x, scale, seed}, attributes);
    if (op.needs(2))
        op.addBroadcast(2, seed);
    if (op.needs(1))
        op.addBroadcast(1, cast(seed * standardised(op, x, axesFrom(op.axis(), x.rank()), isCentred), op.x(1).element));
    if (op.needs(0))
        op.add(0, call("tensorloom.LayerNormGrad", {x, {}, seed * scale}, attributes));
}

// InstanceNormalization has a group for each channel.
void groupNormalisation(Chain& op) {
    const Term groups = op.x().integers({0, op.integer("num_groups"), -1});
    const Term rows = reshape(op.x(), groups);
    if (op.needs(2))
        op.add(2, sumOver(op.seed(), axesButChannels(op)));
    if (op.needs(1))
        op.add(1, sumOver(op.seed() * reshapeLike(standardised(op, rows, {2}), op.x()), axesButChannels(op)));
    if (op.needs(0)) {
        const Term scaled = reshape(op.seed() * byChannel(op, op.x(1)), groups);
        op.add(0, reshapeLike(call("tensorloom.LayerNormGrad", {rows, {}, scaled}, normAttributes(op, 2)), op.x()));
    }
}

Terms lowerLocalResponse(OpTerms& op) {
    const Term x = op.x();
    const int64_t size = op.integer("size");
    const Term squares = unsqueeze(reshape(x * x, x.integers({0, 0, -1})), {1});
    const Term nearby = call("AveragePool", {squares},
                             {{"kernel_shape", Shape{size, 1}},
                              {"pads", Shape{(size - 1) / 2, 0, size / 2, 0}},
                              whole("count_include_pad", 1)});
    const Term base = reshapeLike(nearby, x) * op.number("alpha") + op.number("bias");
    return {x / call("Pow", {base, x.number(op.number("beta"))})};
}

Terms lowerUnitLength(OpTerms& op) {
    const Term length = call(op.integer("p") == 1 ? "ReduceL1" : "ReduceL2", {op.x(), op.x().integers({op.axis()})});
    return {op.x() / where(greater(length, 0), length, length.number(1))};
}

} // namespace

std::vector<Rule> normalisationRules() {
    return {
        {"BatchNormalization", batchNormalisation, kInputScaleAndBias},
        {"LayerNormalization", layerNormalisation},
        {"RMSNormalization", layerNormalisation},
        {"InstanceNormalization", groupNormalisation},
        {"GroupNormalization", groupNormalisation},
        {.type = "LRN", .lower = lowerLocalResponse},
        {.type = "LpNormalization", .lower = lowerUnitLength},
    };
}

} // namespace tensorloom::autodiff
