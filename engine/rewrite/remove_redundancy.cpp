// Ops that change nothing, and ops or constants that repeat another.

#include "engine/graph/annotations.h"
#include "engine/graph/queries.h"
#include "engine/graph/weight_uses.h"
#include "engine/ops/op_view.h"
#include "engine/rewrite/folding.h"
#include "engine/rewrite/passes.h"

namespace tensorloom {
namespace {

bool haveOneType(const Pass& pass, TensorId a, TensorId b) {
    const ValueType& type = pass.shapes.type(a);
    return type.isKnown() && type.dims && std::ranges::all_of(*type.dims, &Dim::isKnown) && type == pass.shapes.type(b);
}

Shape permutationOf(const Op& transpose) {
    const auto* order = transpose.attribute<Shape>("perm");
    return order ? *order : Shape{};
}

// The operand that the op's first result equals, if there is one.
TensorId unchangedOperand(const Pass& pass, OpId id) {
    const Model& model = pass.model();
    const Op& op = model[id];
    // Training gives each BatchNormalization statistics of its own where an Identity stands between.
    const auto isNoStatistic = [&](TensorId x) { return !model[x].data || !isRunningStatistic(model, x); };
    const auto keepsElement = [&](TensorId x) {
        return pass.shapes.type(x).isKnown() && pass.shapes.type(x).element == pass.shapes.type(op.result(0)).element;
    };
    const auto keepsType = [&](TensorId x) { return haveOneType(pass, x, op.result(0)); };
    const std::pair<const Pattern&, std::function<bool(TensorId)>> cases[] = {
        {"Identity|Concat|Sum|Max|Min|Mean(x)"_pattern, isNoStatistic},
        {"Dropout(x, _, 0?)"_pattern, [&](TensorId) { return isUnused(model, op.result(1)); }},
        {"Cast|CastLike(x, _)"_pattern, keepsElement},
        {"Transpose(x)"_pattern,
         [&](TensorId) { return !permutationOf(op).empty() && std::ranges::is_sorted(permutationOf(op)); }},
        {"Reshape|Flatten|Expand|Tile|Squeeze(x, _)"_pattern, keepsType},
        {"Slice(x, _, _, _, 1?)"_pattern, keepsType},
        {"Pad|Add|Sub(x, 0, ...)"_pattern, keepsType},
        {"Mul|Div|Pow(x, 1)"_pattern, keepsType},
    };
    for (const auto& [pattern, holds] : cases)
        if (const auto found = pass.match(pattern, id, [&](const Found& each) { return holds(each["x"]); }))
            return (*found)["x"];
    return {};
}

// Lets the op read past a producer whose effect it undoes or repeats.
void skipProducer(const Pass& pass, OpId id) {
    const Model& model = pass.model();
    const Op& op = model[id];
    const OpId producer = op.operand(0) ? model[op.operand(0)].producer.op : OpId{};
    if (!producer || pass.isIrreplaceable(op.operand(0)))
        return;
    const Op& earlier = model[producer];
    const TensorId source = earlier.operand(0);
    if (pass.match("Transpose(Transpose(x))"_pattern, id) && !permutationOf(op).empty() &&
        permutationOf(op).size() == permutationOf(earlier).size()) {
        Shape both = permutationOf(op);
        for (int64_t& axis : both)
            axis = permutationOf(earlier).at(axis < 0 ? axis + both.size() : axis);
        pass.edit.setAttribute(id, "perm", both);
        pass.edit.setOperand(id, 0, source);
    } else if (pass.match("Reshape(Reshape|Flatten|Squeeze|Unsqueeze(x, _), target)"_pattern, id)) {
        const Stored target = pass.constant(op.operand(1));
        if (target && target->load() && !std::ranges::contains(target->load()->toVector<int64_t>(), 0))
            pass.edit.setOperand(id, 0, source);
    }
}

// Makes the readers of `result` read `same`. An output keeps its name, by becoming the result of the other's producer.
void bypass(const Pass& pass, TensorId result, TensorId same) {
    const Model& model = pass.model();
    if (!isOutput(model, result)) {
        pass.edit.replaceTensor(result, same);
    } else if (const Port producer = model[same].producer; producer.op && model[same].graph == pass.graph &&
                                                           !isOutput(model, same) && !pass.isIrreplaceable(same)) {
        pass.edit.setResult(producer.op, producer.index, result);
        pass.edit.replaceTensor(same, result);
        pass.edit.removeTensor(same);
    }
}

// Parameters are left apart: training would make equal ones differ.
void mergeSmallConstants(const Pass& pass) {
    const Model& model = pass.model();
    std::unordered_map<std::string, TensorId> firstByValue;
    for (const TensorId tensor : model[pass.graph].weights) {
        const Stored data = pass.constant(tensor);
        if (!data || data->size() > kSmallTensorElements || data->type() == ElementType::String ||
            isParameter(model, tensor) || isRunningStatistic(model, tensor) || pass.isIrreplaceable(tensor) ||
            annotationsOf(model[tensor]).initialiser || isOutput(model, tensor) || !data->load())
            continue;
        std::string key = text("{} {} ", nameOf(data->type()), shapeText(data->shape()));
        key.append(reinterpret_cast<const char*>(data->load()->bytes()), data->load()->byteSize());
        pass.edit.replaceTensor(tensor, firstByValue.emplace(key, tensor).first->second);
    }
}

} // namespace

void removeIdentities(const Pass& pass) {
    const Model& model = pass.model();
    for (const OpId id : std::vector(model[pass.graph].ops)) {
        skipProducer(pass, id);
        const TensorId result = model[id].result(0);
        const TensorId same = result && !pass.isIrreplaceable(result) ? unchangedOperand(pass, id) : TensorId{};
        if (!same)
            continue;
        bypass(pass, result, same);
        if (std::ranges::all_of(model[id].results, [&](TensorId tensor) { return isUnused(model, tensor); }))
            pass.edit.removeOp(id);
    }
}

void mergeDuplicates(const Pass& pass) {
    mergeSmallConstants(pass);
    const Model& model = pass.model();
    std::unordered_map<std::string, OpId> firstByKey;
    for (const OpId id : std::vector(model[pass.graph].ops)) {
        const Op& op = model[id];
        if (!bodiesOf(op).empty() || !isDeterministic(model, op))
            continue;
        std::string key = op.domain + "." + op.type;
        for (const TensorId operand : op.operands)
            key += text(" {}", operand.index);
        for (const TensorId result : op.results)
            key += result ? '+' : '-';
        const OpId first = firstByKey.emplace(key + attributesKey(op.attributes), id).first->second;
        for (size_t index = 0; index < op.results.size() && first != id; ++index)
            if (op.results[index] && !isOutput(model, op.results[index]) && !pass.isIrreplaceable(op.results[index]) &&
                !pass.isIrreplaceable(model[first].results[index]))
                pass.edit.replaceTensor(op.results[index], model[first].results[index]);
    }
}

} // namespace tensorloom
