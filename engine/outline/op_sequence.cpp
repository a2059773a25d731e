// The canonical order is a depth-first walk up from the outputs that takes the deepest operand first. All that
// precedes a layer is then written before any op of the layer, so the layer is one run.
//
// One thing would spoil the first layer's run: a mask, or shape arithmetic, that all layers read would be written
// where it is first needed.
//
//        x      mask            plain walk:   x  [ a  mask  b ]  [ a  b ]  [ a  b ]
//        a -b<---|              shared first: mask  x  [ a  b ]  [ a  b ]  [ a  b ]
//        a -b<---|
//        a -b<---'
//
// Such tensors are known by having readers that look alike, at different depths, and the walk starts from them.

#include "engine/outline/op_sequence.h"

#include "engine/base/digraph.h"
#include "engine/graph/annotations.h"
#include "engine/graph/literals.h"
#include "engine/graph/queries.h"
#include "engine/shapes/inference.h"

#include <algorithm>
#include <ranges>
#include <unordered_map>
#include <utility>

namespace tensorloom {
namespace {

constexpr int kSharedDepthGap = 5; // closer readers are taken to lie in one block

constexpr int kStepsUp = 3;
constexpr int kStepsDown = 10; // far enough to tell the three projections of attention apart

uint64_t mix(uint64_t hash, uint64_t value) {
    hash = (hash ^ value) * 0x9E3779B97F4A7C15;
    return hash ^ (hash >> 29);
}

// Operands by position, left-out ones included, then what bodies read.
std::vector<TensorId> slotsOf(const Model& model, OpId op) {
    std::vector<TensorId> slots = model[op].operands;
    if (!bodiesOf(model[op]).empty())
        for (const TensorId tensor : capturedBy(model, op))
            slots.push_back(tensor);
    return slots;
}

class Walk {
public:
    Walk(const Model& model, GraphId graph) : m_model(model), m_graph(graph), m_isShared(model.tensors.capacity()) {
        m_numberOf.assign(model.ops.capacity(), -1);
        for (const OpId op : model[graph].ops) {
            if (makesLiteral(model, op))
                continue;
            m_numberOf[op.index] = static_cast<int>(m_ops.size());
            m_ops.push_back(op);
            m_slots.push_back(slotsOf(model, op));
        }
        m_depths.assign(m_ops.size(), 0);

        const std::vector<int> sorted = walkUpFrom(identityPermutation(m_ops.size()));
        markShared(longestPaths(sorted, true), kStepsUp);
        markShared(longestPaths(sorted, false), kStepsDown);
        measureDepths(sorted);

        const std::vector<int> ends = endsOfGraph();
        std::vector<int> roots = walkUpFrom(ends);
        std::erase_if(roots, [&](int op) { return !makesShared(op); });
        roots.insert(roots.end(), ends.begin(), ends.end());
        for (const int op : walkUpFrom(roots))
            m_order.push_back(m_ops[op]);
    }

    const std::vector<OpId>& order() const { return m_order; }
    const std::vector<TensorId>& slots(OpId op) const { return m_slots[m_numberOf[op.index]]; }
    bool isShared(TensorId tensor) const { return m_isShared[tensor.index]; }

private:
    int producerOf(TensorId tensor) const {
        const OpId op = tensor ? m_model[tensor].producer.op : OpId{};
        return op ? m_numberOf[op.index] : -1;
    }

    bool makesShared(int op) const {
        return std::ranges::any_of(m_model[m_ops[op]].results,
                                   [&](TensorId result) { return result && isShared(result); });
    }

    // Each op after its producers, of which the deepest goes first.
    std::vector<int> walkUpFrom(const std::vector<int>& roots) const {
        std::vector<std::tuple<int, int, int>> producers;
        return postOrder(static_cast<int>(m_ops.size()), roots, [&](int op) {
            producers.clear();
            for (int slot = 0; slot < std::ssize(m_slots[op]); ++slot)
                if (const int producer = producerOf(m_slots[op][slot]); producer >= 0)
                    producers.emplace_back(-m_depths[producer], slot, producer);
            std::ranges::sort(producers);
            return producers | std::views::elements<2>;
        });
    }

    // Shared tensors add no depth, or the first layer would be ordered unlike the others.
    void measureDepths(const std::vector<int>& sorted) {

        for (const int op : sorted)
            for (const TensorId tensor : m_slots[op])
                if (const int producer = producerOf(tensor); producer >= 0 && !isShared(tensor))
                    m_depths[op] = std::max(m_depths[op], m_depths[producer] + 1);
    }

    // For each op, the neighbour on its longest path to the top or to the bottom, and that path's length.
    struct LongestPaths {
        std::vector<int> next;
        std::vector<int> lengths;
    };

    LongestPaths longestPaths(const std::vector<int>& sorted, bool leadUp) const {
        LongestPaths paths{std::vector<int>(m_ops.size(), -1), std::vector<int>(m_ops.size())};
        for (size_t step = 0; step < sorted.size(); ++step) {
            const int reader = sorted[leadUp ? step : sorted.size() - 1 - step];
            for (const TensorId tensor : m_slots[reader]) {
                const int producer = producerOf(tensor);
                const auto [from, to] = leadUp ? std::pair(reader, producer) : std::pair(producer, reader);
                if (producer >= 0 && paths.lengths[to] >= paths.lengths[from]) {
                    paths.next[from] = to;
                    paths.lengths[from] = paths.lengths[to] + 1;
                }
            }
        }
        return paths;
    }

    // Two readers look alike when the first `steps` ops of their paths have the same types.
    void markShared(const LongestPaths& paths, int steps) {
        std::vector<uint64_t> types;
        for (const OpId op : m_ops)
            types.push_back(std::hash<std::string>()(m_model[op].type));
        std::unordered_map<uint64_t, std::pair<int, int>> spreads; // of the paths' lengths, by tensor and look
        for (int op = 0; op < std::ssize(m_ops); ++op) {
            for (size_t slot = 0; slot < m_slots[op].size(); ++slot) {
                const TensorId tensor = m_slots[op][slot];
                if (!tensor || m_model[tensor].readers.size() < 2)
                    continue;
                uint64_t look = mix(mix(1, tensor.index), slot);
                for (int at = op, step = 0; at >= 0 && step < steps; at = paths.next[at], ++step)
                    look = mix(look, types[at]);
                const int length = paths.lengths[op];
                auto& [low, high] = spreads.try_emplace(look, length, length).first->second;
                low = std::min(low, length);
                high = std::max(high, length);
                if (high - low >= kSharedDepthGap)
                    m_isShared[tensor.index] = true;
            }
        }
    }

    // The outputs' producers, deepest first, and then the ops that lead to no output.
    std::vector<int> endsOfGraph() const {
        std::vector<int> ends;
        for (const Declaration& output : m_model[m_graph].outputs)
            if (const int producer = producerOf(output.tensor); producer >= 0)
                ends.push_back(producer);
        const auto outputs = std::ssize(ends);
        for (int op = 0; op < std::ssize(m_ops); ++op)
            ends.push_back(op);
        const auto isDeeper = [&](int a, int b) { return m_depths[a] > m_depths[b]; };
        std::stable_sort(ends.begin(), ends.begin() + outputs, isDeeper);
        std::stable_sort(ends.begin() + outputs, ends.end(), isDeeper);
        return ends;
    }

    const Model& m_model;
    GraphId m_graph;
    std::vector<OpId> m_ops;
    std::vector<int> m_numberOf; // by op index
    std::vector<std::vector<TensorId>> m_slots;
    std::vector<int> m_depths;
    std::vector<bool> m_isShared; // by tensor index
    std::vector<OpId> m_order;
};

std::string labelOf(const Model& model, const Op& op, const Shapes* shapes) {
    std::string label = op.type + '\0' + (op.isStandard() ? "" : op.domain) + '\0' + op.overload + '\0';
    const auto addType = [&](TensorId tensor) {
        if (shapes && tensor)
            label += static_cast<char>(shapes->type(tensor).element);
    };
    for (const TensorId operand : op.operands) {
        label += !operand ? '-' : isLiteral(model, operand) ? 'w' : 't';
        addType(operand);
    }
    for (const TensorId result : op.results) {
        label += !result ? '_' : annotationsOf(model[result]).stopsGradient.value_or(false) ? 's' : 'r';
        addType(result);
    }
    return op.attributes.empty() ? label : label + ':' + attributesKey(op.attributes);
}

// A read as seen from within the run that starts at `begin`.
uint64_t codeOf(const OpSequence::Read& read, int place, int begin) {
    return read.previous < begin
               ? 0
               : static_cast<uint64_t>(place - read.previous + 1) << 32 | static_cast<uint32_t>(read.slot);
}

} // namespace

std::vector<OpId> canonicalOrder(const Model& model, GraphId graph) {
    return Walk(model, graph).order();
}

OpSequence::OpSequence(const Model& model, GraphId graph, const Shapes* shapes) {
    const Walk walk(model, graph);
    m_order = walk.order();
    std::unordered_map<std::string, int> labels;
    std::vector<Read> lastMention(model.tensors.capacity());
    for (int place = 0; place < size(); ++place) {
        const Op& op = model[m_order[place]];
        m_labels.push_back(labels.try_emplace(labelOf(model, op, shapes), place).first->second);
        m_firstRead.push_back(static_cast<int>(m_reads.size()));
        int slot = 0;
        for (const TensorId tensor : walk.slots(m_order[place])) {
            const bool isWire = tensor && !isLiteral(model, tensor);
            // Taking the size of an input, as decoders do of their first cache, ties no block to that place.
            const bool isShared =
                isWire && (walk.isShared(tensor) || (model[tensor].isInput && op.reads(OperandRole::Measured, 0)));
            m_reads.push_back(isWire ? std::exchange(lastMention[tensor.index], {place, slot, isShared}) : Read{});
            ++slot;
        }
        for (int index = 0; index < std::ssize(op.results); ++index) {
            if (const TensorId result = op.results[index]) {
                if (lastMention[result.index].previous >= 0)
                    m_labels.back() = -1 - place; // it closes a cycle, and is like no other op
                lastMention[result.index] = {place, -1 - index, walk.isShared(result)};
            }
        }
    }
    m_firstRead.push_back(static_cast<int>(m_reads.size()));
}

bool OpSequence::matches(int first, int second, int length) const {
    for (int a = first, b = second; a < first + length; ++a, ++b) {
        const auto isSame = [&](const Read& x, const Read& y) { return codeOf(x, a, first) == codeOf(y, b, second); };
        if (m_labels[a] != m_labels[b] || !std::ranges::equal(reads(a), reads(b), isSame))
            return false;
    }
    return true;
}

uint64_t OpSequence::hash(int begin, int end) const {
    uint64_t hash = end - begin;
    for (int place = begin; place < end; ++place) {
        hash = mix(hash, m_labels[place]);
        for (const Read& read : reads(place))
            hash = mix(hash, codeOf(read, place, begin));
    }
    return hash;
}

} // namespace tensorloom
