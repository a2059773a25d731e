#include "engine/layers/flow.h"

#include "engine/graph/calls.h"
#include "engine/graph/literals.h"
#include "engine/graph/queries.h"
#include "engine/ops/op_def.h"
#include "engine/outline/op_sequence.h"

namespace tensorloom::layers {
namespace {

constexpr int kMostGlue = 64; // in a row; it also ends a ring of them

// It scales down the channels that stand out, and leaves most alone, which tells it from a norm's own scale.
bool smoothsForRounding(const Model& model, const Op& op) {
    if (!op.is("Mul") || !op.result(0) || model[op.result(0)].readers.size() != 1 ||
        !model[model[op.result(0)].readers[0].op].is(Trait::Quantises))
        return false;
    const Stored stored = literalValue(model, op.operand(1));
    if (!stored || stored->type() != ElementType::Float32 || stored->shape().size() != 1)
        return false;
    const Result<Array> factors = stored->load();
    const int64_t ones = factors ? std::ranges::count(factors->values<float>(), 1.0F) : 0;
    return ones < stored->size() && 2 * ones >= stored->size();
}

} // namespace

Flow::Flow(const Model& whole, GraphId id, const Shapes& known)
    : model(whole), shapes(known), graph(id), m_order(canonicalOrder(whole, id)), m_places(whole.ops.capacity(), -1),
      m_ops(m_order.size()), m_kinds(whole.tensors.capacity()) {
    for (int place = 0; const OpId op : m_order)
        m_places[op.index] = place++;
    for (const TensorId weights : inputsForWeights(model, graph))
        m_kinds[weights.index] = Kind::Fixed;
    for (const OpId op : m_order) {
        const std::vector<TensorId> reads = readsOf(model, op);
        classify(op, !dataOperands(op).empty() || isAlwaysWork(op)                              ? Kind::Data
                     : std::ranges::all_of(reads, [&](TensorId read) { return isFixed(read); }) ? Kind::Fixed
                                                                                                : Kind::Plumbing);
    }
    keepWhatServesNothing();
    for (const OpId op : m_order | std::views::reverse)
        m_ops[placeOf(op)].isDeadEnd =
            isMovement(op) && std::ranges::all_of(model[op].results, [&](TensorId result) {
                return std::ranges::all_of(dataReaders(result), [&](OpId reader) { return isDeadEnd(reader); });
            });
}

// Of what comes from outside, wide integers and truth values are taken for tokens, positions and masks.
Flow::Kind Flow::kindOf(TensorId tensor) const {
    if (m_kinds[tensor.index] != Kind::Unseen)
        return m_kinds[tensor.index];
    const ElementType element = shapes.type(tensor).element;
    return isLiteral(model, tensor)                                                        ? Kind::Fixed
           : element == ElementType::Bool || (isInteger(element) && bitsOf(element) >= 32) ? Kind::Plumbing
                                                                                           : Kind::Data;
}

bool Flow::isAlwaysWork(OpId id) const {
    const Op& op = model[id];
    const OpFamily family = familyOf(op);
    if (op.is(Trait::Product) && op.operands.size() == 2 && op.attributes.empty()) // it may make angles from positions
        return matrixOf(id) && (!isFixed(op.operand(0)) || rankOf(op.operand(0)) == 3);
    return family == OpFamily::Layer || family == OpFamily::Normalisation || op.is(Trait::SharesOut) ||
           op.is(Trait::Random) || !bodiesOf(op).empty() || (isLookup(id) && !isFixed(op.operand(1))) ||
           (family == OpFamily::Other && (!calledFunction(model, op) || matrixOf(id)));
}

void Flow::classify(OpId op, Kind kind) {
    m_ops[placeOf(op)].isData = kind == Kind::Data;
    for (const auto [index, result] : std::views::enumerate(model[op].results))
        if (result) // a scale that is measured on the data configures, like a size
            m_kinds[result.index] =
                kind == Kind::Data && index > 0 && model[op].is(Trait::Quantises) ? Kind::Plumbing : kind;
}

// Arithmetic that no layer needs is the point of the graph.
void Flow::keepWhatServesNothing() {
    std::vector<bool> serves(m_order.size());
    std::vector<OpId> idle;
    for (const OpId op : m_order | std::views::reverse) {
        if (!isData(op) && !serves[placeOf(op)]) {
            idle.push_back(op);
            continue;
        }
        for (const TensorId read : readsOf(model, op))
            if (const OpId producer = producerOf(read))
                serves[placeOf(producer)] = true;
    }
    for (const OpId op : idle)
        classify(op, Kind::Data);
}

void Flow::setAside(OpId op) {
    classify(op, Kind::Plumbing);
}

bool Flow::isGlue(OpId id) const {
    const Op& op = model[id];
    const OpTraits& traits = traitsOf(op);
    return ((traits.has(Trait::Rearranges) && !traits.has(Trait::Spreads) && op.integer("blocksize") == 0) ||
            traits.has(Trait::Converts) || traits.has(Trait::Quantises) ||
            traits.maskOf(OperandRole::TrainingSwitch) != 0 || smoothsForRounding(model, op)) &&
           isData(op.operand(0)) && op.result(0);
}

bool Flow::isMovement(OpId op) const {
    const OpFamily family = familyOf(model[op]);
    return isData(op) && (isGlue(op) || ((family == OpFamily::Shape || family == OpFamily::Indexing) && !isLookup(op)));
}

std::vector<TensorId> Flow::dataOperands(OpId id) const {
    const Op& op = model[id];
    const uint32_t measured = traitsOf(op).maskOf(OperandRole::Measured);
    std::vector<TensorId> operands;
    for (const auto [index, operand] : std::views::enumerate(op.operands))
        if (isData(operand) && (index > 31 || (measured >> index & 1) == 0))
            operands.push_back(operand);
    if (!op.attributes.empty())
        std::ranges::copy_if(capturedBy(model, id), std::back_inserter(operands),
                             [&](TensorId read) { return isData(read); });
    if (operands.size() == 2 && operands[0] == operands[1])
        operands.pop_back();
    return operands;
}

std::vector<OpId> Flow::dataReaders(TensorId tensor) const {
    std::vector<OpId> readers;
    for (const Port reader : isData(tensor) ? std::span(model[tensor].readers) : std::span<const Port>())
        if (const OpId op = enclosingOpIn(model, reader.op, graph);
            isData(op) && !model[reader.op].reads(OperandRole::Measured, reader.index))
            readers.push_back(op);
    std::ranges::sort(readers);
    readers.erase(std::ranges::unique(readers).begin(), readers.end());
    return readers;
}

OpId Flow::producerOf(TensorId tensor) const {
    const OpId op = tensor ? model[tensor].producer.op : OpId{};
    return placeOf(op) >= 0 ? op : OpId{};
}

TensorId Flow::source(TensorId tensor) const {
    for (int step = 0; step < kMostGlue && isData(tensor) && producerOf(tensor) && isGlue(producerOf(tensor)); ++step)
        tensor = model[producerOf(tensor)].operand(0);
    return tensor;
}

OpId Flow::next(TensorId tensor) const {
    OpId found;
    std::vector pending{tensor};
    for (int step = 0; !pending.empty(); ++step) {
        const TensorId each = pending.back();
        pending.pop_back();
        if (!each || step == kMostGlue || isOutput(model, each))
            return {};
        for (const OpId reader : dataReaders(each)) {
            if (isGlue(reader))
                pending.push_back(model[reader].result(0));
            else if (std::exchange(found, found ? found : reader) && found != reader)
                return {};
        }
    }
    return found;
}

std::optional<Found> Flow::match(const Pattern& pattern, OpId op, const Found::Test& accepts) const {
    const Lens lens{model, [this](OpId each) { return isData(each); },
                    [this](TensorId tensor) { return numberIn(tensor); },
                    [this](TensorId tensor) { return source(tensor); }};
    return tensorloom::match(lens, pattern, op, accepts);
}

std::optional<int64_t> Flow::sizeOf(TensorId tensor, int axis) const {
    const int rank = rankOf(tensor);
    return axis >= -rank && axis < rank ? (*shapes.type(tensor).dims)[(axis + rank) % rank].number() : std::nullopt;
}

int Flow::rankOf(TensorId tensor) const {
    const std::optional<Dims>& dims = shapes.type(tensor).dims;
    return dims ? static_cast<int>(dims->size()) : -1;
}

std::optional<double> Flow::numberIn(TensorId tensor) const {
    const Stored& known = shapes[tensor].constant;
    return tensor && known && known->size() == 1 && !isData(tensor) ? onlyNumberIn(*known) : std::nullopt;
}

TensorId Flow::weightsBehind(TensorId tensor) const {
    for (int step = 0;
         step < kMostGlue && tensor && model[tensor].producer.op && model[model[tensor].producer.op].operand(0); ++step)
        tensor = model[model[tensor].producer.op].operand(0);
    return tensor;
}

TensorId Flow::matrixOf(OpId op) const {
    for (const TensorId operand : model[op].operands | std::views::drop(1))
        if (isFixed(operand) && rankOf(operand) >= 2)
            return operand;
    return {};
}

// Among the scales and zero points of a quantised op, it is the one of 32 bits.
TensorId Flow::biasOf(OpId id) const {
    constexpr int kBiasOfPackedProduct = 5;
    const Op& op = model[id];
    if (op.integer("bits") != 0)
        return op.operand(kBiasOfPackedProduct);
    const TensorId matrix = matrixOf(id);
    if (!matrix || isFloat(shapes.type(matrix).element))
        return op.operands.size() == 3 ? op.operand(2) : TensorId{};
    const auto bias = std::ranges::find_if(op.operands, [&](TensorId operand) {
        return operand != matrix && isFixed(operand) && shapes.type(operand).element == ElementType::Int32;
    });
    return bias == op.operands.end() ? TensorId{} : *bias;
}

bool Flow::isLookup(OpId id) const {
    const Op& op = model[id];
    return op.is(Trait::Selects) && op.reads(OperandRole::Indices) && isFixed(op.operand(0)) &&
           rankOf(op.operand(0)) == 2 &&
           (isFloat(shapes.type(op.operand(0)).element) || bitsOf(shapes.type(op.operand(0)).element) <= 8) &&
           shapes.type(op.operand(0)).element != ElementType::Bool && op.integer("axis") == 0;
}

} // namespace tensorloom::layers
