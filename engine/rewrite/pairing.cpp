// Evidence is taken from the strongest to the weakest: an equal name and type; equal wiring, spreading from what is
// paired already; an equal name alone; and last, a place between paired tensors.

#include "engine/rewrite/pairing.h"

#include "engine/graph/literals.h"
#include "engine/graph/queries.h"

#include <deque>
#include <unordered_set>

namespace tensorloom {
namespace {

// What an op reads, seen through a quantiser's ops on the wire. Those ops themselves see what is there.
TensorId operandOf(const Model& model, const Op& op, size_t index) {
    TensorId tensor = op.operand(index);
    for (int step = 0; step < 2 && tensor && !op.is(Trait::Quantises); ++step)
        if (const OpId maker = model[tensor].producer.op;
            maker && model[maker].is(Trait::Quantises) && model[maker].operand(0))
            tensor = model[maker].operand(0);
    return tensor;
}

// Likewise downstream, with the quantiser's ops among them.
std::vector<Port> readersOf(const Model& model, TensorId tensor) {
    std::vector<Port> readers = model[tensor].readers;
    for (size_t step = 0, first = 0; step < 2; ++step)
        for (const size_t end = readers.size(); first < end; ++first)
            if (const Op& op = model[readers[first].op];
                readers[first].index == 0 && op.is(Trait::Quantises) && op.result(0))
                readers.append_range(model[op.result(0)].readers);
    return readers;
}

class Pairer {
public:
    Pairer(const Model& before, const Model& after) : m_before(before), m_after(after) {}

    Pairing pair() {
        m_namesakes = namesakes([](const Model& model, OpId op) { return model[op].name; });
        for (const auto& pair : namesakes([](const Model& model, OpId op) {
                 return model[op].result(0) ? model[model[op].result(0)].name : std::string();
             }))
            m_namesakes.push_back(pair);
        pairInputs();
        pairByName(true);
        pairOutputs();
        spread();
        pairByName(false);
        spread();
        for (const OpId op : m_before.main().ops) {
            pairByOperands(op, false);
            spread();
        }
        return std::move(m_pairing);
    }

private:
    bool areFree(OpId a, OpId b) const {
        return a && b && m_before[a].graph == m_before.mainGraph && m_after[b].graph == m_after.mainGraph &&
               !m_pairing.ops.contains(a) && !m_takenOps.contains(b) && !makesLiteral(m_before, a) &&
               !makesLiteral(m_after, b);
    }

    void pairTensors(TensorId a, TensorId b) {
        if (a && b && !m_pairing.tensors.contains(a) && m_takenTensors.insert(b).second) {
            m_pairing.tensors[a] = b;
            m_downwards.push_back(a);
        }
    }

    void pairOps(OpId a, OpId b, bool needsSameType) {
        if (!areFree(a, b) || (needsSameType && m_before[a].type != m_after[b].type))
            return;
        m_pairing.ops[a] = b;
        m_takenOps.insert(b);
        m_upwards.push_back(a);
        for (size_t index = 0; index < m_before[a].results.size(); ++index)
            pairTensors(m_before[a].results[index], m_after[b].result(index));
    }

    // By name, and then by position.
    void forEnds(const std::vector<Declaration>& ours, const std::vector<Declaration>& theirs, const auto& pairEnds) {
        std::unordered_map<std::string, TensorId> byName;
        for (const Declaration& end : theirs)
            byName.emplace(m_after[end.tensor].name, end.tensor);
        for (const Declaration& end : ours)
            if (const auto found = byName.find(m_before[end.tensor].name); found != byName.end())
                pairEnds(end.tensor, found->second);
        for (size_t index = 0; ours.size() == theirs.size() && index < ours.size(); ++index)
            pairEnds(ours[index].tensor, theirs[index].tensor);
    }

    void pairInputs() {
        forEnds(fedInputs(m_before), fedInputs(m_after), [&](TensorId a, TensorId b) { pairTensors(a, b); });
    }

    void pairOutputs() {
        forEnds(m_before.main().outputs, m_after.main().outputs, [&](TensorId a, TensorId b) {
            m_outputs.emplace_back(m_before[a].producer.op, m_after[b].producer.op);
        });
    }

    // The ops that have a name to themselves.
    static std::unordered_map<std::string, OpId> opsByName(const Model& model, const auto& nameOf) {
        std::unordered_map<std::string, OpId> ops;
        for (const OpId op : model.main().ops)
            if (const auto [entry, isNew] = ops.emplace(nameOf(model, op), op); !isNew || entry->first.empty())
                entry->second = {};
        return ops;
    }

    bool allOperands(const Op& a, const Op& b, const auto& agree) const {
        return a.operands.size() == b.operands.size() &&
               std::ranges::all_of(std::views::iota(size_t{0}, a.operands.size()), [&](size_t index) {
                   return agree(operandOf(m_before, a, index), operandOf(m_after, b, index));
               });
    }

    bool haveSameOperandNames(const Op& a, const Op& b) const {
        return allOperands(a, b, [&](TensorId x, TensorId y) {
            return !x || !y || isLiteral(m_before, x) || m_before[x].name == m_after[y].name;
        });
    }

    // Exporters number their names, and number them afresh on each export. So names count only where most
    // namesakes agree in type and in what they read.
    std::vector<std::pair<OpId, OpId>> namesakes(const auto& nameOf) const {
        const auto ours = opsByName(m_before, nameOf);
        const auto theirs = opsByName(m_after, nameOf);
        std::vector<std::pair<OpId, OpId>> pairs;
        size_t agreeing = 0;
        for (const OpId op : m_before.main().ops) {
            const auto found = theirs.find(nameOf(m_before, op));
            if (found == theirs.end() || !areFree(ours.at(found->first), found->second))
                continue;
            pairs.emplace_back(op, found->second);
            agreeing += m_before[op].type == m_after[found->second].type &&
                        haveSameOperandNames(m_before[op], m_after[found->second]);
        }
        if (2 * agreeing < pairs.size())
            pairs.clear();
        return pairs;
    }

    void pairByName(bool needsSameType) {
        for (const auto& [a, b] : m_namesakes)
            pairOps(a, b, needsSameType);
    }

    bool readCounterparts(const Op& a, const Op& b) const {
        return allOperands(a, b, [&](TensorId x, TensorId y) {
            if (!x || !y || isLiteral(m_before, x))
                return !x == !y && (!y || isLiteral(m_after, y));
            return m_pairing.tensors.contains(x) && m_pairing.tensors.at(x) == y;
        });
    }

    // Pairs the op with one that reads the counterparts of its operands. Where there are several, as with the three
    // projections of attention, the choice waits for evidence from below, or falls to the first at the very end.
    void pairByOperands(OpId id, bool needsProof) {
        const Op& op = m_before[id];
        int place = 0;
        while (place < std::ssize(op.operands) && !m_pairing.tensors.contains(operandOf(m_before, op, place)))
            ++place;
        if (place == std::ssize(op.operands) || m_pairing.ops.contains(id))
            return;
        const TensorId anchor = operandOf(m_before, op, place);
        if (needsProof && m_after[m_pairing.tensors[anchor]].readers.size() > kMostCandidates)
            return;
        const std::vector<Port> readers = readersOf(m_after, m_pairing.tensors[anchor]);
        std::vector<OpId> alike;
        std::vector<OpId> others;
        for (auto reader = readers.begin(); reader != readers.end() && alike.size() < 2; ++reader)
            if (reader->index == place && areFree(id, reader->op) &&
                op.is(Trait::Quantises) == m_after[reader->op].is(Trait::Quantises) &&
                readCounterparts(op, m_after[reader->op]))
                (m_after[reader->op].type == op.type ? alike : others).push_back(reader->op);
        if (!alike.empty() && (!needsProof || (alike.size() == 1 && !hasTwin(id, anchor))))
            pairOps(id, alike[0], true);
        else if (!needsProof && others.size() == 1 && readersOf(m_before, anchor).size() == readers.size() &&
                 !hasRival(id, anchor, others[0]))
            pairOps(id, others[0], false);
    }

    bool hasTwin(OpId id, TensorId operand) const {
        return std::ranges::any_of(readersOf(m_before, operand), [&](Port reader) {
            return reader.op != id && !m_pairing.ops.contains(reader.op) &&
                   m_before[reader.op].type == m_before[id].type;
        });
    }

    // Whether another unpaired reader has a better claim to `candidate`.
    bool hasRival(OpId id, TensorId operand, OpId candidate) const {
        return std::ranges::any_of(readersOf(m_before, operand), [&](Port reader) {
            return reader.op != id && !m_pairing.ops.contains(reader.op) &&
                   m_before[reader.op].type == m_after[candidate].type;
        });
    }

    void spread() {
        while (!m_downwards.empty() || !m_upwards.empty() || !m_outputs.empty()) {
            if (!m_downwards.empty()) {
                for (const Port reader : readersOf(m_before, m_downwards.front()))
                    pairByOperands(reader.op, true);
                m_downwards.pop_front();
            } else if (!m_upwards.empty()) {
                const Op& a = m_before[m_upwards.front()];
                const Op& b = m_after[m_pairing.ops[m_upwards.front()]];
                m_upwards.pop_front();
                for (size_t index = 0; index < a.operands.size(); ++index)
                    if (a.operand(index) && b.operand(index)) {
                        pairOps(m_before[a.operand(index)].producer.op, m_after[b.operand(index)].producer.op, true);
                        pairOps(m_before[operandOf(m_before, a, index)].producer.op,
                                m_after[operandOf(m_after, b, index)].producer.op, true);
                    }
            } else {
                pairOps(m_outputs.front().first, m_outputs.front().second, true);
                m_outputs.pop_front();
            }
        }
    }

    static constexpr size_t kMostCandidates = 64;

    const Model& m_before;
    const Model& m_after;
    Pairing m_pairing;
    std::vector<std::pair<OpId, OpId>> m_namesakes;
    std::unordered_set<OpId> m_takenOps;
    std::unordered_set<TensorId> m_takenTensors;
    // Pairs whose neighbours are still to be looked at.
    std::deque<TensorId> m_downwards;
    std::deque<OpId> m_upwards;
    std::deque<std::pair<OpId, OpId>> m_outputs;
};

} // namespace

Pairing pairUp(const Model& before, const Model& after) {
    return Pairer(before, after).pair();
}

} // namespace tensorloom
