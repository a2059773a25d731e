#include "engine/graph/traversal.h"

#include "engine/base/limits.h"
#include "engine/graph/queries.h"

#include <algorithm>
#include <deque>
#include <map>
#include <unordered_set>

namespace tensorloom {
namespace {

// A tensor, and the chain of calls by which it was reached.
struct Place {
    TensorId tensor;
    int context = 0;

    uint64_t key() const { return static_cast<uint64_t>(context) << 32 | tensor.index; }
};

class Stepper {
public:
    Stepper(const Model& model, const Traversal& how)
        : m_model(model), m_how(how), m_entersCalls(how.calls != Traversal::Calls::StepOver) {}

    const std::vector<Place>& neighboursOf(Place place) {
        m_from = place;
        m_found.clear();
        if (m_how.direction != Traversal::Direction::Backwards)
            stepForwards();
        if (m_how.direction != Traversal::Direction::Forwards)
            stepBackwards();
        return m_found;
    }

private:
    struct Context {
        OpId call;
        int outer = 0;
        int depth = 0;
    };

    void step(OpId op, TensorId to, int context) {
        if (to && (!m_how.filter || m_how.filter(op, m_from.tensor, to)))
            m_found.push_back({to, context});
    }
    void stepToAll(OpId op, const std::vector<TensorId>& tensors) {
        for (const TensorId tensor : tensors)
            step(op, tensor, m_from.context);
    }

    // Steps to an input or output of the function that `call` calls. False where it is no call to enter.
    bool enter(OpId call, std::vector<Declaration> Graph::* side, size_t index) {
        const Function* function = m_entersCalls ? calledFunction(m_model, m_model[call]) : nullptr;
        if (!function || m_contexts[m_from.context].depth >= limits::kNesting)
            return false;
        int context = 0;
        if (m_how.calls == Traversal::Calls::ReturnToCaller) {
            const auto [known, isNew] =
                m_contextOf.try_emplace({m_from.context, call}, static_cast<int>(m_contexts.size()));
            if (isNew)
                m_contexts.push_back({call, m_from.context, m_contexts[m_from.context].depth + 1});
            context = known->second;
        }
        if (const std::vector<Declaration>& ends = m_model[function->graph].*side; index < ends.size())
            step(call, ends[index].tensor, context);
        return true;
    }

    // Steps from an input or output of a function or body to the operands or results of what runs it.
    void leave(std::vector<Declaration> Graph::* side, std::vector<TensorId> Op::* ports) {
        const GraphId id = m_model[m_from.tensor].graph;
        if (!m_entersCalls || id == m_model.mainGraph)
            return;
        const Graph& graph = m_model[id];
        for (size_t index = 0; index < (graph.*side).size(); ++index) {
            if ((graph.*side)[index].tensor != m_from.tensor)
                continue;
            if (graph.owner) {
                stepToAll(graph.owner, m_model[graph.owner].*ports);
                continue;
            }
            const Context context = m_contexts[m_from.context];
            if (!context.call && !m_callSites.contains(id))
                m_callSites[id] = callSitesOf(m_model, id);
            for (const OpId call : context.call ? std::span(&context.call, 1) : std::span<const OpId>(m_callSites[id]))
                if (index < (m_model[call].*ports).size())
                    step(call, (m_model[call].*ports)[index], context.outer);
        }
    }

    void enterBodies(OpId op, std::vector<Declaration> Graph::* side) {
        if (m_entersCalls)
            for (const GraphId body : bodiesOf(m_model[op]))
                for (const Declaration& end : m_model[body].*side)
                    step(op, end.tensor, m_from.context);
    }

    void stepForwards() {
        const Tensor& tensor = m_model[m_from.tensor];
        for (const Port reader : tensor.readers) {
            const OpId op = m_entersCalls ? reader.op : enclosingOpIn(m_model, reader.op, tensor.graph);
            if (op && !enter(op, &Graph::inputs, reader.index)) {
                stepToAll(op, m_model[op].results);
                enterBodies(op, &Graph::inputs);
            }
        }
        leave(&Graph::outputs, &Op::results);
    }

    void stepBackwards() {
        const Port producer = m_model[m_from.tensor].producer;
        if (!producer.op) {
            leave(&Graph::inputs, &Op::operands);
        } else if (!enter(producer.op, &Graph::outputs, producer.index)) {
            stepToAll(producer.op, m_entersCalls ? m_model[producer.op].operands : readsOf(m_model, producer.op));
            enterBodies(producer.op, &Graph::outputs);
        }
    }

    const Model& m_model;
    const Traversal& m_how;
    bool m_entersCalls;
    Place m_from;
    std::vector<Place> m_found;
    std::vector<Context> m_contexts{{}};
    std::map<std::pair<int, OpId>, int> m_contextOf;
    std::map<GraphId, std::vector<OpId>> m_callSites;
};

} // namespace

void traverse(const Model& model, std::span<const TensorId> starts, const Traversal& how,
              const std::function<bool(TensorId)>& visit) {
    struct Task {
        Place place;
        bool isExpanded = false;
    };
    std::deque<Task> tasks;
    for (const TensorId start : starts)
        if (start)
            tasks.push_back({{start}});

    Stepper stepper(model, how);
    std::unordered_set<uint64_t> expanded;
    std::vector<bool> isVisited(model.tensors.capacity());
    while (!tasks.empty() && !how.stop.stop_requested()) {
        const auto [place, isExpanded] = tasks.front();
        tasks.pop_front();
        if (!isExpanded && !expanded.insert(place.key()).second)
            continue;
        const bool visitsAfter = how.order == Traversal::Order::DepthFirstAfter;
        if (isExpanded == visitsAfter && !isVisited[place.tensor.index]) {
            isVisited[place.tensor.index] = true;
            if (!visit(place.tensor))
                return;
        }
        if (isExpanded)
            continue;
        if (visitsAfter)
            tasks.push_front({place, true});
        const std::vector<Place>& next = stepper.neighboursOf(place);
        for (size_t index = 0; index < next.size(); ++index) {
            if (how.order == Traversal::Order::BreadthFirst)
                tasks.push_back({next[index]});
            else
                tasks.push_front({next[next.size() - 1 - index]});
        }
    }
}

std::vector<TensorId> reachableFrom(const Model& model, std::span<const TensorId> starts, const Traversal& how) {
    std::vector<TensorId> reached;
    traverse(model, starts, how, [&](TensorId tensor) {
        reached.push_back(tensor);
        return true;
    });
    return reached;
}

std::vector<OpId> opsUpstreamOf(const Model& model, std::span<const TensorId> tensors) {
    const Traversal how{.direction = Traversal::Direction::Backwards, .filter = [&](OpId, TensorId from, TensorId to) {
                            return model[from].graph == model[to].graph;
                        }};
    std::vector<OpId> ops;
    std::unordered_set<OpId> listed;
    for (const TensorId tensor : reachableFrom(model, tensors, how))
        if (const OpId op = model[tensor].producer.op; op && listed.insert(op).second)
            ops.push_back(op);
    return ops;
}

std::vector<OpId> opsDownstreamOf(const Model& model, std::span<const TensorId> tensors) {
    std::vector<OpId> ops;
    std::unordered_set<OpId> listed;
    for (const TensorId tensor : reachableFrom(model, tensors))
        for (const Port reader : model[tensor].readers)
            if (const OpId op = enclosingOpIn(model, reader.op, model[tensor].graph); op && listed.insert(op).second)
                ops.push_back(op);
    return ops;
}

std::vector<TensorId> rootsOf(const Model& model, TensorId tensor) {
    std::vector<TensorId> roots = reachableFrom(
        model, {&tensor, 1}, {.direction = Traversal::Direction::Backwards, .calls = Traversal::Calls::ReturnToCaller});
    std::erase_if(roots, [&](TensorId id) {
        const OpId producer = model[id].producer.op;
        if (!producer)
            return model[id].isInput && model[id].graph != model.mainGraph;
        return !readsOf(model, producer).empty() || calledFunction(model, model[producer]);
    });
    return roots;
}

bool dependsOn(const Model& model, OpId later, OpId earlier) {
    bool isFound = false;
    traverse(model, readsOf(model, later), {.direction = Traversal::Direction::Backwards}, [&](TensorId tensor) {
        isFound = model[tensor].producer.op == earlier;
        return !isFound;
    });
    return isFound;
}

std::optional<std::vector<OpId>> viewChain(const Model& model, TensorId from, TensorId to) {
    const Traversal how{.direction = Traversal::Direction::Backwards,
                        .filter = [&](OpId op, TensorId, TensorId operand) {
                            return model[op].is(Trait::View) && operand == model[op].operand(0);
                        }};
    std::vector<OpId> chain;
    for (const TensorId tensor : reachableFrom(model, {&to, 1}, how)) {
        if (tensor == from)
            return std::vector(chain.rbegin(), chain.rend());
        chain.push_back(model[tensor].producer.op);
    }
    return std::nullopt;
}

} // namespace tensorloom
