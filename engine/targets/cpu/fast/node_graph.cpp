#include "engine/targets/cpu/fast/node_graph.h"

#include "engine/graph/queries.h"
#include "engine/onnx/weight_files.h"
#include "engine/rewrite/folding.h"

namespace tensorloom::cpu {
namespace {

// A folded result stays in memory, so it may only be so much larger than what it is made from.
constexpr FoldLimits kMemoryLimits{.spareBytes = 1 << 20, .growth = 8};

void requireRead(const Tensor& weights, const Result<Array>& loaded) {
    if (!loaded)
        fail("The weights '{}' cannot be read. {}", weights.name, loaded.error().text());
}

} // namespace

std::vector<TensorId> Node::reads() const {
    std::vector<TensorId> all = operands;
    all.append_range(std::array{bias, residual, scales, lateResidual, quantised ? quantised->inputZero : TensorId{}});
    if (kind == Kind::Op)
        all.append_range(capturedBy(*op.model, op.id));
    std::erase(all, TensorId{});
    return all;
}

NodeGraph::NodeGraph(const Program& program, Slots& slots, const RunControl& control)
    : m_program(program), m_slots(slots), m_tensors(program.model->tensors.capacity()) {
    const Model& model = *program.model;
    for (const TensorId tensor : program.given)
        m_tensors[tensor.index].isGiven = true;
    for (const TensorId tensor : program.wanted)
        m_tensors[tensor.index].isWanted = true;
    for (const TensorId tensor : tensorsOf(model, model.mainGraph)) {
        const Stored& data = model[tensor].data;
        m_tensors[tensor.index].isConstant = data && !isGiven(tensor);
        if (isConstant(tensor))
            describe(tensor, {data->type(), toDims(data->shape())});
        else if (isGiven(tensor) || model[tensor].producer.op)
            describe(tensor, program.shapes.type(tensor));
    }
    OpResolver resolver(model, model.mainGraph);
    m_nodes.reserve(program.plan.order.size());
    for (const OpId id : program.plan.order) {
        if (control.stop.stop_requested())
            fail("The run was cancelled.");
        Node node{
            .op = resolver.resolve(id), .operands = model[id].operands, .results = model[id].results, .origins = {id}};
        if (isWorthFolding(node) && !dequantisesWeights(node) && fold(node))
            continue;
        m_nodes.push_back(std::move(node));
        link(static_cast<int>(m_nodes.size()) - 1);
    }
}

void NodeGraph::describe(TensorId tensor, const ValueType& type) {
    TensorState& state = m_tensors[tensor.index];
    const std::optional<Shape> shape = type.shape();
    state.element = type.element;
    state.shape = shape.value_or(Shape{});
    state.isFixed = shape && type.isTensor() && type.isKnown() && type.element != ElementType::String &&
                    bytesOf(type.element) <= 8 && attempt([&] { return elementCount(*shape); }).value_or(0) > 0;
}

bool NodeGraph::isWorthFolding(const Node& node) const {
    const Model& model = *m_program.model;
    const auto isUsable = [&](TensorId operand) { return !operand || isConstant(operand) || isFixed(operand); };
    if (!node.op.def ||
        !canFold(
            model, m_program.shapes, node.op.id, [&](TensorId tensor) { return isConstant(tensor); }, kMemoryLimits) ||
        !std::ranges::all_of(node.operands, isUsable) ||
        std::ranges::any_of(node.results, [&](TensorId result) { return result && isGiven(result); }))
        return false;
    // A product packs its weights from any strides.
    return !node.is("Transpose") || !node.result() || !isFloat(node.result()) ||
           !std::ranges::all_of(model[node.result()].readers, [&](Port reader) {
               return reader.index == 1 && tensorloom::match({model}, "MatMul|Gemm"_pattern, reader.op);
           });
}

bool NodeGraph::dequantisesWeights(const Node& node) const {
    const Model& model = *m_program.model;
    return node.is(Trait::Quantises) && node.op.op->reads(OperandRole::QuantisedWeights, 0) && node.result() &&
           !isWanted(node.result()) && std::ranges::all_of(model[node.result()].readers, [&](Port reader) {
               return reader.index == 1 && tensorloom::match({model}, "MatMul|Gemm|Conv"_pattern, reader.op);
           });
}

void NodeGraph::foldDequantisedWeights() {
    for (auto&& [place, node] : std::views::enumerate(m_nodes))
        if (dequantisesWeights(node) && isWorthFolding(node) && fold(node)) {
            unlink(static_cast<int>(place));
            m_tensors[node.result().index].producer = -1;
            node = {.kind = Node::Kind::Removed};
        }
}

bool NodeGraph::makesHalves(const Node& node) const {
    return std::ranges::any_of(node.origins, [&](OpId op) { return isHalf((*m_program.model)[op].result(0)); });
}

void NodeGraph::putOnGrid(TensorId tensor, const Grid& grid) {
    m_tensors[tensor.index].element = ElementType::Float32;
    m_tensors[tensor.index].grid = grid;
}

// An op that fails here stays, and the run reports it.
bool NodeGraph::fold(const Node& node) {
    const Model& model = *m_program.model;
    const TensorId last = node.operands.empty() ? TensorId{} : node.operands.back();
    const TensorId measured = isConstant(last) ? TensorId{} : last;
    if (measured)
        m_slots.values[measured.index] = node.is(Trait::Converts)
                                             ? Array::zeros(storedElement(measured), {})
                                             : Array(storedElement(measured), shape(measured), nullptr, nullptr);
    std::vector<TensorId> kept = node.operands;
    kept.append_range(node.results);
    const Result<void> done = attempt(
        [&] { GraphRunner(model, m_slots, OpResolver(model, model.mainGraph), node.origins, kept).run({}, 0); });
    if (measured)
        m_slots.values[measured.index] = {};
    for (const TensorId result : node.results) {
        if (!result || !done)
            continue;
        m_tensors[result.index].isConstant = true;
        m_slots.isConstant[result.index] = true;
        describe(result, ValueType::of(m_slots.values[result.index]));
    }
    return done.has_value();
}

bool NodeGraph::isFixed(const Node& node) const {
    return std::ranges::all_of(node.operands, [&](TensorId t) { return !t || isFixed(t); }) &&
           std::ranges::all_of(node.results, [&](TensorId t) { return !t || (isFixed(t) && !isGiven(t)); }) &&
           node.result();
}

bool NodeGraph::isAllFloat(const Node& node) const {
    const auto holdsFloats = [&](TensorId tensor) { return !tensor || isFloat(tensor); };
    return isFixed(node) && std::ranges::all_of(node.operands, holdsFloats) &&
           std::ranges::all_of(node.results, holdsFloats);
}

const Array& NodeGraph::constant(TensorId tensor) const {
    const Tensor& record = (*m_program.model)[tensor];
    if (!record.data)
        return m_slots.values[tensor.index].array();
    const Result<Array>& loaded = record.data->load();
    requireRead(record, loaded);
    return *loaded;
}

Array NodeGraph::constantForPacking(TensorId tensor) const {
    const Tensor& record = (*m_program.model)[tensor];
    const Result<Array> loaded = record.data ? loadBriefly(*record.data) : constant(tensor);
    requireRead(record, loaded);
    return *loaded;
}

std::optional<float> NodeGraph::scalar(TensorId tensor) const {
    if (!isConstant(tensor) || !isFloat(tensor) || elementCount(shape(tensor)) != 1)
        return {};
    return constant(tensor).toVector<float>().front();
}

std::optional<Shape> NodeGraph::integers(const Node& node, int operand, std::string_view attribute) const {
    if (!node.operand(operand))
        return OpView(node.op).integers(attribute);
    if (!isConstant(node.operand(operand)))
        return {};
    return constant(node.operand(operand)).toVector<int64_t>();
}

const Node* NodeGraph::producer(TensorId tensor) const {
    const int place = tensor ? m_tensors[tensor.index].producer : -1;
    return place >= 0 && isFixed(m_nodes[place]) ? &m_nodes[place] : nullptr;
}

std::optional<Found> NodeGraph::match(TensorId result, const Pattern& pattern, const Found::Test& accepts) const {
    const auto isUnfused = [this](OpId op) {
        const Node* node = producer((*m_program.model)[op].result(0));
        return node && node->op.def && node->origins.size() == 1;
    };
    return tensorloom::match({*m_program.model, isUnfused, [this](TensorId tensor) { return scalar(tensor); }}, pattern,
                             result, accepts);
}

Node* NodeGraph::soleReader(TensorId tensor) {
    if (isWanted(tensor) || readers(tensor).size() != 1)
        return nullptr;
    Node& reader = m_nodes[readers(tensor).front()];
    return isFixed(reader) ? &reader : nullptr;
}

void NodeGraph::link(int place) {
    for (const TensorId tensor : m_nodes[place].reads())
        m_tensors[tensor.index].readers.push_back(place);
    for (const TensorId tensor : m_nodes[place].results)
        if (tensor && !isGiven(tensor))
            m_tensors[tensor.index].producer = place;
}

std::vector<TensorId> NodeGraph::unlink(int place) {
    std::vector<TensorId> reads = m_nodes[place].reads();
    for (const TensorId tensor : reads)
        std::erase(m_tensors[tensor.index].readers, place);
    return reads;
}

void NodeGraph::replace(Node& node, Node fused) {
    const auto place = static_cast<int>(&node - m_nodes.data());
    std::vector<TensorId> released = unlink(place);
    fused.origins = std::move(node.origins);
    fused.results = std::move(node.results);
    node = std::move(fused);
    link(place);
    while (!released.empty()) {
        const int maker = m_tensors[released.back().index].producer;
        released.pop_back();
        const auto isNeeded = [&](TensorId tensor) { return tensor && (isWanted(tensor) || !readers(tensor).empty()); };
        if (maker < 0 || m_nodes[maker].kind == Node::Kind::Removed ||
            std::ranges::any_of(m_nodes[maker].results, isNeeded))
            continue;
        released.append_range(unlink(maker));
        node.origins.append_range(m_nodes[maker].origins);
        m_nodes[maker] = {.kind = Node::Kind::Removed};
    }
}

} // namespace tensorloom::cpu
