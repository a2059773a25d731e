#include "engine/autodiff/activity.h"

#include "engine/autodiff/rule.h"
#include "engine/graph/dependencies.h"
#include "engine/graph/queries.h"

namespace tensorloom::autodiff {

bool stopsGradient(const Tensor& tensor) {
    return annotationsOf(tensor).stopsGradient.value_or(false);
}

Activity::Activity(const Model& model, const Shapes& shapes, const GradientRequest& request)
    : m_model(model), m_shapes(shapes), m_levels(model.tensors.capacity()), m_isUseful(model.tensors.capacity()) {
    for (const TensorId tensor : request.of)
        raise(tensor, Level::Required);
    for (const TensorId tensor : request.alsoOf)
        raise(tensor, Level::Extra);
    spreadForwards(model.mainGraph);
    for (const TensorId loss : request.losses)
        m_isUseful[loss.index] = true;
    spreadBackwards(model.mainGraph);
}

bool Activity::isOnPath(OpId op) const {
    return leadsToLoss(op) && levelOf(op) != Level::None;
}

Activity::Level Activity::levelOf(OpId op) const {
    Level level = Level::None;
    for (const TensorId tensor : differentiableReads(op))
        level = std::max(level, levelOf(tensor));
    return level;
}

bool Activity::leadsToLoss(OpId op) const {
    return std::ranges::any_of(m_model[op].results, [&](TensorId result) {
        return result && isOnPath(result) && !stopsGradient(m_model[result]);
    });
}

std::vector<TensorId> Activity::differentiableReads(OpId id) const {
    const Op& op = m_model[id];
    const Rule* rule = findRule(op);
    std::vector<TensorId> reads = capturedBy(m_model, id);
    const auto takesGradient = [&](Port reader) {
        const Rule* inner = findRule(m_model[reader.op]);
        return reader.op != id && enclosingOpIn(m_model, reader.op, op.graph) == id &&
               (!inner || inner->passes(reader.index));
    };
    std::erase_if(reads, [&](TensorId captured) {
        return std::ranges::none_of(m_model[captured].readers, takesGradient) && !isOutput(m_model, captured);
    });
    for (int index = 0; index < std::ssize(op.operands); ++index)
        if (op.operands[index] && (!rule || rule->passes(index)))
            reads.push_back(op.operands[index]);
    return reads;
}

// What an unknown op makes has no known type, and may well be numbers.
void Activity::raise(TensorId tensor, Level level) {
    const ValueType& type = m_shapes.type(tensor);
    if (tensor && (!type.isKnown() || isFloat(type.element)))
        m_levels[tensor.index] = std::max(m_levels[tensor.index], level);
}

// Any input of a body may come to hold what its op reads.
void Activity::spreadForwards(GraphId graph) {
    for (const OpId op : sortedOps(m_model, graph)) {
        const Level level = levelOf(op);
        if (level == Level::None)
            continue;
        for (const GraphId body : bodiesOf(m_model[op])) {
            for (const Declaration& input : m_model[body].inputs)
                raise(input.tensor, level);
            spreadForwards(body);
        }
        for (const TensorId result : m_model[op].results)
            if (result && !stopsGradient(m_model[result]))
                raise(result, level);
    }
}

void Activity::spreadBackwards(GraphId graph) {
    for (const OpId op : sortedOps(m_model, graph) | std::views::reverse) {
        if (!leadsToLoss(op))
            continue;
        for (const GraphId body : bodiesOf(m_model[op])) {
            for (const Declaration& output : m_model[body].outputs)
                m_isUseful[output.tensor.index] = true;
            spreadBackwards(body);
        }
        for (const TensorId tensor : differentiableReads(op))
            m_isUseful[tensor.index] = true;
    }
}

} // namespace tensorloom::autodiff
