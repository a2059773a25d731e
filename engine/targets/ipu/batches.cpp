#include "engine/targets/ipu/batches.h"

#include "engine/autodiff/gradients.h"
#include "engine/graph/dependencies.h"
#include "engine/graph/queries.h"
#include "engine/outline/inlining.h"
#include "engine/shapes/batch.h"
#include "engine/targets/ipu/example_flow.h"
#include "engine/training/setup_edits.h"
#include "engine/training/training_step.h"

namespace tensorloom::ipu {
namespace {

int64_t outerCount(const Shape& shape, int axis) {
    return elementCount(std::span(shape).first(axis));
}

int64_t innerCount(const Shape& shape, int axis) {
    return elementCount(std::span(shape).subspan(axis + 1));
}

// An op that takes only some sizes of the batch, such as one whose weights have a row for each example. Whatever the
// size or divisor that it needs, one of these three is not it.
std::optional<Diagnostic> opThatRefusesSlices(const Model& model, std::span<const std::string> symbols,
                                              std::span<const TensorId> wanted) {
    const auto needed = opsBetween(model, model.mainGraph, {}, wanted) | std::ranges::to<std::set>();
    for (const int64_t size : {1, 2, 3}) {
        ShapeOptions options;
        for (const std::string& symbol : symbols)
            options.bindings[symbol] = size;
        for (const Diagnostic& problem : inferShapes(model, options).problems)
            if (problem.severity == Severity::Error && needed.contains(problem.op))
                return problemAt(
                    model, problem.op,
                    "It takes only some sizes of the batch, so that is not cut: each slice is a whole one.",
                    Severity::Warning);
    }
    return std::nullopt;
}

} // namespace

BatchAxes::BatchAxes(const Snapshot& drawn, std::span<const TensorId> wanted) {
    const Snapshot flat = orFail(inlineAll(drawn));
    const Model& model = *flat;
    m_shapes = inferShapes(model);
    if (std::string batch = batchSymbolOf(model, m_shapes.symbols); !batch.empty())
        m_symbols.push_back(std::move(batch));
    for (size_t known = 0; known < m_symbols.size(); ++known)
        for (const Equality& equality : m_shapes.equalities)
            for (const auto& [side, other] :
                 {std::tie(equality.left, equality.right), std::tie(equality.right, equality.left)})
                if (const auto name = other.symbolName();
                    name && side.symbolName() == m_symbols[known] && !std::ranges::contains(m_symbols, *name))
                    m_symbols.push_back(*name);

    const ExampleFlow flow(model, m_shapes, m_symbols, wanted);
    m_mixing = flow.mixing();
    if (m_mixing.empty() && !m_symbols.empty() && !m_shapes.firstError())
        if (const std::optional<Diagnostic> refusing = opThatRefusesSlices(model, m_symbols, wanted))
            m_mixing.push_back(*refusing);
    m_isProvedSeparable = m_mixing.empty() && flow.isProvedSeparable();
    const Origins origins = m_mixing.empty() ? Origins() : Origins(*drawn, model);
    for (Diagnostic& problem : m_mixing)
        problem.op = origins[problem.op];
    const std::vector<TensorId> losses = markedLosses(model);
    m_isLossASum =
        !losses.empty() && std::ranges::all_of(losses, [&](TensorId loss) { return of(loss) || flow.isSum(loss); });
    for (const TensorId tensor : wanted) {
        const OpId maker = model[tensor].producer.op;
        if (maker && annotationsOf(model[maker]).role == OpRole::Gradient ? m_isLossASum : flow.isSum(tensor))
            m_sums.insert(tensor);
    }
}

BatchAxes BatchAxes::ofWhole(const Snapshot& model, bool isTraining) {
    TrainingStep step;
    if (isTraining) {
        TrainingSetup setup = trainingSetupOf(*model);
        setup.memoryBudget.reset();
        step = orFail(makeTrainingStep(orFail(setTrainingSetup(model, setup))));
    }
    const Snapshot& whole = isTraining ? step.model() : model;
    BatchAxes axes(whole, whole->main().outputs | std::views::transform(&Declaration::tensor) |
                              std::ranges::to<std::vector>());
    for (Diagnostic& problem : axes.m_mixing)
        problem.op = isTraining ? step.gradients.origins[problem.op] : problem.op;
    return axes;
}

std::optional<int> BatchAxes::of(TensorId tensor) const {
    const std::optional<Dims>& dims = m_shapes.type(tensor).dims;
    for (int axis = 0; dims && axis < std::ssize(*dims); ++axis)
        for (const std::string& symbol : (*dims)[axis].symbols())
            if (std::ranges::contains(m_symbols, symbol))
                return axis;
    return std::nullopt;
}

Array sliceOf(const Array& whole, int axis, int64_t first, int64_t count) {
    Shape shape = whole.shape();
    const int64_t size = std::exchange(shape[axis], count);
    const int64_t inner = innerCount(shape, axis);
    Array part(whole.type(), shape);
    for (int64_t outer = 0, outers = outerCount(shape, axis); outer < outers; ++outer)
        part.copyFrom(outer * count * inner, whole, (outer * size + first) * inner, count * inner);
    return part;
}

Array joinedAlong(std::span<const Array> parts, int axis) {
    Shape shape = parts.front().shape();
    int64_t size = 0;
    for (const Array& part : parts) {
        if (part.rank() == std::ssize(shape))
            shape[axis] = part.shape()[axis];
        if (part.shape() != shape)
            fail("The slices of the batch give {} and {}, which cannot be joined.", shapeText(parts.front().shape()),
                 shapeText(part.shape()));
        size += shape[axis];
    }
    shape[axis] = size;
    Array whole(parts.front().type(), shape);
    int64_t done = 0;
    for (int64_t outer = 0, outers = outerCount(shape, axis); outer < outers; ++outer) {
        for (const Array& part : parts) {
            const int64_t count = part.size() / outers;
            whole.copyFrom(std::exchange(done, done + count), part, outer * count, count);
        }
    }
    return whole;
}

Array withAdded(const Array& sum, const Array& term, double factor) {
    const bool isFirst = sum.type() == ElementType::Undefined;
    if (!isFirst && sum.shape() != term.shape())
        fail("The slices of the batch give {} and {}, which cannot be added.", shapeText(sum.shape()),
             shapeText(term.shape()));
    const auto addAs = [&]<class T>(T scale) {
        const Array added = term.as(elementTypeOf<T>());
        Array result = isFirst ? Array::zeros(added.type(), added.shape()) : sum.copy();
        for (auto&& [total, element] : std::views::zip(result.writable<T>(), added.values<T>()))
            total += scale * element;
        return result;
    };
    return term.type() == ElementType::Float64 || !isFloat(term.type()) ? addAs(factor)
                                                                        : addAs(static_cast<float>(factor));
}

} // namespace tensorloom::ipu
