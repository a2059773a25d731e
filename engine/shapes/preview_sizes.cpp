// Values for the symbols that nobody has chosen: a guess by role, moved as little as it takes for the model to run.

#include "engine/graph/annotations.h"
#include "engine/graph/queries.h"
#include "engine/graph/typed_text.h"
#include "engine/shapes/size_conditions.h"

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

bool isTotalLength(const std::string& name) {
    return lowerCase(name).starts_with("total");
}

// A decoder's mask covers the past and the new tokens, though a fused attention op does not make that an equality.
std::optional<int64_t> guessTotalLength(const Bindings& values) {
    std::optional<int64_t> past;
    std::optional<int64_t> added;
    for (const auto& [name, value] : values) {
        if (lowerCase(name).starts_with("past"))
            past = value;
        else if (lowerCase(name).starts_with("seq"))
            added = value;
    }
    return past && added ? (Dim(*past) + *added).number() : std::nullopt;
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

// Whether the model has an error at these sizes, and then how many tensors inference did not get to. Less is better.
int64_t misfitAt(const Model& model, const Bindings& values) {
    const Shapes shapes = inferShapes(model, {.bindings = values});
    int64_t misfit = shapes.firstError() ? 1 : 0;
    for (uint32_t index = 0; misfit > 0 && index < shapes.facts.size(); ++index)
        misfit += shapes.facts[index].type.dims ? 0 : 1;
    return misfit;
}

// What the body of an If or a Loop asks of the sizes is in no condition, so other sizes are tried out, one symbol at a
// time, for as long as inference gets further. Each trial is an inference, so a large model gets few or none.
void fitBodiesByTrial(const Model& model, const std::map<std::string, Interval>& ranges, PreviewSizes& sizes) {
    constexpr int64_t kMostVisits = 50'000;
    int64_t trialsLeft = kMostVisits / std::max<int64_t>(model.ops.capacity(), 500);
    bool hasBodies = false;
    model.graphs.forEach([&](GraphId, const Graph& graph) { hasBodies = hasBodies || graph.owner; });
    if (!hasBodies || trialsLeft < 2)
        return;
    Bindings best = sizes.values;
    int64_t misfit = misfitAt(model, best);
    for (int64_t before = INT64_MAX; misfit > 0 && misfit < before;) {
        before = misfit;
        for (const std::string& name : sizes.assumed) {
            const int64_t guess = std::min<int64_t>(best.at(name), INT32_MAX);
            for (const int64_t size : {2 * guess, int64_t{1}, 4 * guess, guess / 2, 8 * guess, 32 * guess}) {
                Bindings tried = best;
                tried[name] = size;
                if (misfit == 0 || size == guess || size < 1 || !ranges.at(name).contains(size) || trialsLeft-- <= 0)
                    continue;
                if (const int64_t now = misfitAt(model, tried); now < misfit)
                    std::tie(best, misfit) = std::pair(std::move(tried), now);
            }
        }
    }
    if (misfit == 0)
        sizes.values = std::move(best);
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

PreviewSizes previewSizes(const Model& model, const Shapes& symbolic, const Bindings& chosen) {
    return previewSizes(model, symbolic, chosen, opsLimitingSizes(model, model.main().ops));
}

PreviewSizes previewSizes(const Model& model, const Shapes& symbolic, const Bindings& chosen,
                          std::span<const OpId> limitingOps) {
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
                (!guessesAll && (isTotalLength(symbol.name) || equalsAFormula(symbolic, symbol.name))))
                continue;
            const auto total = isTotalLength(symbol.name) ? guessTotalLength(sizes.values) : std::nullopt;
            const int64_t guess = total.value_or(guessFromRole(symbolic, symbol));
            sizes.values[symbol.name] = std::max(symbol.range.low, std::min(guess, symbol.range.high));
            applyEqualities(symbolic, ranges, sizes.values);
        }
    }
    if (!sizes.assumed.empty())
        meetConditions(conditionsOf(model, symbolic, limitingOps), ranges, sizes);
    if (!sizes.assumed.empty() && !symbolic.firstError())
        fitBodiesByTrial(model, ranges, sizes);
    return sizes;
}

} // namespace tensorloom
