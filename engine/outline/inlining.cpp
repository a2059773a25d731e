#include "engine/outline/inlining.h"

#include "engine/graph/ipu_settings.h"
#include "engine/graph/op_copier.h"
#include "engine/graph/queries.h"
#include "engine/graph/structure_check.h"
#include "engine/outline/call_ordering.h"
#include "engine/outline/function_builder.h"
#include "engine/rewrite/change_opset.h"

namespace tensorloom {
namespace {

// A former name is free unless something has taken it since. The edit's own pool cannot tell, because the function
// may use the very same name.
class FormerNames {
public:
    FormerNames(const Model& model, GraphId outermost) {
        for (const GraphId within : withBodies(model, outermost)) {
            for (const TensorId tensor : tensorsOf(model, within))
                m_tensors.insert(model[tensor].name);
            for (const OpId op : model[within].ops)
                m_ops.insert(model[op].name);
        }
    }

    std::string tensorName(ModelEdit& edit, const std::string& wanted) {
        return m_tensors.insert(wanted).second ? wanted : *m_tensors.insert(edit.uniqueTensorName(wanted)).first;
    }
    std::string opName(ModelEdit& edit, const std::string& wanted) {
        return wanted.empty() || m_ops.insert(wanted).second ? wanted : *m_ops.insert(edit.uniqueOpName(wanted)).first;
    }

private:
    std::unordered_set<std::string> m_tensors;
    std::unordered_set<std::string> m_ops;
};

class CallInliner {
public:
    CallInliner(ModelEdit& edit, const Model& before, OpId call, FormerNames& names)
        : m_edit(edit), m_before(before), m_id(call), m_call(before[call]), m_notes(annotationsOf(m_call)),
          m_function(*calledFunction(before, m_call)), m_names(names) {}

    std::vector<OpId> run(Unfolded* trail) {
        const Graph& graph = m_before[m_function.graph];
        if (m_call.operands.size() > graph.inputs.size() || m_call.results.size() > graph.outputs.size())
            throw Error(problemAt(m_before, m_id, "It has more operands or results than its function."));
        for (const Opset& opset : m_function.opsets)
            importDomain(m_edit, m_call.graph, opset);

        TensorMap tensors;
        std::vector<std::pair<TensorId, TensorId>> detached; // operands that the function stops the gradient at
        for (size_t index = 0; index < graph.inputs.size(); ++index) {
            const TensorId inner = graph.inputs[index].tensor;
            tensors[inner] = m_call.operand(index);
            if (m_call.operand(index) && stopsGradient(inner))
                detached.emplace_back(m_call.operand(index), tensors[inner] = addStandIn(inner));
        }
        std::vector<std::pair<TensorId, TensorId>> handedOn; // outputs that are inputs, or that are returned twice
        for (size_t index = 0; index < m_call.results.size(); ++index) {
            const TensorId inner = graph.outputs[index].tensor;
            if (m_call.results[index] &&
                (m_before[inner].data || !tensors.emplace(inner, m_call.results[index]).second))
                handedOn.emplace_back(inner, m_call.results[index]);
        }
        for (const TensorId inner : tensorsOf(m_before, m_function.graph))
            if (!tensors.contains(inner) && !m_before[inner].data)
                tensors[inner] = addStandIn(inner);
        for (const auto& [inner, outer] : tensors)
            if (outer && stopsGradient(inner))
                annotate(m_edit.change(outer), [](TensorAnnotations& notes) { notes.stopsGradient = true; });

        m_edit.setResults(m_id, {});
        std::vector<OpId> ops;
        const auto addIdentity = [&](TensorId from, TensorId to) {
            ops.push_back(m_edit.addOp(m_call.graph, {.type = "Identity", .operands = {from}, .results = {to}}, m_id));
        };
        for (const auto& [operand, standIn] : detached)
            addIdentity(operand, standIn);
        OpCopier copier(m_edit, m_before, [this](Op& op, OpId) { adjust(op); });
        ops.append_range(copier.copyContents(m_function.graph, m_call.graph, tensors, m_id));
        for (const auto& [inner, result] : handedOn)
            addIdentity(tensors.at(inner), result);
        m_edit.removeOp(m_id);
        if (trail) {
            const int call = static_cast<int>(trail->calls.size());
            trail->calls.push_back(trail->originOf(m_id));
            for (const OpId op : ops)
                trail->origins[op] = {.call = call};
            for (const auto& [copy, original] : copier.copies())
                trail->origins[copy] = {original, call};
        }
        return ops;
    }

private:
    bool stopsGradient(TensorId inner) const { return annotationsOf(m_before[inner]).stopsGradient.value_or(false); }

    TensorId addStandIn(TensorId inner) {
        return m_edit.addTensor(m_call.graph, m_names.tensorName(m_edit, outerName(m_before[inner].name)));
    }

    std::string scoped(const std::string& name) const {
        return displayName(m_before, m_id) + (name.starts_with('/') ? "" : "/") + name;
    }

    std::string outerName(const std::string& inner) const {
        const auto former = m_notes.origin.tensors.find(inner);
        return former != m_notes.origin.tensors.end() ? former->second : scoped(inner);
    }

    void bindAttributes(Op& op) const {
        std::vector<Attribute> bound;
        for (Attribute& attribute : op.attributes) {
            const Attribute* given = findAttribute(m_call.attributes, attribute.reference);
            given = given ? given : findAttribute(m_function.defaults, attribute.reference);
            if (attribute.reference.empty())
                bound.push_back(std::move(attribute));
            else if (given)
                bound.push_back({attribute.name, given->value, given->reference,
                                 given->reference.empty() ? Unmodelled{} : given->unmodelled});
        }
        op.attributes = std::move(bound);
    }

    // An inner call's memory leads to names in this function, and this call's leads on from there.
    CallOrigin relayed(const CallOrigin& inner) const {
        CallOrigin origin;
        for (const auto& [key, name] : inner.tensors) {
            origin.tensors[key] = outerName(name);
            if (const auto former = m_notes.origin.ops.find(name); former != m_notes.origin.ops.end())
                origin.ops[key] = former->second;
        }
        return origin;
    }

    // What an op leaves open follows its call.
    std::shared_ptr<const IpuPlacement> placementWithin(const std::shared_ptr<const IpuPlacement>& own) const {
        if (!own || !m_notes.placement)
            return own ? own : m_notes.placement;
        const IpuPlacement& outer = *m_notes.placement;
        return std::make_shared<const IpuPlacement>(
            own->ipu ? own->ipu : outer.ipu, own->memoryProportion ? own->memoryProportion : outer.memoryProportion,
            own->hasHalfPartials ? own->hasHalfPartials : outer.hasHalfPartials);
    }

    void adjust(Op& op) {
        bindAttributes(op);
        const CallOrigin innerOrigin = annotationsOf(op).origin;
        const auto former =
            m_notes.origin.ops.find(op.result(0) && innerOrigin.tensors.empty() ? m_before[op.result(0)].name : "");
        const bool isRemembered = former != m_notes.origin.ops.end();
        op.name = m_names.opName(m_edit, isRemembered ? former->second.name : op.name.empty() ? "" : scoped(op.name));
        if (op.graph != m_function.graph)
            return;
        annotate(op, [&](OpAnnotations& notes) {
            notes.position = isRemembered ? former->second.position : std::nullopt;
            notes.priority = isRemembered ? former->second.priority : m_notes.priority;
            notes.tags = isRemembered ? former->second.tags : notes.tags;
            notes.phase = m_notes.phase;
            notes.stage = m_notes.stage;
            notes.recomputes = notes.recomputes ? notes.recomputes : m_notes.recomputes;
            notes.role = m_notes.role;
            notes.forwardOp = m_notes.forwardOp;
            notes.placement = placementWithin(notes.placement);
            notes.origin = relayed(innerOrigin);
        });
    }

    ModelEdit& m_edit;
    const Model& m_before;
    OpId m_id;
    const Op& m_call;
    const OpAnnotations& m_notes;
    const Function& m_function;
    FormerNames& m_names;
};

void removeFunctions(ModelEdit& edit, const std::set<GraphId>& graphs) {
    for (const GraphId graph : graphs)
        edit.removeGraph(graph);
    Model& model = edit.changeModel();
    std::set<std::string> domains;
    for (const Function& function : model.functions)
        domains.insert(function.domain);
    std::erase_if(model.functions, [&](const Function& function) { return graphs.contains(function.graph); });
    edit.tidy();
    for (const GraphId graph : allGraphs(model))
        for (const OpId op : model[graph].ops)
            domains.erase(model[op].domain);
    std::erase_if(model.opsets, [&](const Opset& opset) {
        return !opset.domain.empty() && domains.contains(opset.domain) && model.functions.empty();
    });
}

// A function may be written at another opset than its callers.
Snapshot atOneOpset(const Snapshot& model) {
    orFail(checkCalls(*model));
    const int64_t opset = opsetVersion(model->opsets);
    const bool differs = std::ranges::any_of(model->functions, [&](const Function& function) {
        return opset != 0 && opsetVersion(function.opsets) != 0 && opsetVersion(function.opsets) != opset;
    });
    return differs ? orFail(changeOpset(model, opset)) : model;
}

std::vector<OpId> inlineInto(ModelEdit& edit, const Model& before, std::span<const OpId> calls,
                             Unfolded* trail = nullptr) {
    std::map<GraphId, FormerNames> names;
    std::map<OpId, std::vector<OpId>> inMainGraph;
    std::vector<OpId> all;
    for (const OpId call : calls) {
        GraphId scope = before[call].graph;
        while (const OpId owner = before[scope].owner)
            scope = before[owner].graph;
        const std::vector<OpId> ops =
            CallInliner(edit, before, call, names.try_emplace(scope, before, scope).first->second).run(trail);
        all.insert(all.end(), ops.begin(), ops.end());
        if (before[call].graph == before.mainGraph)
            inMainGraph[call] = ops;
    }
    edit.tidy();
    handOrderingDown(edit, before, inMainGraph);
    return all;
}

std::vector<OpId> callsWithin(const Model& model, GraphId outermost) {
    std::vector<OpId> calls;
    for (const GraphId graph : withBodies(model, outermost))
        std::ranges::copy_if(model[graph].ops, std::back_inserter(calls),
                             [&](OpId op) { return calledFunction(model, model[op]); });
    return calls;
}

} // namespace

Result<Inlined> inlineCalls(const Snapshot& original, std::span<const OpId> ops) {
    return attempt([&] {
        const Snapshot model = atOneOpset(original);
        std::vector<OpId> calls;
        std::set<GraphId> called;
        for (const OpId op : ops) {
            if (const Function* function = model->ops.find(op) ? calledFunction(*model, (*model)[op]) : nullptr) {
                calls.push_back(op);
                called.insert(function->graph);
            }
        }
        if (calls.empty())
            fail("Only a call of a function can be inlined.");
        ModelEdit edit(model);
        Inlined inlined{.ops = inlineInto(edit, *model, calls)};
        std::erase_if(called, [&](GraphId graph) { return !callSitesOf(edit.model(), graph).empty(); });
        removeFunctions(edit, called);
        inlined.model = edit.finish();
        return inlined;
    });
}

Result<Snapshot> changeOpsetInliningIfNeeded(const Snapshot& model, int64_t opset) {
    Result<Snapshot> changed = changeOpset(model, opset);
    const Op* culprit = changed ? nullptr : model->ops.find(changed.error().op);
    if (!culprit || !(enclosingFunction(*model, culprit->graph) || calledFunction(*model, *culprit)))
        return changed;
    const Result<Snapshot> flat =
        inlineAll(model).and_then([&](const Snapshot& inlined) { return changeOpset(inlined, opset); });
    return flat ? flat : changed;
}

Result<Unfolded> unfold(const Snapshot& original) {
    return attempt([&] {
        Snapshot model = atOneOpset(original);
        Unfolded unfolded{model};
        ModelEdit edit(model);
        for (std::vector<OpId> calls; !(calls = callsWithin(*model, model->mainGraph)).empty(); model = edit.finish())
            inlineInto(edit, *model, calls, &unfolded);
        removeFunctions(edit, model->functions | std::views::transform(&Function::graph) | std::ranges::to<std::set>());
        unfolded.model = edit.finish();
        return unfolded;
    });
}

Result<Snapshot> inlineAll(const Snapshot& model) {
    if (model->functions.empty())
        return model;
    return unfold(model).transform([](const Unfolded& unfolded) { return unfolded.model; });
}

} // namespace tensorloom
