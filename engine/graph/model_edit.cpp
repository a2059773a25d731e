#include "engine/graph/model_edit.h"

#include "engine/graph/annotations.h"
#include "engine/graph/dependencies.h"
#include "engine/graph/queries.h"

#include <ranges>

namespace tensorloom {
namespace {

template <class Key, class Item, class Work>
void forEachItem(const IdTable<Key, Item>& table, Work&& work) {
    for (uint32_t index = 0; index < table.capacity(); ++index)
        if (const Item* item = table.find({index}))
            work(Key{index}, *item);
}

// Most edits ask for a name or two, and need to know only the names that those could clash with.
template <class Pool, class Table>
void gatherNames(Pool& pool, const Table& table, std::string_view wanted) {
    constexpr size_t kFewNames = 8;
    if (pool.isFilled)
        return;
    pool.isFilled = pool.taken.size() >= kFewNames;
    forEachItem(table, [&](auto, const auto& item) {
        if (pool.isFilled || item.name.starts_with(wanted))
            pool.taken.insert(item.name);
    });
}

// The graph's ops, with each moved up only as far as a reader needs it. One pass, which matters as every edit ends
// with it. Nothing where there is a cycle.
std::optional<std::vector<OpId>> withProducersFirst(const Model& model, GraphId graph) {
    enum class State : uint8_t { Elsewhere, Waiting, Open, Placed };
    std::vector<State> states(model.ops.capacity(), State::Elsewhere);
    for (const OpId op : model[graph].ops)
        states[op.index] = State::Waiting;
    std::vector<OpId> order;
    order.reserve(model[graph].ops.size());
    std::vector<OpId> pending(model[graph].ops.rbegin(), model[graph].ops.rend());
    bool hasCycle = false;
    const auto needs = [&](TensorId tensor) {
        const OpId producer = tensor ? model[tensor].producer.op : OpId{};
        const State state = producer ? states[producer.index] : State::Elsewhere;
        hasCycle = hasCycle || state == State::Open;
        if (state == State::Waiting)
            pending.push_back(producer);
    };
    while (!pending.empty() && !hasCycle) {
        const OpId op = pending.back();
        if (states[op.index] != State::Waiting) {
            if (std::exchange(states[op.index], State::Placed) == State::Open)
                order.push_back(op);
            pending.pop_back();
            continue;
        }
        states[op.index] = State::Open;
        if (!model[op].attributes.empty())
            std::ranges::for_each(capturedBy(model, op), needs);
        std::ranges::for_each(model[op].operands | std::views::reverse, needs);
    }
    return hasCycle ? std::nullopt : std::optional(std::move(order));
}

} // namespace

ModelEdit::ModelEdit(Snapshot base) : m_base(std::move(base)), m_model(*m_base) {}

Snapshot ModelEdit::finish() {
    tidy();
    // A body's new wire from outside can change the order of the graphs around it.
    for (GraphId graph : std::set(m_rewired))
        for (; m_model.graphs.find(graph) && m_model[graph].owner; m_rewired.insert(graph))
            graph = m_model[m_model[graph].owner].graph;
    for (const GraphId graph : m_rewired) {
        if (!m_model.graphs.find(graph))
            continue;
        std::optional<std::vector<OpId>> sorted = withProducersFirst(m_model, graph);
        if (!sorted || *sorted != m_model[graph].ops)
            change(graph).ops = sorted ? std::move(*sorted) : sortedOps(m_model, graph);
    }
    // Undo keeps every snapshot, so spare room in these lists would be kept as often.
    for (const GraphId graph : m_rewired)
        if (m_model.graphs.find(graph) && m_model[graph].ops.capacity() > m_model[graph].ops.size()) {
            change(graph).ops.shrink_to_fit();
            change(graph).weights.shrink_to_fit();
        }
    m_model.storedTypesMayBeStale |= !m_rewired.empty();
    m_rewired.clear();
    m_base = std::make_shared<const Model>(m_model);
    return m_base;
}

void ModelEdit::tidy() {
    for (const GraphId id : std::exchange(m_untidy, {})) {
        if (!m_model.graphs.find(id))
            continue;
        Graph& graph = change(id);
        std::unordered_set<TensorId> listed;
        std::erase_if(graph.weights, [&](TensorId tensor) {
            return !m_model.tensors.find(tensor) || !m_model[tensor].data || !listed.insert(tensor).second;
        });

        std::unordered_set<OpId> moved;
        for (const auto& [anchor, ops] : m_placedBefore)
            moved.insert(ops.begin(), ops.end());
        std::vector<OpId> pending;
        std::ranges::copy_if(graph.ops | std::views::reverse, std::back_inserter(pending),
                             [&](OpId op) { return !moved.contains(op); });
        graph.ops.clear();
        while (!pending.empty()) {
            if (auto earlier = m_placedBefore.extract(pending.back())) {
                pending.insert(pending.end(), earlier.mapped().rbegin(), earlier.mapped().rend());
                continue;
            }
            if (m_model.ops.find(pending.back()))
                graph.ops.push_back(pending.back());
            pending.pop_back();
        }
    }
    m_placedBefore.clear();

    const auto hasLostAnOp = [&](const OrderRule& rule) {
        return !m_model.ops.find(rule.earlier) || !m_model.ops.find(rule.later);
    };
    if (std::ranges::any_of(annotationsOf(m_model).orderRules, hasLostAnOp))
        annotate(m_model, [&](ModelAnnotations& model) { std::erase_if(model.orderRules, hasLostAnOp); });
}

std::string ModelEdit::NamePool::take(std::string_view wanted) {
    const std::string stem(wanted.empty() ? "unnamed" : wanted);
    std::string name = stem;
    while (!taken.insert(name).second)
        name = text("{}_{}", stem, ++nextNumber[stem]);
    return name;
}

std::string ModelEdit::uniqueTensorName(std::string_view wanted) {
    gatherNames(m_tensorNames, m_model.tensors, wanted);
    return m_tensorNames.take(wanted);
}

std::string ModelEdit::uniqueOpName(std::string_view wanted) {
    gatherNames(m_opNames, m_model.ops, wanted);
    return m_opNames.take(wanted);
}

GraphId ModelEdit::addGraph(std::string name) {
    return m_model.graphs.add({.name = std::move(name)});
}

void ModelEdit::removeGraph(GraphId graph) {
    const std::vector<TensorId> tensors = tensorsOf(m_model, graph);
    change(graph).inputs.clear();
    change(graph).outputs.clear();
    for (const OpId op : std::vector(m_model[graph].ops))
        if (m_model.ops.find(op))
            removeOp(op);
    for (const TensorId tensor : tensors)
        if (m_model.tensors.find(tensor))
            removeTensor(tensor);
    m_model.graphs.erase(graph);
}

TensorId ModelEdit::addTensor(GraphId graph, std::string name) {
    if (m_tensorNames.isFilled)
        m_tensorNames.taken.insert(name);
    return m_model.tensors.add({.name = std::move(name), .graph = graph});
}

TensorId ModelEdit::addWeights(GraphId graph, std::string name, Stored data) {
    const TensorId tensor = addTensor(graph, std::move(name));
    setData(tensor, std::move(data));
    return tensor;
}

void ModelEdit::setData(TensorId tensor, Stored data) {
    const GraphId graph = m_model[tensor].graph;
    if (!data)
        m_untidy.insert(graph);
    else if (!m_model[tensor].data)
        change(graph).weights.push_back(tensor);
    change(tensor).data = std::move(data);
    m_model.storedTypesMayBeStale = true;
}

void ModelEdit::renameTensor(TensorId tensor, std::string name) {
    if (m_tensorNames.isFilled)
        m_tensorNames.taken.insert(name);
    change(tensor).name = std::move(name);
}

void ModelEdit::removeTensor(TensorId tensor) {
    const Tensor removed = m_model[tensor];
    for (const Port reader : removed.readers) {
        change(reader.op).operands[reader.index] = {};
        m_rewired.insert(m_model[reader.op].graph);
    }
    if (removed.producer.op)
        change(removed.producer.op).results[removed.producer.index] = {};
    if (removed.data)
        m_untidy.insert(removed.graph);
    if (removed.isInput || isOutput(m_model, tensor)) {
        const auto namesIt = [&](const Declaration& declaration) { return declaration.tensor == tensor; };
        forEachItem(m_model.graphs, [&](GraphId id, const Graph& graph) {
            if (std::ranges::any_of(graph.inputs, namesIt) || std::ranges::any_of(graph.outputs, namesIt)) {
                std::erase_if(change(id).inputs, namesIt);
                std::erase_if(change(id).outputs, namesIt);
            }
        });
    }
    m_model.tensors.erase(tensor);
}

void ModelEdit::replaceTensor(TensorId from, TensorId to) {
    if (from == to)
        return;
    for (const Port reader : std::exchange(change(from).readers, {})) {
        change(reader.op).operands[reader.index] = to;
        change(to).readers.push_back(reader);
        m_rewired.insert(m_model[reader.op].graph);
    }
    forEachItem(m_model.graphs, [&](GraphId id, const Graph& graph) {
        if (!std::ranges::contains(graph.outputs, from, &Declaration::tensor))
            return;
        for (Declaration& output : change(id).outputs)
            if (output.tensor == from)
                output.tensor = to;
        m_rewired.insert(id);
    });
}

OpId ModelEdit::addOp(GraphId graph, Op op, OpId beside) {
    op.graph = graph;
    op.created = beside ? m_model[beside].created : m_model.ops.capacity();
    if (m_opNames.isFilled)
        m_opNames.taken.insert(op.name);
    const OpId id = m_model.ops.add(std::move(op));
    const Op& added = m_model[id];
    for (int index = 0; index < std::ssize(added.operands); ++index)
        if (added.operands[index])
            change(added.operands[index]).readers.push_back({id, index});
    for (int index = 0; index < std::ssize(added.results); ++index)
        if (added.results[index])
            change(added.results[index]).producer = {id, index};
    adoptBodies(id);
    change(graph).ops.push_back(id);
    if (beside) {
        m_placedBefore[beside].push_back(id);
        m_untidy.insert(graph);
    }
    m_rewired.insert(graph);
    return id;
}

void ModelEdit::removeOp(OpId op) {
    for (const GraphId body : bodiesOf(m_model[op]))
        removeGraph(body);
    setOperands(op, {});
    for (const TensorId result : std::exchange(change(op).results, {})) {
        if (!result)
            continue;
        change(result).producer = {};
        if (m_model[result].readers.empty() && !isOutput(m_model, result))
            m_model.tensors.erase(result);
    }
    m_untidy.insert(m_model[op].graph);
    m_model.ops.erase(op);
}

void ModelEdit::unlinkReader(TensorId tensor, Port reader) {
    // From the back, since clean-ups work upstream.
    std::vector<Port>& readers = change(tensor).readers;
    readers.erase(std::ranges::find_last(readers, reader).begin());
}

void ModelEdit::adoptBodies(OpId op) {
    for (const GraphId body : bodiesOf(m_model[op]))
        if (m_model[body].owner != op)
            change(body).owner = op;
}

void ModelEdit::setOperand(OpId op, int index, TensorId tensor) {
    std::vector<TensorId>& operands = change(op).operands;
    operands.resize(std::max<size_t>(operands.size(), index + 1));
    if (const TensorId former = std::exchange(operands[index], tensor))
        unlinkReader(former, {op, index});
    if (tensor)
        change(tensor).readers.push_back({op, index});
    m_rewired.insert(m_model[op].graph);
}

void ModelEdit::setOperands(OpId op, const std::vector<TensorId>& operands) {
    const std::vector<TensorId> wanted(operands.begin(), operands.end()); // `operands` may be the op's own list
    for (int index = 0; index < std::max(std::ssize(wanted), std::ssize(m_model[op].operands)); ++index)
        if (const TensorId tensor = index < std::ssize(wanted) ? wanted[index] : TensorId{};
            tensor != m_model[op].operand(index))
            setOperand(op, index, tensor);
    change(op).operands.resize(wanted.size());
    m_rewired.insert(m_model[op].graph);
}

void ModelEdit::setResult(OpId op, int index, TensorId tensor) {
    if (const Port other = tensor ? m_model[tensor].producer : Port{}; other.op)
        change(other.op).results[other.index] = {};
    std::vector<TensorId>& results = change(op).results;
    results.resize(std::max<size_t>(results.size(), index + 1));
    if (const TensorId former = std::exchange(results[index], tensor))
        change(former).producer = {};
    if (tensor)
        change(tensor).producer = {op, index};
    m_rewired.insert(m_model[op].graph);
}

void ModelEdit::setResults(OpId op, const std::vector<TensorId>& results) {
    const std::vector<TensorId> wanted(results.begin(), results.end()); // `results` may be the op's own list
    for (int index = 0; index < std::max(std::ssize(wanted), std::ssize(m_model[op].results)); ++index)
        setResult(op, index, index < std::ssize(wanted) ? wanted[index] : TensorId{});
    change(op).results.resize(wanted.size());
}

void ModelEdit::setOpType(OpId op, std::string type, std::string domain) {
    Op& changed = change(op);
    changed.type = std::move(type);
    changed.domain = std::move(domain);
    changed.overload.clear();
    m_model.storedTypesMayBeStale = true;
}

void ModelEdit::renameOp(OpId op, std::string name) {
    if (m_opNames.isFilled)
        m_opNames.taken.insert(name);
    change(op).name = std::move(name);
}

void ModelEdit::setAttribute(OpId op, std::string_view name, AttributeValue value) {
    Attribute attribute{.name = std::string(name), .value = std::move(value)};
    std::vector<Attribute>& attributes = change(op).attributes;
    const auto found = std::ranges::find(attributes, attribute.name, &Attribute::name);
    (found == attributes.end() ? attributes.emplace_back() : *found) = std::move(attribute);
    adoptBodies(op);
    m_rewired.insert(m_model[op].graph);
}

void ModelEdit::removeAttribute(OpId op, std::string_view name) {
    const Attribute* attribute = findAttribute(m_model[op].attributes, name);
    if (!attribute)
        return;
    if (const auto* body = std::get_if<GraphId>(&attribute->value); body && *body)
        removeGraph(*body);
    std::vector<Attribute>& attributes = change(op).attributes;
    attributes.erase(std::ranges::find(attributes, name, &Attribute::name));
    m_model.storedTypesMayBeStale = true;
}

void ModelEdit::setInputs(GraphId graph, std::vector<Declaration> inputs) {
    for (const Declaration& former : std::exchange(change(graph).inputs, {}))
        change(former.tensor).isInput = false;
    for (const Declaration& input : inputs)
        change(input.tensor).isInput = true;
    change(graph).inputs = std::move(inputs);
    m_model.storedTypesMayBeStale = true;
}

void ModelEdit::setOutputs(GraphId graph, std::vector<Declaration> outputs) {
    change(graph).outputs = std::move(outputs);
    m_rewired.insert(graph);
}

void ModelEdit::addInput(GraphId graph, TensorId tensor, ValueType type) {
    change(tensor).isInput = true;
    change(graph).inputs.push_back({tensor, std::move(type)});
    m_model.storedTypesMayBeStale = true;
}

void ModelEdit::addOutput(GraphId graph, TensorId tensor, ValueType type) {
    change(graph).outputs.push_back({tensor, std::move(type)});
    m_rewired.insert(graph);
}

void ModelEdit::setStoredTypes(GraphId graph, std::vector<Declaration> types) {
    change(graph).storedTypes = std::make_shared<const std::vector<Declaration>>(std::move(types));
}

void ModelEdit::setOpset(std::string_view domain, int64_t version) {
    const auto found = std::ranges::find_if(m_model.opsets, [&](const Opset& opset) {
        return opset.domain == domain || (domain.empty() && opset.domain == "ai.onnx");
    });
    if (found == m_model.opsets.end())
        m_model.opsets.push_back({std::string(domain), version});
    else
        found->version = version;
}

} // namespace tensorloom
