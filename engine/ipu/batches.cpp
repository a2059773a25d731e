#include "engine/ipu/batches.h"

#include "engine/autodiff/gradients.h"
#include "engine/graph/queries.h"
#include "engine/shapes/input_types.h"

namespace tensorloom::ipu {
namespace {

enum class Reduction { Mean, Sum, Size, Other };

// Of an op that reads the examples' axis, and whose result has none.
Reduction reductionOf(const Op& op) {
    if (op.is("Shape") || op.is("Size"))
        return Reduction::Size;
    if (op.is("SoftmaxCrossEntropyLoss") || op.is("NegativeLogLikelihoodLoss")) {
        const Attribute* reduction = findAttribute(op.attributes, "reduction");
        return reduction && reduction->value == AttributeValue(std::string("sum")) ? Reduction::Sum : Reduction::Mean;
    }
    if (op.is("ReduceSum") || op.is("ReduceL1") || op.is("ReduceSumSquare"))
        return Reduction::Sum;
    return op.is("ReduceMean") ? Reduction::Mean : Reduction::Other;
}

constexpr std::string_view kAlongAnAxis[] = {"Softmax",         "LogSoftmax",         "Hardmax",
                                             "LpNormalization", "LayerNormalization", "RMSNormalization"};

int64_t outerCount(const Shape& shape, int axis) {
    return elementCount(std::span(shape).first(axis));
}

int64_t innerCount(const Shape& shape, int axis) {
    return elementCount(std::span(shape).subspan(axis + 1));
}

} // namespace

std::string batchSymbolOf(const Model& model) {
    const InputTypes inputs = readInputTypes(model);
    for (const SymbolInfo& symbol : inputs.symbols)
        if (lowerCase(symbol.name).contains("batch"))
            return symbol.name;
    for (const auto& [input, type] : std::views::zip(model.main().inputs, inputs.types))
        if (!model[input.tensor].data)
            return type.dims && !type.dims->empty() ? type.dims->front().symbolName().value_or("") : "";
    return "";
}

BatchAxes::BatchAxes(Snapshot model) : m_model(std::move(model)), m_shapes(inferShapes(*m_model)) {
    if (std::string batch = batchSymbolOf(*m_model); !batch.empty())
        m_symbols.push_back(std::move(batch));
    for (size_t known = 0; known < m_symbols.size(); ++known)
        for (const Equality& equality : m_shapes.equalities)
            for (const auto& [side, other] :
                 {std::tie(equality.left, equality.right), std::tie(equality.right, equality.left)})
                if (const auto name = other.symbolName();
                    name && side.symbolName() == m_symbols[known] && !std::ranges::contains(m_symbols, *name))
                    m_symbols.push_back(*name);
}

std::optional<int> BatchAxes::of(TensorId tensor) const {
    const std::optional<Dims>& dims = m_shapes.type(tensor).dims;
    for (int axis = 0; dims && axis < std::ssize(*dims); ++axis)
        for (const std::string& symbol : (*dims)[axis].symbols())
            if (std::ranges::contains(m_symbols, symbol))
                return axis;
    return std::nullopt;
}

bool BatchAxes::isSum(TensorId tensor) const {
    const Model& model = *m_model;
    if (const OpId maker = model[tensor].producer.op; maker && annotationsOf(model[maker]).role == OpRole::Gradient)
        return isLossASum();
    std::set<Reduction> found;
    std::unordered_set<OpId> seen;
    for (std::vector pending{tensor}; !pending.empty();) {
        const OpId op = model[pending.back()].producer.op;
        pending.pop_back();
        if (!op || !seen.insert(op).second)
            continue;
        const std::vector<TensorId> reads = readsOf(model, op);
        if (std::ranges::any_of(reads, [&](TensorId read) { return of(read).has_value(); }))
            found.insert(reductionOf(model[op]));
        else
            pending.append_range(reads);
    }
    // A sum that meets the batch's size is taken to be divided by it.
    const bool isSum = found.contains(Reduction::Sum) && !found.contains(Reduction::Size);
    if (found.contains(Reduction::Other) || found == std::set{Reduction::Size} ||
        (isSum && found.contains(Reduction::Mean)))
        throw Error(
            problemAt(model, tensor,
                      text("It has no axis '{}', and is neither a mean nor a sum over it, so the batch cannot be "
                           "cut into replicas, micro-batches or serial slices.",
                           m_symbols.front())));
    return isSum;
}

bool BatchAxes::isLossASum() const {
    const std::vector<TensorId> losses = markedLosses(*m_model);
    return !losses.empty() && std::ranges::all_of(losses, [&](TensorId loss) { return of(loss) || isSum(loss); });
}

bool BatchAxes::mixesAlongItsAxis(const ResolvedOp& resolved) const {
    const Op& op = *resolved.op;
    const std::optional<int> batchAxis = op.operand(0) ? of(op.operand(0)) : std::nullopt;
    if (!batchAxis || !resolved.schema)
        return false;
    const OpView view(resolved);
    const auto isBatchAxis = [&](int64_t axis) {
        return axis == *batchAxis || axis + std::ssize(*m_shapes.type(op.operand(0)).dims) == *batchAxis;
    };
    if (op.is("BatchNormalization"))
        return view.flag("training_mode");
    if (op.is("MeanVarianceNormalization"))
        return std::ranges::any_of(view.integers("axes"), isBatchAxis);
    if (op.is("CumSum") || op.is("CumProd")) {
        const Stored axis = op.operand(1) ? constantOf(*m_model, op.operand(1)) : nullptr;
        return axis && axis->size() == 1 && isBatchAxis(orFail(axis->load()).toVector<int64_t>().front());
    }
    return std::ranges::contains(kAlongAnAxis, op.type) && isBatchAxis(view.integer("axis"));
}

std::vector<Diagnostic> BatchAxes::mixingOps(std::span<const OpId> order) const {
    const Model& model = *m_model;
    const auto hasBatch = [&](TensorId tensor) { return tensor && of(tensor); };
    OpResolver resolver(model, model.mainGraph);
    std::unordered_set<TensorId> pooled; // made from all the examples' elements, and without their axis
    std::vector<Diagnostic> found;
    for (const OpId id : order) {
        const Op& op = model[id];
        if (annotationsOf(op).role != OpRole::Forward || reductionOf(op) == Reduction::Size)
            continue;
        const std::vector<TensorId> reads = readsOf(model, id);
        const bool readsPooled = std::ranges::any_of(reads, [&](TensorId read) { return pooled.contains(read); });
        if (!std::ranges::any_of(op.results, hasBatch)) {
            if (readsPooled || (op.type.starts_with("Reduce") && hasBatch(op.operand(0))))
                for (const TensorId result : op.results)
                    if (result && m_shapes.type(result).dims)
                        pooled.insert(result);
        } else if (readsPooled || mixesAlongItsAxis(resolver.resolve(id))) {
            found.push_back(problemAt(model, id,
                                      "It mixes examples, and sees one slice of the batch at a time. So its values "
                                      "differ from those for the whole batch.",
                                      Severity::Warning));
        }
    }
    return found;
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
