// Values for the symbols that nobody has chosen: a guess by role, moved as little as it takes for the model to run.

#include "engine/graph/annotations.h"
#include "engine/graph/pattern.h"
#include "engine/graph/queries.h"
#include "engine/graph/typed_text.h"
#include "engine/shapes/symbols.h"

namespace tensorloom {
namespace {

int64_t guessFromRole(const Shapes& shapes, const SymbolInfo& symbol) {
    constexpr int64_t kImageSide = 224;
    constexpr int64_t kVolumeSide = 32;
    constexpr int64_t kChannels = 3;
    constexpr int64_t kSequence = 128;
    const std::string name = lowerCase(symbol.name);
    const auto mentions = [&](std::initializer_list<std::string_view> words) {
        return std::ranges::any_of(words, [&](std::string_view word) { return name.contains(word); });
    };
    const size_t rank = shapes.type(symbol.tensor).dims.value_or(Dims{}).size();
    if (mentions({"batch"}))
        return 1;
    if (mentions({"seq", "len", "time", "token", "step", "past", "frame"}))
        return kSequence;
    if (mentions({"height", "width"}) || (rank >= 4 && symbol.axis >= 2))
        return rank >= 5 ? kVolumeSide : kImageSide;
    if (symbol.axis == 0)
        return 1;
    if (rank >= 4)
        return (*shapes.type(symbol.tensor).dims)[3] == kChannels ? kImageSide : kChannels;
    return kSequence;
}

void applyEqualities(const Shapes& shapes, const std::map<std::string, Interval>& ranges, Bindings& values) {
    for (size_t before = SIZE_MAX; before != values.size();) {
        before = values.size();
        for (const Equality& equality : shapes.equalities) {
            for (const auto& [side, other] :
                 {std::tie(equality.left, equality.right), std::tie(equality.right, equality.left)}) {
                const auto range = ranges.find(side.symbolName().value_or(""));
                if (range == ranges.end() || values.contains(range->first))
                    continue;
                if (const auto value = other.evaluate(values); value && range->second.contains(*value))
                    values[range->first] = *value;
            }
        }
    }
}

// Such as a mask's length, which must be the past's plus the sequence's.
bool equalsAFormula(const Shapes& shapes, const std::string& name) {
    return std::ranges::any_of(shapes.equalities, [&](const Equality& equality) {
        return (equality.left.symbolName() == name && !equality.right.symbolName()) ||
               (equality.right.symbolName() == name && !equality.left.symbolName());
    });
}

struct Condition {
    enum class Kind { Equal, EqualOrOne, Less };

    Dim left;
    Dim right;
    Kind kind;

    bool isBrokenBy(const Bindings& values) const {
        const auto a = left.evaluate(values);
        const auto b = right.evaluate(values);
        if (!a || !b || kind == Kind::Less)
            return a && b && *a >= *b;
        return a != b && (kind == Kind::Equal || (a != 1 && b != 1));
    }
};

// Of positions that the graph counts up itself, as exporters do for embeddings and masks. Unknown for all else.
Dim largestElement(const Model& model, const Shapes& shapes, TensorId tensor, int& stepsLeft) {
    const Facts& facts = shapes[tensor];
    if (facts.elements && facts.elements->denominator == 1 && !facts.elements->numerators.empty())
        return std::ranges::fold_left(facts.elements->numerators, facts.elements->numerators.front(), maxOf);
    if (facts.constant && facts.constant->size() == 1 && isInteger(facts.type.element) && facts.constant->load())
        return facts.constant->load()->toVector<int64_t>().front();
    if (!tensor || !model[tensor].producer.op || --stepsLeft < 0)
        return {};
    const Op& op = model[model[tensor].producer.op];
    const auto ofOperand = [&](int index) { return largestElement(model, shapes, op.operand(index), stepsLeft); };
    if (op.is("Range"))
        return ofOperand(2) == 1 ? ofOperand(1) - 1 : Dim{};
    if (op.is(Trait::Commutative) && op.operands.size() == 2 && (op.is(Trait::Additive) || op.is(Trait::Bilinear)))
        return op.is(Trait::Additive) ? ofOperand(0) + ofOperand(1) : ofOperand(0) * ofOperand(1);
    return op.is(Trait::Converts) || op.is(Trait::Rearranges) ? ofOperand(0) : Dim{};
}

// The tensors that index each of the first axes of the op's data.
std::vector<TensorId> indicesByAxis(const Model& model, const Op& op) {
    if (op.integer("axis") != 0 || op.integer("batch_dims") != 0)
        return {};
    if (!op.is(Trait::IndexesAllAxes))
        return {op.operand(1)};
    return match({model}, "Concat"_pattern, op.operand(1)) ? model[model[op.operand(1)].producer.op].operands
                                                           : std::vector<TensorId>{};
}

std::vector<Condition> conditionsOf(const Model& model, const Shapes& shapes, std::span<const OpId> lookups) {
    constexpr int kMostStepsUpstream = 32;
    std::vector<Condition> conditions;
    for (const Equality& equality : shapes.equalities)
        conditions.push_back(
            {equality.left, equality.right, equality.unlessOne ? Condition::Kind::EqualOrOne : Condition::Kind::Equal});
    for (const OpId id : lookups) {
        const std::vector<TensorId> indices = indicesByAxis(model, model[id]);
        const auto& dims = shapes.type(model[id].operand(0)).dims;
        for (size_t axis = 0; dims && axis < std::min(indices.size(), dims->size()); ++axis) {
            int stepsLeft = kMostStepsUpstream;
            const Dim largest = largestElement(model, shapes, indices[axis], stepsLeft);
            if (largest.isKnown() && less(largest, (*dims)[axis]) == Truth::Unknown)
                conditions.push_back({largest, (*dims)[axis], Condition::Kind::Less});
        }
    }
    return conditions;
}

// For each broken condition in turn, changes the one assumed symbol that mends it with the smallest step.
void meetConditions(const std::vector<Condition>& conditions, const std::map<std::string, Interval>& ranges,
                    PreviewSizes& sizes) {
    constexpr int64_t kFarthest = 512;
    int triesLeft = 16; // each takes some milliseconds
    for (const Condition& condition : conditions) {
        if (!condition.isBrokenBy(sizes.values) || triesLeft-- <= 0)
            continue;
        std::set<std::string> names = condition.left.symbols();
        names.merge(condition.right.symbols());
        const auto mends = [&](const std::string& name, int64_t step) {
            Bindings changed = sizes.values;
            changed[name] += step;
            // A size of 1 would meet any broadcast, and show nothing.
            if (!sizes.assumed.contains(name) || changed[name] < 2 || !ranges.at(name).contains(changed[name]) ||
                condition.isBrokenBy(changed))
                return false;
            sizes.values = std::move(changed);
            return true;
        };
        for (int64_t step = 1; step <= kFarthest; ++step)
            if (std::ranges::any_of(names,
                                    [&](const std::string& name) { return mends(name, -step) || mends(name, step); }))
                break;
    }
}

// A fixed value is broadcast, so a size of 1 in it says nothing.
Bindings sizesOfFixedValues(const Model& model, const Shapes& symbolic) {
    Bindings sizes;
    for (const Declaration& input : model.main().inputs) {
        const std::optional<std::string>& typed = annotationsOf(model[input.tensor]).fixedValue;
        const ValueType& type = symbolic.type(input.tensor);
        if (!typed || !type.dims)
            continue;
        const Shape shape = attempt([&] { return Shape(readArray(*typed, type.element).shape()); }).value_or(Shape{});
        for (const auto& [size, dim] : std::views::zip(shape | std::views::reverse, *type.dims | std::views::reverse))
            if (size != 1 && dim.symbolName())
                sizes.emplace(*dim.symbolName(), size);
    }
    return sizes;
}

} // namespace

std::vector<OpId> lookupsAmong(const Model& model, std::span<const OpId> ops) {
    std::set<OpId> lookups;
    for (const OpId op : ops)
        if (model.ops.find(op) && model[op].graph == model.mainGraph && model[op].is(Trait::Selects) &&
            model[op].reads(OperandRole::Indices))
            lookups.insert(op);
    return {lookups.begin(), lookups.end()};
}

PreviewSizes previewSizes(const Model& model, const Shapes& symbolic, const Bindings& chosen) {
    return previewSizes(model, symbolic, chosen, lookupsAmong(model, model.main().ops));
}

PreviewSizes previewSizes(const Model& model, const Shapes& symbolic, const Bindings& chosen,
                          std::span<const OpId> lookups) {
    PreviewSizes sizes;
    std::map<std::string, Interval> ranges;
    const auto& saved = annotationsOf(model).symbols;
    const Bindings fixed = sizesOfFixedValues(model, symbolic);
    for (const SymbolInfo& symbol : symbolic.symbols) {
        if (symbol.op)
            continue;
        ranges[symbol.name] = symbol.range;
        if (const auto given = chosen.find(symbol.name); given != chosen.end())
            sizes.values[symbol.name] = given->second;
        else if (const auto implied = fixed.find(symbol.name); implied != fixed.end())
            sizes.values[symbol.name] = implied->second;
        else if (const auto found = saved.find(symbol.name); found != saved.end() && found->second.value)
            sizes.values[symbol.name] = *found->second.value;
        else
            sizes.assumed.insert(symbol.name);
    }
    applyEqualities(symbolic, ranges, sizes.values);
    for (const bool guessesAll : {false, true}) {
        for (const SymbolInfo& symbol : symbolic.symbols) {
            if (symbol.op || sizes.values.contains(symbol.name) ||
                (!guessesAll && equalsAFormula(symbolic, symbol.name)))
                continue;
            sizes.values[symbol.name] =
                std::max(symbol.range.low, std::min(guessFromRole(symbolic, symbol), symbol.range.high));
            applyEqualities(symbolic, ranges, sizes.values);
        }
    }
    if (!sizes.assumed.empty())
        meetConditions(conditionsOf(model, symbolic, lookups), ranges, sizes);
    return sizes;
}

} // namespace tensorloom
