// Shapes show most of it: a result that keeps the batch once, at the same size, is made example by example, unless its
// op works along that very axis. What is left is known by the op's traits, and anything else is a doubt.

#include "engine/targets/ipu/example_flow.h"

#include "engine/graph/annotations.h"
#include "engine/graph/dependencies.h"
#include "engine/graph/queries.h"
#include "engine/ops/axis_use.h"

namespace tensorloom::ipu {

ExampleFlow::ExampleFlow(const Model& model, const Shapes& shapes, std::span<const std::string> batchSymbols,
                         std::span<const TensorId> wanted)
    : m_model(model), m_shapes(shapes), m_symbols(batchSymbols), m_states(model.tensors.capacity()) {
    for (const Declaration& input : model.main().inputs)
        if (const std::vector<int> axes = batchAxesOf(input.tensor); !axes.empty())
            m_states[input.tensor.index] = axes.size() == 1 && sizeAlong(input.tensor, axes[0]).symbolName()
                                               ? State{Kind::Along, axes[0]}
                                               : doubt();
    const auto report = [&](OpId op) {
        m_mixing.push_back(problemAt(model, op,
                                     "It mixes the examples, so the batch is not cut: each slice is a whole one.",
                                     Severity::Warning));
    };
    const auto needed = opsBetween(model, model.mainGraph, {}, wanted) | std::ranges::to<std::set>();
    OpResolver resolver(model, model.mainGraph);
    for (const OpId id : sortedOps(model, model.mainGraph)) {
        if (!needed.contains(id) || annotationsOf(model[id]).role != OpRole::Forward)
            continue;
        const ResolvedOp op = resolver.resolve(id);
        bool mixes = false;
        for (const TensorId result : model[id].results) {
            if (!result)
                continue;
            const std::optional<State> state = op.schema ? follow(OpView(op), result) : doubt();
            m_states[result.index] = state.value_or(State{Kind::Unknown});
            mixes = mixes || !state;
        }
        if (mixes)
            report(id);
    }
    // Slices are joined end to end, so the examples have to lead their axis.
    for (const TensorId tensor : wanted) {
        const State& state = m_states[tensor.index];
        const bool isInterleaved =
            state.kind == Kind::Along && !floorDiv(sizeAlong(tensor, state.axis), state.run).symbolName();
        if ((isInterleaved || state.kind == Kind::Size) && model[tensor].producer.op)
            report(model[tensor].producer.op);
    }
}

std::vector<int> ExampleFlow::batchAxesOf(TensorId tensor) const {
    std::vector<int> axes;
    for (const auto& [axis, size] : std::views::enumerate(m_shapes.type(tensor).dims.value_or(Dims{})))
        if (const std::set<std::string> symbols = size.symbols();
            std::ranges::find_first_of(symbols, m_symbols) != symbols.end())
            axes.push_back(static_cast<int>(axis));
    return axes;
}

ExampleFlow::State ExampleFlow::doubt() {
    m_hasDoubts = true;
    return {Kind::Unknown};
}

// Nothing where the op mixes.
std::optional<ExampleFlow::State> ExampleFlow::follow(const OpView& op, TensorId result) {
    std::set<Kind> kinds;
    for (const TensorId read : readsOf(m_model, op.resolved().id))
        kinds.insert(m_states[read.index].kind);
    kinds.erase(Kind::Independent);
    if (kinds.empty())
        return State{};
    if (kinds.contains(Kind::Unknown))
        return State{Kind::Unknown};
    if (!bodiesOf(*op.resolved().op).empty() || !m_shapes.type(result).isTensor() || !m_shapes.type(result).dims)
        return doubt();
    if (op.reads(OperandRole::Measured, 0))
        return State{kinds.contains(Kind::Along) && !m_shapes[result].constant ? Kind::Size : Kind::Independent};
    if (op.reads(OperandRole::Measured, 1) && m_states[op.resolved().op->operand(0).index].kind != Kind::Along)
        return m_states[op.resolved().op->operand(0).index];
    if (kinds.contains(Kind::Mean) || kinds.contains(Kind::Sum))
        return kinds.contains(Kind::Along) || !batchAxesOf(result).empty() ? std::nullopt : followPooled(op);
    return kinds.contains(Kind::Along) ? followExamples(op, result) : followSizes(op, result);
}

// Arithmetic on a shape mostly picks out the other sizes.
ExampleFlow::State ExampleFlow::followSizes(const OpView& op, TensorId result) {
    const std::vector<int> axes = batchAxesOf(result);
    const Facts& facts = m_shapes[result];
    const bool isOnlyShaped =
        op.reads(OperandRole::Sizes, 0) ||
        (op.reads(OperandRole::Sizes, 1) && m_states[op.resolved().op->operand(0).index].kind == Kind::Independent);
    if (axes.empty()) {
        const auto countsExamples = [&](const Dim& element) {
            const std::set<std::string> symbols = element.symbols();
            return !element.isKnown() || std::ranges::find_first_of(symbols, m_symbols) != symbols.end();
        };
        const bool takesOnlyItsShape = isOnlyShaped && (op.reads(OperandRole::Sizes, 0) || op.is(Trait::Rearranges));
        const bool isKnownApart =
            facts.constant || (facts.elements && std::ranges::none_of(facts.elements->numerators, countsExamples));
        if (takesOnlyItsShape && !isKnownApart && !std::ranges::all_of(*facts.type.dims, &Dim::isKnown))
            return doubt();
        return {isKnownApart || takesOnlyItsShape ? Kind::Independent : Kind::Size};
    }
    const bool fills = isOnlyShaped && (op.reads(OperandRole::Sizes, 0) || op.is(Trait::Spreads));
    return fills && axes.size() == 1 && sizeAlong(result, axes[0]).symbolName() ? State{Kind::Along, axes[0]} : doubt();
}

std::optional<ExampleFlow::State> ExampleFlow::followExamples(const OpView& op, TensorId result) {
    const std::vector<TensorId>& operands = op.resolved().op->operands;
    const std::vector<int> axes = batchAxesOf(result);
    TensorId source;
    for (int index = 0; index < std::ssize(operands); ++index) {
        const State state = operands[index] ? m_states[operands[index].index] : State{};
        if (state.kind == Kind::Size && !op.reads(OperandRole::Sizes, index))
            return isFloat(m_shapes.type(operands[index]).element) ? std::nullopt : std::optional(doubt());
        if (state.kind != Kind::Along)
            continue;
        const std::optional<bool> isAlong = worksAlong(op.resolved(), m_shapes.facts, index, state.axis);
        if (isAlong == true)
            return std::nullopt;
        if (!isAlong || (source && m_states[source.index].run != state.run))
            return doubt();
        source = source ? source : operands[index];
    }
    if (!std::ranges::all_of(*m_shapes.type(result).dims, &Dim::isKnown))
        return doubt();
    if (axes.empty()) {
        const bool isLoss = op.is(Trait::Loss);
        const bool addsBias = op.number("beta") != 0 && op.has(2);
        if ((op.is(Trait::Totals) && !addsBias) || (isLoss && op.string("reduction") == "sum"))
            return State{Kind::Sum};
        // With weights or ignored targets, each slice has a divisor of its own.
        if (op.is(Trait::Averages) || (isLoss && !op.has(2) && !op.hasAttribute("ignore_index")))
            return State{Kind::Mean};
        return op.is(Trait::Regroups) || op.reads(OperandRole::Sizes, 1) ? std::optional(doubt()) : std::nullopt;
    }
    if (axes.size() > 1)
        return std::nullopt;

    const State from = m_states[source.index];
    const Dim& size = sizeAlong(result, axes[0]);
    if (!op.is(Trait::Regroups)) {
        if (size == sizeAlong(source, from.axis))
            return State{Kind::Along, axes[0], from.run};
        return op.is(Trait::Lengthens) ? std::nullopt : std::optional(doubt());
    }
    // A reshape keeps the distance from one example to the next.
    const auto after = [&](TensorId tensor, int axis) {
        return product(std::span(*m_shapes.type(tensor).dims).subspan(axis + 1));
    };
    const Dim distance = from.run * after(source, from.axis);
    const Dim run = floorDiv(distance, after(result, axes[0]));
    if (run * after(result, axes[0]) == distance && floorDiv(size, run) * run == size)
        return State{Kind::Along, axes[0], run};
    return doubt();
}

// Only what is linear in a mean or a sum can be put together from the slices' results.
std::optional<ExampleFlow::State> ExampleFlow::followPooled(const OpView& op) const {
    std::vector<Kind> kinds;
    for (const TensorId operand : op.resolved().op->operands)
        kinds.push_back(operand ? m_states[operand.index].kind : Kind::Independent);
    const auto count = [&](Kind kind) { return std::ranges::count(kinds, kind); };
    const Kind pooled = count(Kind::Mean) > 0 ? Kind::Mean : Kind::Sum;
    const bool isAlone = count(Kind::Independent) + 1 == std::ssize(kinds);
    if (!isFloat(m_shapes.type(op.resolved().op->result(0)).element) && pooled == Kind::Mean)
        return std::nullopt;
    if (op.is(Trait::Additive))
        return count(pooled) + (pooled == Kind::Mean ? count(Kind::Independent) : 0) == std::ssize(kinds)
                   ? std::optional(State{pooled})
                   : std::nullopt;
    const bool divides = op.resolved().op->is("Div");
    if (divides && kinds == std::vector{Kind::Sum, Kind::Size}) {
        const auto& divisor = m_shapes[op.resolved().op->operand(1)].elements;
        const auto isProportional = [&](const Dim& element) {
            return std::ranges::any_of(m_symbols, [&](const std::string& symbol) {
                return element.substitute({{symbol, 1}}) * Dim::symbol(symbol) == element;
            });
        };
        return divisor && std::ranges::all_of(divisor->numerators, isProportional) ? std::optional(State{Kind::Mean})
                                                                                   : std::nullopt;
    }
    const bool isLinear =
        op.is(Trait::Bilinear) ||
        (kinds.front() == pooled && (op.is(Trait::LinearInFirst) || op.is(Trait::Selects) || op.is(Trait::Rearranges)));
    const bool truncates =
        (divides || op.is(Trait::Converts)) && !isFloat(m_shapes.type(op.resolved().op->result(0)).element);
    return isAlone && isLinear && !truncates ? std::optional(State{pooled}) : std::nullopt;
}

} // namespace tensorloom::ipu
