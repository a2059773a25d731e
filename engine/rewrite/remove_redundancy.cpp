// Ops that change nothing, and ops or constants that repeat another.

#include "engine/graph/annotations.h"
#include "engine/graph/queries.h"
#include "engine/graph/weight_uses.h"
#include "engine/ops/op_view.h"
#include "engine/rewrite/passes.h"

namespace tensorloom {
namespace {

bool isOneOf(const Op& op, std::initializer_list<std::string_view> types) {
    return op.isStandard() && std::ranges::contains(types, op.type);
}

bool isFilledWith(const Pass& pass, TensorId tensor, double value) {
    const Stored data = pass.constant(tensor);
    return data && data->size() <= kSmallTensorElements && data->type() != ElementType::String &&
           !isParameter(pass.model(), tensor) && data->load() &&
           std::ranges::all_of(data->load()->toVector<double>(), [&](double element) { return element == value; });
}

bool haveOneType(const Pass& pass, TensorId a, TensorId b) {
    const ValueType& type = pass.shapes.type(a);
    return type.isKnown() && type.dims && std::ranges::all_of(*type.dims, &Dim::isKnown) && type == pass.shapes.type(b);
}

bool isUnused(const Model& model, TensorId tensor) {
    return !tensor || (model[tensor].readers.empty() && !isOutput(model, tensor));
}

Shape permutationOf(const Op& transpose) {
    const Attribute* attribute = findAttribute(transpose.attributes, "perm");
    return attribute ? std::get<Shape>(attribute->value) : Shape{};
}

// The operand that the op's first result equals, if there is one.
TensorId unchangedOperand(const Pass& pass, const Op& op) {
    const TensorId first = op.operand(0);
    const TensorId result = op.result(0);
    const auto isAbsentOr = [&](int operand, double value) {
        return !op.operand(operand) || isFilledWith(pass, op.operand(operand), value);
    };
    // Training gives each BatchNormalization statistics of its own where an Identity stands between.
    if (op.is("Identity") && first && pass.model()[first].data && isRunningStatistic(pass.model(), first))
        return {};
    if (op.is("Identity") || (isOneOf(op, {"Concat", "Sum", "Max", "Min", "Mean"}) && op.operands.size() == 1))
        return first;
    if (op.is("Dropout") && isAbsentOr(2, 0) && isUnused(pass.model(), op.result(1)))
        return first;
    if (isOneOf(op, {"Cast", "CastLike"}) && pass.shapes.type(first).isKnown() &&
        pass.shapes.type(first).element == pass.shapes.type(result).element)
        return first;
    if (op.is("Transpose") && !permutationOf(op).empty() && std::ranges::is_sorted(permutationOf(op)))
        return first;
    if (isOneOf(op, {"Add", "Mul"}) && haveOneType(pass, op.operand(1), result) &&
        isFilledWith(pass, first, op.is("Add") ? 0 : 1))
        return op.operand(1);
    const bool keepsElements = isOneOf(op, {"Reshape", "Flatten", "Expand", "Tile", "Squeeze"}) ||
                               (op.is("Slice") && isAbsentOr(4, 1)) ||
                               (isOneOf(op, {"Pad", "Add", "Sub"}) && isFilledWith(pass, op.operand(1), 0)) ||
                               (isOneOf(op, {"Mul", "Div", "Pow"}) && isFilledWith(pass, op.operand(1), 1));
    return keepsElements && haveOneType(pass, first, result) ? first : TensorId{};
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
    if (op.is("Transpose") && earlier.is("Transpose") && !permutationOf(op).empty() &&
        permutationOf(op).size() == permutationOf(earlier).size()) {
        Shape both = permutationOf(op);
        for (int64_t& axis : both)
            axis = permutationOf(earlier).at(axis < 0 ? axis + both.size() : axis);
        pass.edit.setAttribute(id, "perm", both);
        pass.edit.setOperand(id, 0, source);
    } else if (op.is("Reshape") && isOneOf(earlier, {"Reshape", "Flatten", "Squeeze", "Unsqueeze"})) {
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
        const TensorId same = result && !pass.isIrreplaceable(result) ? unchangedOperand(pass, model[id]) : TensorId{};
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
        const OpDef* def = findOpDef(op.domain, op.type);
        if (!def || def->isRandom || !bodiesOf(op).empty())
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
