#pragma once

#include "engine/graph/model.h"

#include <span>
#include <vector>

namespace tensorloom {

struct Shapes;

// The graph's ops, but for those that make literals, producers first. The order depends on the wiring alone, and
// equal blocks come out as equal runs. On a cycle, only the wire that closes it runs backwards.
std::vector<OpId> canonicalOrder(const Model& model, GraphId graph);

// A graph in canonical order, written so that two runs of ops can be compared without names.
class OpSequence {
public:
    // An operand, as the place where its tensor was last made or read.
    struct Read {
        int previous = -1;     // -1 for a literal, an operand left out, and a tensor's first mention
        int slot = 0;          // the operand there, or -1 - the result
        bool isShared = false; // like an attention mask, the tensor is read by many blocks
    };

    OpSequence(const Model& model, GraphId graph, const Shapes* shapes);

    int size() const { return static_cast<int>(m_order.size()); }
    const std::vector<OpId>& order() const { return m_order; }
    std::span<const Read> reads(int place) const {
        return std::span(m_reads).subspan(m_firstRead[place], m_firstRead[place + 1] - m_firstRead[place]);
    }

    // Whether two runs have the same ops and inner wiring, and read outer tensors in the same pattern.
    bool matches(int first, int second, int length) const;
    // Equal for runs that match.
    uint64_t hash(int begin, int end) const;

private:
    std::vector<OpId> m_order;
    std::vector<int> m_labels; // equal for ops that differ in their wiring at most
    std::vector<Read> m_reads;
    std::vector<int> m_firstRead;
};

} // namespace tensorloom
