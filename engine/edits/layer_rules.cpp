#include "engine/edits/layer_rules.h"

#include "engine/graph/calls.h"
#include "engine/graph/queries.h"

namespace tensorloom {
namespace {

using enum Initialiser::Kind;
using Specs = std::vector<WeightsSpec>;

int64_t groupsOf(const LayerSite& site) {
    return std::max<int64_t>(1, site.op.integer("group", 1));
}

Shape withKernel(const LayerSite& site, Shape shape) {
    const Shape* present = site.weightsShape(1);
    if (const Shape* kernel = site.op.attribute<Shape>("kernel_shape"))
        shape.insert(shape.end(), kernel->begin(), kernel->end());
    else if (present && present->size() > 2)
        shape.insert(shape.end(), present->begin() + 2, present->end());
    return shape;
}

Specs convolution(const LayerSite& site) {
    const Shape shape = withKernel(site, {site.width, site.inputSize(1, 1, 1, groupsOf(site)) / groupsOf(site)});
    return {{1, "weight", shape, He, elementCount(std::span(shape).subspan(1))}, {2, "bias", {site.width}, Zeros}};
}

Specs transposedConvolution(const LayerSite& site) {
    const Shape shape = withKernel(site, {site.inputSize(1, 1, 0), site.width / groupsOf(site)});
    return {{1, "weight", shape, He, elementCount(shape) / std::max<int64_t>(1, site.width)},
            {2, "bias", {site.width}, Zeros}};
}

Specs dense(const LayerSite& site) {
    const bool isTransposed = site.op.integer("transB", 0) != 0;
    LayerSite matrix = site;
    if (site.input && site.input->size() != 2)
        matrix.input.reset();
    const int64_t inputs = matrix.inputSize(site.op.integer("transA", 0) ? 0 : 1, 1, isTransposed ? 1 : 0);
    return {{1, "weight", isTransposed ? Shape{site.width, inputs} : Shape{inputs, site.width}, Glorot, inputs},
            {2, "bias", {site.width}, Zeros}};
}

Specs projection(const LayerSite& site) {
    const int64_t inputs = site.inputSize(-1, 1, 0);
    return {{1, "weight", {inputs, site.width}, Glorot, inputs}};
}

Specs embedding(const LayerSite& site) {
    constexpr int64_t kNewVocabulary = 1000;
    const Shape* present = site.weightsShape(0);
    return {{0, "table", {present && !present->empty() ? present->front() : kNewVocabulary, site.width}, Normal}};
}

Specs channelNorm(const LayerSite& site) {
    const Shape shape{site.inputSize(1, 1, 0)};
    Specs specs{{1, "scale", shape, Ones}, {2, "bias", shape, Zeros}};
    if (site.op.reads(OperandRole::Statistic))
        specs.insert(specs.end(), {{3, "mean", shape, Zeros}, {4, "variance", shape, Ones}});
    return specs;
}

Specs groupNorm(const LayerSite& site) {
    if (opsetVersion(opsetsAt(site.model, site.op.graph)) >= 21)
        return channelNorm(site);
    const Shape shape{site.op.integer("num_groups", 1)};
    return {{1, "scale", shape, Ones}, {2, "bias", shape, Zeros}};
}

Specs layerNorm(const LayerSite& site) {
    Shape shape = site.weightsShape(1) ? *site.weightsShape(1) : Shape{1};
    if (site.input) {
        const int64_t rank = std::ssize(*site.input);
        if (const int64_t axis = site.op.integer("axis", -1); axis >= -rank && axis < rank)
            shape = toShape(std::span(*site.input).subspan((axis + rank) % rank)).value_or(shape);
    }
    Specs specs{{1, "scale", shape, Ones}};
    if (site.op.type == "LayerNormalization")
        specs.push_back({2, "bias", shape, Zeros});
    return specs;
}

template <int64_t Gates>
Specs recurrent(const LayerSite& site) {
    const Attribute* direction = findAttribute(site.op.attributes, "direction");
    const int64_t directions = direction && attributeText(direction->value).contains("bidirectional") ? 2 : 1;
    const int64_t hidden = site.op.integer("hidden_size", 1);
    const int64_t rows = elementCount(Shape{2, Gates, hidden}) / 2;
    return {{1, "weight", {directions, rows, site.inputSize(-1, 1, 2)}, Uniform, hidden},
            {2, "recurrence", {directions, rows, hidden}, Uniform, hidden},
            {3, "bias", {directions, 2 * rows}, Zeros}};
}

int64_t lastSize(const LayerSite&, const Shape& shape) {
    return shape.back();
}

constexpr LayerRule kRules[] = {
    {"Conv", convolution, "filters", 8, [](const LayerSite&, const Shape& shape) { return shape[0]; }},
    {"ConvTranspose", transposedConvolution, "filters", 8,
     [](const LayerSite& site, const Shape& shape) { return (Dim(shape[1]) * groupsOf(site)).number().value_or(0); }},
    {"Gemm", dense, "outputs", 10,
     [](const LayerSite& site, const Shape& shape) { return shape[site.op.integer("transB", 0) ? 0 : 1]; }},
    {"MatMul", projection, "outputs", 64, lastSize},
    {"Gather", embedding, "features", 64, lastSize, 1},
    {"BatchNormalization", channelNorm},
    {"InstanceNormalization", channelNorm},
    {"GroupNormalization", groupNorm},
    {"LayerNormalization", layerNorm},
    {"RMSNormalization", layerNorm},
    {"RNN", recurrent<1>},
    {"GRU", recurrent<3>},
    {"LSTM", recurrent<4>},
};

} // namespace

TensorId LayerSite::weights(int operand) const {
    const TensorId tensor = argumentFor(model, op.operand(operand), calls);
    return tensor && model[tensor].data ? tensor : TensorId{};
}

const Shape* LayerSite::weightsShape(int operand) const {
    const TensorId tensor = weights(operand);
    return tensor ? &model[tensor].data->shape() : nullptr;
}

int64_t LayerSite::inputSize(int64_t axis, int operand, int weightsAxis, int64_t scale) const {
    const int64_t rank = input ? std::ssize(*input) : 0;
    if (axis >= -rank && axis < rank)
        if (const std::optional<int64_t> size = (*input)[(axis + rank) % rank].number())
            return *size;
    const Shape* present = weightsShape(operand);
    return elementCount(Shape{scale, present && weightsAxis < present->size() ? (*present)[weightsAxis] : 1});
}

const LayerRule* layerRuleOf(const Op& op) {
    const LayerRule* rule = std::ranges::find(kRules, op.type, &LayerRule::type);
    return op.isStandard() && rule != std::end(kRules) ? rule : nullptr;
}

} // namespace tensorloom
