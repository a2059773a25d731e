#include "engine/search/occurrences.h"

#include "engine/graph/dependencies.h"
#include "engine/graph/literals.h"
#include "engine/graph/pattern.h"
#include "engine/graph/queries.h"
#include "engine/graph/traversal.h"
#include "engine/outline/region.h"
#include "engine/outline/repeats.h"
#include "engine/rewrite/merge.h"

#include <algorithm>
#include <ranges>

namespace tensorloom {
namespace {

constexpr int64_t kSmallConstant = 64; // elements

// A constant that is part of what an op does, such as an exponent or a target shape. Null for other tensors.
Stored settingOf(const Model& model, TensorId tensor) {
    Stored value = literalValue(model, tensor);
    const bool isTrained = value && isFloat(value->type()) && !value->shape().empty() && value->size() > 1;
    return value && value->size() <= kSmallConstant && !isTrained ? value : nullptr;
}

bool haveSameSetting(const Model& model, TensorId first, TensorId second) {
    const Stored wanted = settingOf(model, first);
    const Stored found = literalValue(model, second);
    return !wanted || wanted == found ||
           (found && found->shape() == wanted->shape() && wanted->load() && found->load() &&
            *wanted->load() == *found->load());
}

// The selection, as a pattern and as the ports at its edge.
class SelectionPattern {
public:
    SelectionPattern(const Model& model, std::span<const OpId> ops) : m_model(model) {
        for (const OpId op : ops)
            m_numbers.emplace(op, m_numbers.size());
        std::vector<Port> literals;
        std::unordered_map<TensorId, Port> firstReads;
        for (const OpId id : ops) {
            const Op& op = model[id];
            m_pattern.ops.emplace_back([&op, key = attributesKey(op.attributes)](const Model& in, OpId candidate) {
                const Op& other = in[candidate];
                const auto areAlike = [](TensorId a, TensorId b) { return !a == !b; };
                return other.type == op.type && other.domain == op.domain && other.overload == op.overload &&
                       std::ranges::equal(op.operands, other.operands, areAlike) &&
                       std::ranges::equal(op.results, other.results, areAlike) &&
                       attributesKey(other.attributes) == key;
            });
            for (int index = 0; index < std::ssize(op.operands); ++index) {
                const TensorId operand = op.operands[index];
                if (!operand)
                    continue;
                const Port producer = model[operand].producer;
                if (m_numbers.contains(producer.op))
                    m_pattern.links.push_back({m_numbers[producer.op], m_numbers[id], producer.index, index});
                else if (isLiteral(model, operand))
                    literals.push_back({id, index});
                else if (const auto [first, isNew] = firstReads.try_emplace(operand, id, index); isNew)
                    m_inputs.push_back({id, index});
                else
                    m_rereads.emplace_back(first->second, Port{id, index});
            }
            for (int index = 0; index < std::ssize(op.results); ++index)
                if (op.results[index] && isHandedOn(op, op.results[index]))
                    m_outputs.push_back({id, index});
        }
        m_inputs.insert(m_inputs.end(), literals.begin(), literals.end());
    }

    const Pattern& pattern() const { return m_pattern; }

    // Nothing where the match reads its surroundings differently.
    std::optional<Occurrence> occurrenceAt(const Match& match) const {
        const auto opAt = [&](Port port) -> const Op& { return m_model[match[m_numbers.at(port.op)]]; };
        const auto operandAt = [&](Port port) { return opAt(port).operands[port.index]; };
        Occurrence place{.ops = match};
        for (const auto& [first, again] : m_rereads)
            if (operandAt(first) != operandAt(again))
                return std::nullopt;
        for (const Port port : m_inputs) {
            place.inputs.push_back(operandAt(port));
            if (!haveSameSetting(m_model, m_model[port.op].operands[port.index], place.inputs.back()))
                return std::nullopt;
        }
        for (const Port port : m_outputs)
            place.outputs.push_back(opAt(port).results[port.index]);
        return place;
    }

private:
    // The first result of an op counts even if nothing reads it yet.
    bool isHandedOn(const Op& op, TensorId result) const {
        const std::vector<Port>& readers = m_model[result].readers;
        return isOutput(m_model, result) || (readers.empty() && result == op.result(0)) ||
               std::ranges::any_of(readers, [&](Port reader) { return !m_numbers.contains(reader.op); });
    }

    const Model& m_model;
    std::unordered_map<OpId, int> m_numbers;
    Pattern m_pattern;
    std::vector<Port> m_inputs;
    std::vector<std::pair<Port, Port>> m_rereads; // operands that must be the same tensor
    std::vector<Port> m_outputs;
};

// Whether no input of the place is computed from one of its own ops. `ranks` follow a valid order, by op index.
bool isConvex(const Model& model, const Occurrence& place, const std::vector<int>& ranks) {
    const std::unordered_set<OpId> inside(place.ops.begin(), place.ops.end());
    int first = INT32_MAX;
    for (const OpId op : place.ops)
        first = std::min(first, ranks[op.index]);
    const Traversal how{.direction = Traversal::Direction::Backwards,
                        .filter = [&](OpId op, TensorId, TensorId) { return ranks[op.index] >= first; }};
    return std::ranges::none_of(reachableFrom(model, place.inputs, how),
                                [&](TensorId tensor) { return inside.contains(model[tensor].producer.op); });
}

// Removes the op if nothing needs it, and with it the literals that it alone read.
void removeIfUnused(ModelEdit& edit, OpId first) {
    const Model& model = edit.model();
    for (std::vector<OpId> pending{first}; !pending.empty();) {
        const OpId op = pending.back();
        pending.pop_back();
        if (!model.ops.find(op) ||
            !std::ranges::all_of(model[op].results, [&](TensorId result) { return isUnused(model, result); }))
            continue;
        const std::vector<TensorId> operands = model[op].operands;
        edit.removeOp(op);
        for (const TensorId operand : operands) {
            if (!model.tensors.find(operand) || !isLiteral(model, operand) || !isUnused(model, operand))
                continue;
            if (model[operand].producer.op)
                pending.push_back(model[operand].producer.op);
            else if (!model[operand].isInput)
                edit.removeTensor(operand);
        }
    }
}

void replace(ModelEdit& edit, GraphCopier& copier, const Occurrence& place, const Graph& replacement) {
    const Model& model = edit.model();
    const OpId last = place.ops.back();
    const GraphId graph = model[last].graph;
    if (replacement.inputs.size() > place.inputs.size() || replacement.outputs.size() != place.outputs.size())
        fail("The replacement has {} and {}, but the ops that it replaces have {} and {}.",
             counted(std::ssize(replacement.inputs), "input"), counted(std::ssize(replacement.outputs), "output"),
             counted(std::ssize(place.inputs), "input"), counted(std::ssize(place.outputs), "output"));

    TensorMap tensors;
    for (size_t index = 0; index < replacement.inputs.size(); ++index)
        tensors[replacement.inputs[index].tensor] = place.inputs[index];
    copier.copyMainGraph(graph, tensors, last);

    // Each output tensor moves to its new producer, so its readers and its name are untouched.
    std::unordered_map<TensorId, TensorId> moved;
    for (size_t index = 0; index < place.outputs.size(); ++index) {
        const TensorId output = place.outputs[index];
        const Port former = model[output].producer;
        const TensorId spare = edit.addTensor(graph, edit.uniqueTensorName(model[output].name));
        edit.setResult(former.op, former.index, spare);
        for (const Port reader : std::vector(model[output].readers))
            if (std::ranges::contains(place.ops, reader.op))
                edit.setOperand(reader.op, reader.index, spare);

        const TensorId made = tensors.at(replacement.outputs[index].tensor);
        if (moved.contains(made) || std::ranges::contains(place.inputs, made) || !model[made].producer.op) {
            edit.addOp(graph,
                       {.type = "Identity",
                        .name = edit.uniqueOpName("Identity"),
                        .operands = {moved.contains(made) ? moved[made] : made},
                        .results = {output}},
                       last);
            continue;
        }
        const Port producer = model[made].producer;
        edit.replaceTensor(made, output);
        edit.setResult(producer.op, producer.index, output);
        edit.removeTensor(made);
        moved[made] = output;
    }
    for (const OpId op : place.ops | std::views::reverse)
        removeIfUnused(edit, op);
}

} // namespace

Result<std::vector<Occurrence>> findOccurrences(const Model& model, std::span<const OpId> selection,
                                                const std::stop_token& stop) {
    return attempt([&] {
        std::vector<OpId> ops(selection.begin(), selection.end());
        std::erase_if(ops, [&](OpId op) { return makesLiteral(model, op); });
        if (ops.empty())
            fail("Select the ops to look for.");
        const GraphId graph = model[ops[0]].graph;
        if (std::ranges::any_of(ops, [&](OpId op) { return model[op].graph != graph; }))
            fail("The ops to look for must lie in one graph.");

        std::vector<int> ranks(model.ops.capacity());
        int rank = 0;
        for (const OpId op : sortedOps(model, graph))
            ranks[op.index] = ++rank;
        std::ranges::sort(ops, {}, [&](OpId op) { return ranks[op.index]; });
        ops.erase(std::ranges::unique(ops).begin(), ops.end());

        const SelectionPattern wanted(model, ops);
        const std::vector<Match> matches = orFail(findMatches(model, graph, wanted.pattern(), stop));
        std::vector<Occurrence> places{*wanted.occurrenceAt(ops)};
        if (!isConvex(model, places[0], ranks))
            fail("A path leaves the selected ops and comes back to them. Select the ops on it too.");
        std::unordered_set<OpId> taken(ops.begin(), ops.end());
        for (const Match& match : matches) {
            if (std::ranges::any_of(match, [&](OpId op) { return taken.contains(op); }))
                continue;
            if (std::optional<Occurrence> place = wanted.occurrenceAt(match); place && isConvex(model, *place, ranks)) {
                taken.insert(match.begin(), match.end());
                places.push_back(std::move(*place));
            }
        }
        return places;
    });
}

std::vector<OpId> counterpartsOf(const Repeats& repeats, OpId op) {
    const auto place = std::ranges::find(repeats.order, op) - repeats.order.begin();
    std::vector<OpId> most{op};
    for (const Repeat& block : repeats.blocks) {
        const auto next = std::ranges::upper_bound(block.starts, place);
        if (next == block.starts.begin() || place >= next[-1] + block.size || block.count() <= std::ssize(most))
            continue;
        most.clear();
        for (const int start : block.starts)
            most.push_back(repeats.order[start + place - next[-1]]);
    }
    return most;
}

Result<Snapshot> replaceOccurrences(const Snapshot& model, std::span<const Occurrence> places,
                                    const Snapshot& replacement) {
    return attempt([&] {
        ModelEdit edit(model);
        GraphCopier copier(edit, replacement);
        for (const Occurrence& place : places)
            replace(edit, copier, place, copier.source().main());
        return edit.finish();
    });
}

Snapshot singleOpReplacement(const Model& model, Op op, int operands, int results) {
    ModelEdit edit(emptyModel());
    edit.changeModel().opsets = model.opsets;
    const GraphId graph = edit.model().mainGraph;
    op.operands.clear();
    op.results.clear();
    for (int index = 0; index < operands; ++index) {
        op.operands.push_back(edit.addTensor(graph, edit.uniqueTensorName("input")));
        edit.addInput(graph, op.operands.back(), {});
    }
    for (int index = 0; index < results; ++index) {
        op.results.push_back(edit.addTensor(graph, edit.uniqueTensorName("output")));
        edit.addOutput(graph, op.results.back());
    }
    if (op.name.empty())
        op.name = op.type;
    edit.addOp(graph, std::move(op));
    return edit.finish();
}

} // namespace tensorloom
