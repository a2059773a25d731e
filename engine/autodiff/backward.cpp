#include "engine/autodiff/backward.h"

#include "engine/graph/dependencies.h"
#include "engine/graph/queries.h"

namespace tensorloom::autodiff {
namespace {

// A gradient runs where its forward op does.
std::shared_ptr<const OpAnnotations> marksOfGradient(const Model& model, OpId forward) {
    return std::make_shared<const OpAnnotations>(OpAnnotations{
        .role = OpRole::Gradient, .forwardOp = forward, .placement = annotationsOf(model[forward]).placement});
}

void refuseRandomOps(const Model& model, GraphId body) {
    for (const GraphId graph : withBodies(model, body))
        for (const OpId id : model[graph].ops) {
            const Op& op = model[id];
            if (op.is(Trait::Random) && !findAttribute(op.attributes, "seed") &&
                (!op.reads(OperandRole::TrainingSwitch) || op.operand(2)))
                fail("Its gradient runs the body again, where {} would draw other numbers. Give that op a seed.",
                     describe(model, id));
        }
}

} // namespace

Term Backward::seedOf(TensorId tensor) const {
    const auto found = m_gradients.find(tensor);
    return found == m_gradients.end() || stopsGradient(m_forward[tensor]) ? Term{} : found->second;
}

void Backward::add(TensorId tensor, const Term& gradient) {
    if (!needs(tensor))
        return;
    Term& sum = m_gradients[tensor];
    sum = sum ? sum + gradient : gradient;
}

void Backward::addToCaptured(TensorId tensor, const Term& gradient) {
    m_toCaptured[tensor] = gradient.id;
    add(tensor, gradient);
}

Backward Backward::runAgain(GraphId body, const Terms& inputs) const {
    refuseRandomOps(m_forward, body);
    TensorMap copies;
    for (const TensorId outer : capturedBy(m_forward, m_forward[body].owner))
        copies[outer] = copyOf(outer).id;
    for (size_t index = 0; index < inputs.size(); ++index)
        copies[m_forward[body].inputs[index].tensor] = inputs[index].id;
    OpCopier(m_builder.edit(), m_forward, [](Op& op, OpId) {
        op.name.clear();
        op.annotations = nullptr;
    }).copyContents(body, m_builder.site.graph, copies);
    for (const auto& [original, copy] : copies)
        if (original != copy)
            m_builder.noteCopy(original, copy);
    return {m_forward, m_activity, m_builder, std::move(copies)};
}

Term Backward::copyOf(TensorId tensor) const {
    const auto copy = m_copies.find(tensor);
    return m_builder.term(copy == m_copies.end() ? tensor : copy->second);
}

Term Backward::gradientOrZeros(TensorId tensor) const {
    const auto found = m_gradients.find(tensor);
    return found == m_gradients.end() ? zerosLike(copyOf(tensor)) : found->second;
}

std::vector<BackwardStep> Backward::propagate(GraphId graph, const std::set<TensorId>& apart) {
    const bool isMain = graph == m_forward.mainGraph;
    OpResolver resolver(m_forward, graph);
    std::vector<BackwardStep> steps;
    for (const OpId op : sortedOps(m_forward, graph) | std::views::reverse) {
        const auto isSeeded = [&](TensorId result) { return bool(seedOf(result)); };
        if (!m_activity.isOnPath(op) || std::ranges::none_of(m_forward[op].results, isSeeded))
            continue;
        if (isMain)
            m_builder.site = {graph, displayName(m_forward, op) + ".back", marksOfGradient(m_forward, op)};
        for (const TensorId result : m_forward[op].results)
            if (apart.contains(result) && isSeeded(result))
                m_gradients[result] = call("Identity", {m_gradients[result]});
        Result<BackwardStep> step = attempt([&] { return applyRule(resolver.resolve(op)); });
        if (!step)
            throw Error(
                problemAt(m_forward, op, step.error().op ? "Inside it, " + step.error().text() : step.error().message));
        if (isMain)
            step->ops = m_builder.takeAdded();
        steps.push_back(std::move(*step));
    }
    return steps;
}

BackwardStep Backward::applyRule(const ResolvedOp& op) {
    BackwardStep step{op.id};
    for (const TensorId result : op.op->results)
        step.seeds.push_back(seedOf(result).id);
    Chain chain(op, *this);
    const Rule* rule = findRule(*op.op);
    if (rule && rule->gradient)
        rule->gradient(chain);
    else if (m_activity.isRequired(op.id))
        fail("{} lies on the way to the loss. Stop the gradient at its result, or freeze what comes before it.",
             op.def && op.def->family == OpFamily::Sequence
                 ? "A gradient passes only through sequences whose items are known before the run, and this one"
                 : "It has no gradient, and");
    step.contributions = chain.contributions();
    step.toCaptured = std::exchange(m_toCaptured, {});
    return step;
}

} // namespace tensorloom::autodiff
