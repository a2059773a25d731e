#include "engine/shapes/size_conditions.h"

#include "engine/graph/pattern.h"
#include "engine/graph/queries.h"
#include "engine/ops/op_def.h"

namespace tensorloom {
namespace {

bool looksUp(const Op& op) {
    return op.is(Trait::Selects) && op.reads(OperandRole::Indices);
}

bool slidesWindow(const Op& op) {
    return op.is(Trait::Convolves) || familyOf(op) == OpFamily::Pooling || op.is("STFT");
}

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
    if (op.integer("axis", op.integer("gather_axis")) != 0 || op.integer("batch_dims") != 0)
        return {};
    if (!op.is(Trait::IndexesAllAxes))
        return {op.operand(1)};
    return match({model}, "Concat"_pattern, op.operand(1)) ? model[model[op.operand(1)].producer.op].operands
                                                           : std::vector<TensorId>{};
}

void addLookupConditions(const Model& model, const Shapes& shapes, const Op& op, std::vector<SizeCondition>& all) {
    constexpr int kMostStepsUpstream = 32;
    const std::vector<TensorId> indices = indicesByAxis(model, op);
    const auto& dims = shapes.type(op.operand(0)).dims;
    for (size_t axis = 0; dims && axis < std::min(indices.size(), dims->size()); ++axis) {
        int stepsLeft = kMostStepsUpstream;
        const Dim largest = largestElement(model, shapes, indices[axis], stepsLeft);
        if (largest.isKnown() && less(largest, (*dims)[axis]) == Truth::Unknown)
            all.push_back({largest, (*dims)[axis], SizeCondition::Kind::Less});
    }
}

// The values to try for one symbol, the best first.
std::vector<int64_t> candidatesFor(const SizeCondition& condition, const std::string& name, Bindings values) {
    constexpr int64_t kNear = 512;
    constexpr int64_t kLargest = 1 << 20;
    const int64_t guess = values.at(name);
    std::vector<int64_t> candidates;
    // The least size with room for a window would leave one position, and suit no later stride.
    for (int64_t size = 2 * std::max<int64_t>(guess, 1); condition.left == 0 && size <= kLargest; size *= 2)
        candidates.push_back(size);

    // Most formulas only grow or only shrink with a symbol, so halving finds where the two sides cross.
    const auto isBelowAt = [&](int64_t size) {
        values[name] = size;
        return condition.left.evaluate(values) < condition.right.evaluate(values);
    };
    const bool startsBelow = isBelowAt(1);
    const auto all = std::views::iota(int64_t{1}, kLargest);
    const auto crossing =
        std::ranges::partition_point(all, [&](int64_t size) { return isBelowAt(size) == startsBelow; });
    const int64_t crossed = crossing == all.end() ? guess : *crossing;
    // Where they are equal at every multiple of something, one near the guess is better.
    for (const int64_t start : {guess, crossed})
        for (int64_t step = 0; step <= kNear; ++step)
            candidates.append_range(std::array{start - step, start + step});
    return candidates;
}

// Nothing where no one symbol mends it.
std::optional<Bindings> mended(SizeCondition condition, std::span<const SizeCondition> all,
                               const std::map<std::string, Interval>& ranges, const PreviewSizes& sizes) {
    // A size of 1 would meet any broadcast, and show nothing.
    if (condition.kind == SizeCondition::Kind::EqualOrOne)
        condition.kind = SizeCondition::Kind::Equal;
    std::set<std::string> names = condition.left.symbols();
    names.merge(condition.right.symbols());
    std::vector<SizeCondition> met;
    std::ranges::copy_if(all, std::back_inserter(met),
                         [&](const SizeCondition& other) { return !other.isBrokenBy(sizes.values); });
    std::optional<Bindings> best;
    std::pair<bool, double> leastHarm{true, INFINITY}; // whether it breaks another, and by what factor it moves
    for (const std::string& name : names) {
        if (!sizes.assumed.contains(name))
            continue;
        Bindings changed = sizes.values;
        const auto guess = static_cast<double>(std::max<int64_t>(sizes.values.at(name), 1));
        int triesLeft = 32;
        for (const int64_t size : candidatesFor(condition, name, changed)) {
            changed[name] = size;
            if (size < 1 || !ranges.at(name).contains(size) || condition.isBrokenBy(changed))
                continue;
            const std::pair harm{
                std::ranges::any_of(met, [&](const SizeCondition& other) { return other.isBrokenBy(changed); }),
                std::abs(std::log(static_cast<double>(size) / guess))};
            if (harm < leastHarm)
                std::tie(best, leastHarm) = std::pair(changed, harm);
            if (!harm.first || --triesLeft == 0)
                break;
        }
    }
    return best;
}

} // namespace

bool SizeCondition::isBrokenBy(const Bindings& values) const {
    const auto a = left.evaluate(values);
    const auto b = right.evaluate(values);
    if (!a || !b || kind == Kind::Less)
        return a && b && *a >= *b;
    return a != b && (kind == Kind::Equal || (a != 1 && b != 1));
}

std::vector<OpId> opsLimitingSizes(const Model& model, std::span<const OpId> ops) {
    std::set<OpId> limiting;
    for (const OpId id : ops)
        if (const Op* op = model.ops.find(id);
            op && op->graph == model.mainGraph && (looksUp(*op) || slidesWindow(*op) || op->is("Reshape")))
            limiting.insert(id);
    return {limiting.begin(), limiting.end()};
}

std::vector<SizeCondition> conditionsOf(const Model& model, const Shapes& shapes, std::span<const OpId> limiting) {
    using enum SizeCondition::Kind;
    constexpr size_t kRemembered = 32;
    std::vector<SizeCondition> conditions;
    std::vector<std::pair<const ValueType*, const ValueType*>> seen; // layers repeat, and products of formulas are dear
    for (const OpId id : limiting) {
        const Op& op = model[id];
        const ValueType& source = shapes.type(op.operand(0));
        const ValueType& result = shapes.type(op.result(0));
        if (looksUp(op)) {
            addLookupConditions(model, shapes, op, conditions);
            continue;
        }
        const auto isAlike = [&](const auto& types) { return *types.first == source && *types.second == result; };
        if (!source.dims || !result.dims ||
            std::ranges::any_of(seen | std::views::reverse | std::views::take(kRemembered), isAlike))
            continue;
        seen.emplace_back(&source, &result);
        if (!slidesWindow(op)) {
            if (SizeCondition same{product(*source.dims), product(*result.dims), Equal}; same.left != same.right)
                conditions.push_back(std::move(same));
            continue;
        }
        for (const Dim& size : *result.dims)
            if (size.isKnown() && size.range().low < 1)
                conditions.push_back({0, size, Less});
    }
    for (const Equality& equality : shapes.equalities)
        conditions.push_back({equality.left, equality.right, equality.unlessOne ? EqualOrOne : Equal});
    return conditions;
}

void meetConditions(std::span<const SizeCondition> conditions, const std::map<std::string, Interval>& ranges,
                    PreviewSizes& sizes) {
    constexpr int kPasses = 3;
    int triesLeft = 32; // each takes some milliseconds
    for (int pass = 0; pass < kPasses; ++pass) {
        const Bindings before = sizes.values;
        for (const SizeCondition& condition : conditions)
            if (condition.isBrokenBy(sizes.values) && triesLeft-- > 0)
                sizes.values = mended(condition, conditions, ranges, sizes).value_or(sizes.values);
        if (sizes.values == before)
            break;
    }
}

} // namespace tensorloom
