#include "engine/graph/weight_uses.h"

#include "engine/graph/annotations.h"
#include "engine/graph/queries.h"

#include <array>
#include <unordered_set>

namespace tensorloom {
namespace {

constexpr uint32_t from(int first) {
    return UINT32_MAX << first;
}

// Each mask has a bit for each operand.
struct OperandRoles {
    std::string_view type;
    uint32_t settings = 0;
    uint32_t quantisedWeights = 0;
};

constexpr auto kRoles = std::to_array<OperandRoles>({
    {"BatchNormalization", from(3)},
    {"QuantizeLinear", from(1)},
    {"DequantizeLinear", from(1), 0b1},
    {"QLinearConv", from(0), 0b100001000},
    {"QLinearMatMul", from(0), 0b1001},
    {"QLinearAdd", from(0), 0b1001},
    {"QLinearMul", from(0), 0b1001},
    {"QGemm", from(0), 0b1001001},
    {"ConvInteger", from(0), 0b10},
    {"MatMulInteger", from(0), 0b11},
    {"MatMulIntegerToFloat", 0b111100, 0b11},
    {"DynamicQuantizeMatMul", 0b1100, 0b10},
    {"DynamicQuantizeLSTM", from(8), 0b110},
    {"MatMulNBits", 0b11100, 0b10},
    {"Resize", from(1)},
    {"Upsample", from(1)},
    {"Clip", from(1)},
    {"Pad", from(1)},
    {"Dropout", from(1)},
    {"Range", from(0)},
    {"OneHot", from(0)},
    {"NonMaxSuppression", from(2)},
    {"RotaryEmbedding", from(1)},
    {"CastLike", from(1)},
    {"STFT", from(1)},
    {"MelWeightMatrix", from(0)},
    {"NegativeLogLikelihoodLoss", from(2)},
    {"SoftmaxCrossEntropyLoss", from(2)},
});

bool hasRole(const Model& model, Port use, uint32_t OperandRoles::* role) {
    const Op& op = model[use.op];
    const auto* roles = std::ranges::find(kRoles, op.type, &OperandRoles::type);
    return roles != kRoles.end() && (op.isStandard() || op.domain == "com.microsoft") && use.index < 32 &&
           (roles->*role >> use.index & 1) != 0;
}

// The first use that passes `test`; it names no op where there is none.
template <class Test>
Port findUse(const Model& model, TensorId tensor, const Test& test) {
    std::unordered_set<TensorId> seen;
    for (std::vector<TensorId> pending;; pending.pop_back()) {
        for (const Port reader : model[tensor].readers) {
            const Op& op = model[reader.op];
            const Function* function = calledFunction(model, op);
            TensorId next = op.is("Identity") ? op.result(0) : TensorId{};
            if (function && reader.index < std::ssize(model[function->graph].inputs))
                next = model[function->graph].inputs[reader.index].tensor;
            const bool handsOn = next && !model[next].readers.empty();
            if (!handsOn && test(reader))
                return reader;
            if (handsOn && seen.insert(next).second)
                pending.push_back(next);
        }
        if (pending.empty())
            return {};
        tensor = pending.back();
    }
}

// Dynamic quantisation multiplies the weights' scale by that of the activations.
bool meetsDynamicScale(const Model& model, Port use) {
    const TensorId other = model[use.op].is("Mul") ? model[use.op].operand(1 - use.index) : TensorId{};
    const Port producer = other ? model[other].producer : Port{};
    return producer.op && producer.index == 1 && model[producer.op].is("DynamicQuantizeLinear");
}

// A quantised embedding looks its rows up first.
bool isQuantisedWeightsAt(const Model& model, Port use) {
    const auto holdsWeights = [&](Port port) { return hasRole(model, port, &OperandRoles::quantisedWeights); };
    const Op& op = model[use.op];
    return op.is("Gather") ? use.index == 0 && op.result(0) && findUse(model, op.result(0), holdsWeights).op
                           : holdsWeights(use);
}

int64_t integerAttribute(const Op& op, std::string_view name) {
    const Attribute* attribute = findAttribute(op.attributes, name);
    const int64_t* number = attribute ? std::get_if<int64_t>(&attribute->value) : nullptr;
    return number ? std::clamp<int64_t>(*number, 0, INT32_MAX) : 0;
}

} // namespace

bool handsOnWeights(const Op& op) {
    return op.is("Identity") || op.is("Gather");
}

bool onlyConfigures(const Model& model, TensorId tensor) {
    const auto computes = [&](Port use) {
        return !hasRole(model, use, &OperandRoles::settings) && !meetsDynamicScale(model, use);
    };
    return !model[tensor].readers.empty() && !findUse(model, tensor, computes).op;
}

bool isRunningStatistic(const Model& model, TensorId tensor) {
    return bool(
        findUse(model, tensor, [&](Port use) { return use.index >= 3 && model[use.op].is("BatchNormalization"); }).op);
}

int64_t parameterCount(const Model& model, TensorId tensor) {
    const Stored data = constantOf(model, tensor);
    if (!data || isParameter(model, tensor))
        return data ? data->size() : 0;
    if (data->shape().empty() || annotationsOf(model[tensor]).trainable == false)
        return 0;
    if (const OpId reader = findUse(model, tensor, [&](Port use) { return isQuantisedWeightsAt(model, use); }).op) {
        const Op& op = model[reader];
        return op.type == "MatMulNBits" ? integerAttribute(op, "K") * integerAttribute(op, "N") : data->size();
    }
    const bool isInConstantOp = !model[tensor].data && isFloat(data->type()) && data->size() > 1;
    return isInConstantOp && !onlyConfigures(model, tensor) ? data->size() : 0;
}

} // namespace tensorloom
