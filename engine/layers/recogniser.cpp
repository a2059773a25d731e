#include "engine/layers/recogniser.h"

#include "engine/graph/by_op_type.h"
#include "engine/graph/queries.h"

#include <unordered_set>

namespace tensorloom::layers {
namespace {

enum class Joining { Neither, Sum, Times };

Joining joiningOf(const Op& op) {
    static const ByOpType<Joining> kJoinings{{"Add|Sum|com.microsoft.QLinearAdd", Joining::Sum},
                                             {"Mul|com.microsoft.QLinearMul", Joining::Times}};
    return kJoinings.valueOr(op, Joining::Neither);
}

} // namespace

std::vector<Unit*> Recogniser::unitsOf(const LayerDef& def) {
    std::vector<Unit*> found;
    for (Unit& unit : m_units)
        if (unit.is(def))
            found.push_back(&unit);
    return found;
}

Unit* Recogniser::before(TensorId tensor, const LayerDef& def) const {
    Unit* unit = unitOf(maker(tensor));
    return unit && unit->is(def) ? unit : nullptr;
}

// A layer that is spelled out may read its operand several times.
Unit* Recogniser::after(TensorId tensor, const LayerDef& def) const {
    Unit* found = nullptr;
    for (std::vector pending{tensor}; !pending.empty();) {
        const TensorId each = pending.back();
        pending.pop_back();
        if (!each || isOutput(model, each))
            return nullptr;
        for (const OpId reader : dataReaders(each)) {
            Unit* unit = unitOf(reader);
            if (!unit && isGlue(reader) && placeOf(reader) > placeOf(producerOf(each)))
                pending.push_back(model[reader].result(0));
            else if (!unit || !unit->is(def) || (std::exchange(found, found ? found : unit) && found != unit))
                return nullptr;
        }
    }
    return found;
}

Unit& Recogniser::add(const LayerDef& def, OpId op) {
    const std::vector<TensorId> operands = dataOperands(op);
    Unit& unit = m_units.emplace_back(&def, operands.empty() ? model[op].operand(0) : source(operands.front()));
    take(unit, op);
    return unit;
}

void Recogniser::take(Unit& unit, OpId op) {
    if (unitOf(op) == &unit)
        return;
    const auto claim = [&](OpId each) {
        m_unitOf[placeOf(each)] = &unit;
        unit.ops.push_back(each);
    };
    claim(op);
    for (const TensorId operand : dataOperands(op)) {
        std::vector<OpId> glue;
        OpId above = producerOf(operand);
        for (int last = placeOf(op);
             above && isFree(above) && isGlue(above) && std::exchange(last, placeOf(above)) > placeOf(above);)
            above = producerOf(model[glue.emplace_back(above)].operand(0));
        if (unitOf(above) == &unit)
            std::ranges::for_each(glue, claim);
    }
    const std::vector<TensorId>& results = model[op].results;
    if (const auto result = std::ranges::find_if(results, [](TensorId each) { return bool(each); });
        result != results.end() && isData(op) && placeOf(op) > placeOf(producerOf(unit.output)))
        unit.output = *result;
}

void Recogniser::take(Unit& unit, Unit& part) {
    if (&unit == &part)
        return;
    std::ranges::sort(part.ops, {}, [&](OpId op) { return placeOf(op); });
    for (const OpId op : std::exchange(part.ops, {}))
        take(unit, op);
    unit.weights.append_range(part.weights);
    part.def = nullptr;
}

void Recogniser::takeAll(Unit& unit, std::span<const OpId> ops) {
    std::vector sorted(std::from_range, ops);
    std::ranges::sort(sorted, {}, [&](OpId op) { return placeOf(op); });
    for (const OpId op : sorted) {
        if (Unit* part = unitOf(op))
            take(unit, *part);
        else
            take(unit, op);
    }
}

void Recogniser::takeFollowers(Unit& unit, const std::function<bool(OpId)>& joins) {
    const auto isInside = [&](TensorId operand) { return unitOf(producerOf(operand)) == &unit; };
    for (size_t next = 0; next < unit.ops.size(); ++next)
        for (const TensorId result : model[unit.ops[next]].results)
            for (const OpId reader : dataReaders(result))
                if (isFree(reader) && joins(reader) && std::ranges::all_of(dataOperands(reader), isInside))
                    take(unit, reader);
}

bool Recogniser::takeScalesAndBias(Unit& unit) {
    bool hasBias = false;
    for (OpId op = next(unit.output); op && isFree(op) && (isSum(op) || isTimes(op)); op = next(unit.output)) {
        const TensorId other = otherOperand(op);
        const std::optional<Dims>& dims = shapes.type(other).dims;
        if (!dims || std::ranges::count(*dims, Dim(1)) + 1 < std::ssize(*dims) || (isSum(op) && !isFixed(other)) ||
            placeOf(op) <= placeOf(producerOf(unit.output)) || !model[op].result(0))
            break;
        hasBias = hasBias || isSum(op);
        take(unit, op);
    }
    return hasBias;
}

void Recogniser::noteWeights(Unit& unit, std::string role, TensorId main, TensorId bias) const {
    const auto storedAs = [&](TensorId tensor) { return isFixed(tensor) ? weightsBehind(tensor) : TensorId{}; };
    LayerWeights weights{std::move(role), storedAs(main), storedAs(bias)};
    for (const OpId op : unit.ops)
        if (const TensorId other = isSum(op) || isTimes(op) ? storedAs(otherOperand(op)) : TensorId{};
            other && rankOf(other) > 0 && (isSum(op) || shapes.type(other).shape() != Shape{1}))
            (isSum(op) ? weights.bias : weights.tensor ? weights.scale : weights.tensor) = other;
    if (weights.tensor)
        unit.weights.push_back(std::move(weights));
}

std::vector<OpId> Recogniser::privateCone(std::span<const OpId> seeds,
                                          const std::function<Reach(OpId)>& reaches) const {
    std::vector cone(std::from_range, seeds);
    std::unordered_set<OpId> members(seeds.begin(), seeds.end());
    std::set<int, std::greater<>> pending; // the latest first, so that an op's readers have been judged before it
    const auto lookAbove = [&](std::span<const OpId> ops) {
        for (const OpId op : ops)
            for (const TensorId operand : dataOperands(op))
                if (const OpId producer = producerOf(operand); producer && !members.contains(producer))
                    pending.insert(placeOf(producer));
    };
    for (lookAbove(seeds); !pending.empty();) {
        const OpId op = order()[pending.extract(pending.begin()).value()];
        const Unit* unit = unitOf(op);
        const std::span<const OpId> ops = unit ? std::span(unit->ops) : std::span(&op, 1);
        const auto isInside = [&](OpId reader) {
            return members.contains(reader) || (unit && unitOf(reader) == unit) || isDeadEnd(reader);
        };
        const auto servesOnlyCone = [&](OpId each) {
            return std::ranges::all_of(model[each].results, [&](TensorId result) {
                return std::ranges::all_of(dataReaders(result), isInside);
            });
        };
        const Reach reach = members.contains(op) ? Reach::No : reaches(op);
        if (reach == Reach::No || !std::ranges::all_of(ops, servesOnlyCone))
            continue;
        cone.append_range(ops);
        members.insert(ops.begin(), ops.end());
        if (reach == Reach::AndBeyond)
            lookAbove(ops);
    }
    return cone;
}

bool Recogniser::isSum(OpId op) const {
    return op && joiningOf(model[op]) == Joining::Sum;
}

bool Recogniser::isTimes(OpId op) const {
    return op && joiningOf(model[op]) == Joining::Times;
}

// A quantised op has a scale and a zero point after each.
TensorId Recogniser::otherOperand(OpId id) const {
    const Op& op = model[id];
    const TensorId second = op.operands.size() == 2 ? op.operand(1) : op.isStandard() ? TensorId{} : op.operand(3);
    return !second || isData(op.operand(0)) == isData(second) ? TensorId{} : isData(second) ? op.operand(0) : second;
}

std::string dotted(std::initializer_list<std::string> parts) {
    std::vector<std::string> kept = parts;
    std::erase(kept, "");
    return joined(kept, " · ");
}

} // namespace tensorloom::layers
