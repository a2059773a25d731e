#include "engine/graph/weight_uses.h"

#include "engine/graph/annotations.h"
#include "engine/graph/literals.h"
#include "engine/graph/queries.h"

#include <array>
#include <unordered_set>

namespace tensorloom {
namespace {

// The first use that passes `test`; it names no op where there is none.
template <class Test>
Port findUse(const Model& model, TensorId tensor, const Test& test) {
    std::unordered_set<TensorId> seen;
    for (std::vector<TensorId> pending;; pending.pop_back()) {
        for (const Port reader : model[tensor].readers) {
            const Op& op = model[reader.op];
            const Function* function = calledFunction(model, op);
            TensorId next = isIdentity(op) ? op.result(0) : TensorId{};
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
    const auto holdsWeights = [&](Port port) {
        return model[port.op].reads(OperandRole::QuantisedWeights, port.index);
    };
    const Op& op = model[use.op];
    return holdsWeights(use) ||
           (op.is(Trait::Selects) && use.index == 0 && op.result(0) && findUse(model, op.result(0), holdsWeights).op);
}

// Some ops pack several weights into a byte, and may pad the last block of each row.
int64_t weightsPackedIn(const StoredArray& data, const Op& reader) {
    const auto side = [&](std::string_view name) { return std::clamp<int64_t>(reader.integer(name), 0, INT32_MAX); };
    if (const int64_t stated = side("K") * side("N"); stated > 0)
        return stated;
    const bool isPacked = reader.type == "GatherBlockQuantized" && data.type() == ElementType::UInt8;
    return data.size() * (isPacked ? 8 / std::clamp<int64_t>(reader.integer("bits", 4), 1, 8) : 1);
}

} // namespace

bool handsOnWeights(const Op& op) {
    return isIdentity(op) || op.is(Trait::Selects);
}

bool onlyConfigures(const Model& model, TensorId tensor) {
    const auto computes = [&](Port use) {
        return !model[use.op].reads(OperandRole::Setting, use.index) && !meetsDynamicScale(model, use);
    };
    return !model[tensor].readers.empty() && !findUse(model, tensor, computes).op;
}

bool isRunningStatistic(const Model& model, TensorId tensor) {
    return bool(
        findUse(model, tensor, [&](Port use) { return model[use.op].reads(OperandRole::Statistic, use.index); }).op);
}

int64_t parameterCount(const Model& model, TensorId tensor) {
    const Stored data = constantOf(model, tensor);
    if (!data || isParameter(model, tensor))
        return data ? data->size() : 0;
    if (data->shape().empty() || annotationsOf(model[tensor]).trainable == false)
        return 0;
    if (const OpId reader = findUse(model, tensor, [&](Port use) { return isQuantisedWeightsAt(model, use); }).op)
        return weightsPackedIn(*data, model[reader]);
    const bool isInConstantOp = !model[tensor].data && isFloat(data->type()) && data->size() > 1;
    return isInConstantOp && !onlyConfigures(model, tensor) ? data->size() : 0;
}

} // namespace tensorloom
