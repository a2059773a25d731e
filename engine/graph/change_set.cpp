#include "engine/graph/change_set.h"

#include "engine/graph/queries.h"

#include <algorithm>
#include <ranges>

namespace tensorloom {
namespace {

// Calls back with each snapshot, and each of its graphs that holds a change.
template <class Visit>
void forEachChangedGraph(const Model& before, const Model& after, const ChangeSet& changes, const Visit& visit) {
    for (const Model* model : {&before, &after}) {
        for (const OpId op : changes.ops)
            if (model->ops.find(op))
                visit(*model, (*model)[op].graph);
        for (const TensorId tensor : changes.tensors)
            if (model->tensors.find(tensor) && model->graphs.find((*model)[tensor].graph))
                visit(*model, (*model)[tensor].graph);
        for (const GraphId graph : changes.graphs)
            if (model->graphs.find(graph))
                visit(*model, graph);
    }
}

bool areSameOpsets(std::span<const Opset> a, std::span<const Opset> b) {
    return std::ranges::equal(
        a, b, [](const Opset& x, const Opset& y) { return x.domain == y.domain && x.version == y.version; });
}

bool isSameHeader(const Function& a, const Function& b) {
    return std::tie(a.name, a.domain, a.overload, a.graph) == std::tie(b.name, b.domain, b.overload, b.graph) &&
           areSameOpsets(a.opsets, b.opsets) && attributesKey(a.defaults) == attributesKey(b.defaults);
}

// By op index. A body's outputs read from outside without being listed as readers, so every owner counts.
std::vector<bool> opsThatMayRunEarly(const Model& model, const ChangeSet& changes) {
    std::vector<bool> isSuspect(model.ops.capacity());
    model.graphs.forEach([&](GraphId, const Graph& graph) {
        if (graph.owner)
            isSuspect[graph.owner.index] = true;
    });
    for (const OpId op : changes.ops) {
        if (!model.ops.find(op))
            continue;
        isSuspect[op.index] = true;
        for (const TensorId result : model[op].results)
            for (const Port reader : result ? std::span(model[result].readers) : std::span<const Port>())
                isSuspect[reader.op.index] = true;
    }
    return isSuspect;
}

} // namespace

ChangeSet changesBetween(const Model& before, const Model& after) {
    return {after.ops.differencesFrom(before.ops), after.tensors.differencesFrom(before.tensors),
            after.graphs.differencesFrom(before.graphs)};
}

bool changesDefinitions(const Model& before, const Model& after, const ChangeSet& changes) {
    bool hasChanged = before.mainGraph != after.mainGraph || !areSameOpsets(before.opsets, after.opsets) ||
                      !std::ranges::equal(before.functions, after.functions, isSameHeader);
    forEachChangedGraph(before, after, changes, [&](const Model& model, GraphId graph) {
        hasChanged = hasChanged || enclosingFunction(model, graph);
    });
    return hasChanged;
}

std::vector<OpId> changedMainOps(const Model& before, const Model& after, const ChangeSet& changes) {
    std::vector<OpId> ops;
    for (const Model* model : {&before, &after})
        std::ranges::copy_if(changes.ops, std::back_inserter(ops),
                             [&](OpId op) { return model->ops.find(op) && (*model)[op].graph == model->mainGraph; });
    forEachChangedGraph(before, after, changes, [&](const Model& model, GraphId graph) {
        if (const OpId owner = enclosingOpIn(model, model[graph].owner, model.mainGraph))
            ops.push_back(owner);
    });
    std::ranges::sort(ops);
    ops.erase(std::ranges::unique(ops).begin(), ops.end());
    return ops;
}

Worklist::Worklist(const Model& model) : m_model(&model), m_places(model.ops.capacity(), -1) {
    for (int place = 0; const OpId op : model.main().ops)
        m_places[op.index] = place++;
}

void Worklist::add(OpId op) {
    if (const OpId outer = m_model->ops.find(op) ? enclosingOpIn(*m_model, op, m_model->mainGraph) : OpId{})
        m_pending.insert(placeOf(outer));
}

void Worklist::addReadersOf(TensorId tensor) {
    for (const Port reader : (*m_model)[tensor].readers)
        add(reader.op);
}

OpId Worklist::take() {
    return m_pending.empty() ? OpId{} : m_model->main().ops[m_pending.extract(m_pending.begin()).value()];
}

std::optional<std::vector<OpId>> withProducersFirst(const Model& model, std::span<const OpId> ops,
                                                    const ChangeSet* since) {
    enum class State : uint8_t { Elsewhere, Waiting, Open, Placed };
    std::vector<State> states(model.ops.capacity(), State::Elsewhere);
    for (const OpId op : ops)
        states[op.index] = State::Waiting;
    const std::vector<bool> isSuspect = since ? opsThatMayRunEarly(model, *since) : std::vector<bool>();

    std::vector<OpId> order;
    order.reserve(ops.size());
    std::vector<OpId> pending;
    bool hasCycle = false;
    const auto needs = [&](TensorId tensor) {
        const OpId producer = tensor ? model[tensor].producer.op : OpId{};
        const State state = producer ? states[producer.index] : State::Elsewhere;
        hasCycle = hasCycle || state == State::Open;
        if (state == State::Waiting)
            pending.push_back(producer);
    };
    for (const OpId next : ops) {
        if (since && !isSuspect[next.index] && states[next.index] == State::Waiting) {
            states[next.index] = State::Placed;
            order.push_back(next);
            continue;
        }
        for (pending.push_back(next); !pending.empty();) {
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
            if (hasCycle)
                return std::nullopt;
        }
    }
    return order;
}

} // namespace tensorloom
