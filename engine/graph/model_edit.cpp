#include "engine/graph/model_edit.h"

#include "engine/graph/annotations.h"
#include "engine/graph/change_set.h"
#include "engine/graph/dependencies.h"
#include "engine/graph/queries.h"

#include <ranges>

namespace tensorloom {

ModelEdit::ModelEdit(Snapshot base)
    : m_base(std::move(base)), m_model(*m_base), m_tensorNames{.gathered = m_model.tensors.capacity()},
      m_opNames{.gathered = m_model.ops.capacity()} {}

Snapshot ModelEdit::finish() {
    tidy();
    sortRewiredGraphs();
    m_model.opNames.follow(m_base->ops, m_model.ops);
    m_model.tensorNames.follow(m_base->tensors, m_model.tensors);
    m_base = std::make_shared<const Model>(m_model);
    return m_base;
}

void ModelEdit::sortRewiredGraphs() {
    // A body's new wire from outside can change the order of the graphs around it.
    for (GraphId graph : std::set(m_rewired))
        for (; m_model.graphs.find(graph) && m_model[graph].owner; m_rewired.insert(graph))
            graph = m_model[m_model[graph].owner].graph;

    const ChangeSet changes = changesBetween(*m_base, m_model);
    for (const GraphId id : std::exchange(m_rewired, {})) {
        m_model.storedTypesMayBeStale = true;
        if (!m_model.graphs.find(id))
            continue;
        const Graph& graph = m_model[id];
        const bool isPatched = graph.isSorted && changes.ops.size() < graph.ops.size();
        std::optional<std::vector<OpId>> sorted =
            withProducersFirst(m_model, graph.ops, isPatched ? &changes : nullptr);
        // Undo keeps every snapshot, so spare room in these lists would be kept as often.
        if (sorted == graph.ops && graph.isSorted && graph.ops.capacity() == graph.ops.size())
            continue;
        change(id).isSorted = sorted.has_value();
        change(id).ops = sorted ? std::move(*sorted) : sortedOps(m_model, id);
        change(id).weights.shrink_to_fit();
    }
}

void ModelEdit::tidy() {
    for (const GraphId id : std::exchange(m_untidy, {})) {
        if (!m_model.graphs.find(id))
            continue;
        Graph& graph = change(id);
        std::vector<bool> isListed(m_model.tensors.capacity());
        std::erase_if(graph.weights, [&](TensorId tensor) {
            const Tensor* now = m_model.tensors.find(tensor);
            const bool stays = now && !isListed[tensor.index] && (now == m_base->tensors.find(tensor) || now->data);
            isListed[tensor.index] = true;
            return !stays;
        });

        std::vector<bool> isMoved(m_model.ops.capacity());
        std::vector<bool> isAnchor(m_model.ops.capacity());
        for (const auto& [anchor, ops] : m_placedBefore) {
            isAnchor[anchor.index] = true;
            for (const OpId op : ops)
                isMoved[op.index] = true;
        }
        std::vector<OpId> pending(graph.ops.rbegin(), graph.ops.rend());
        std::erase_if(pending, [&](OpId op) { return isMoved[op.index]; });
        graph.ops.clear();
        while (!pending.empty()) {
            const OpId op = pending.back();
            if (isAnchor[op.index]) {
                isAnchor[op.index] = false;
                pending.append_range(m_placedBefore.at(op) | std::views::reverse);
                continue;
            }
            if (m_model.ops.find(op))
                graph.ops.push_back(op);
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

template <class Table>
std::string ModelEdit::NamePool::take(std::string_view wanted, const Table& table, const NameIndex& index) {
    for (; gathered < table.capacity(); ++gathered)
        if (const auto* item = table.find({gathered}))
            taken.insert(item->name);
    const std::string stem(wanted.empty() ? "unnamed" : wanted);
    std::string name = stem;
    while (!index.find(table, name).empty() || !taken.insert(name).second)
        name = text("{}_{}", stem, ++nextNumber[stem]);
    return name;
}

std::string ModelEdit::uniqueTensorName(std::string_view wanted) {
    return m_tensorNames.take(wanted, m_model.tensors, m_model.tensorNames);
}

std::string ModelEdit::uniqueOpName(std::string_view wanted) {
    return m_opNames.take(wanted, m_model.ops, m_model.opNames);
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
        m_model.graphs.forEach([&](GraphId id, const Graph& graph) {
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
    m_model.graphs.forEach([&](GraphId id, const Graph& graph) {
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
