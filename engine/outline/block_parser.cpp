// A periodic graph repeats from any starting op, but people cut it where the fewest wires cross. So the sequence
// is parsed in two steps.
//
// 1. Split. A run is cut wherever the fewest of its own wires cross, and so is each piece. Only a run's own wires
//    count, so equal runs are split alike wherever they stand.
//
//          .-----------------.          .--------------.
//        --+- attention ... Add | Norm -+- dense ... Add | Norm | ...
//
// 2. Join. Neighbouring pieces that occur together more than once become one piece, the commonest pair first, as
//    in Re-Pair compression. Weak seams close before strong ones, so a Norm joins the block that it ends before
//    two blocks join into a layer. A piece never joins its own kind: that is a stack, not a larger block.
//
// The weak case: a block is missed where a foreign op stands in the middle of its run.

#include "engine/outline/block_parser.h"

#include "engine/graph/literals.h"

#include <algorithm>
#include <unordered_map>

namespace tensorloom {
namespace {

constexpr int kDeepestSplit = 20;
constexpr int kLongestWire = 600; // in ops; longer ones pass by blocks rather than belong to one
constexpr int kMostRounds = 48;   // of joining, for each kind of seam
constexpr int kSubstantialOps = 3;
constexpr int kSublayerOps = 5;

// How much the gap before an op looks like the start of a block.
enum class Seam { Plain, BeforeWeights, AfterFork };

class BlockParser {
public:
    BlockParser(const Model& model, const OpSequence& sequence) : m_model(model), m_sequence(sequence) {}

    std::vector<BlockClass> parse(const std::stop_token& stop) {
        split(stop);
        for (const Seam strongest : {Seam::Plain, Seam::BeforeWeights, Seam::AfterFork})
            for (int round = 0; round < kMostRounds && !stop.stop_requested(); ++round)
                if (!joinPairs(strongest))
                    break;
        for (BlockClass& blocks : m_classes) {
            std::ranges::sort(blocks.starts);
            blocks.starts.erase(std::ranges::unique(blocks.starts).begin(), blocks.starts.end());
        }
        return std::move(m_classes);
    }

private:
    static constexpr int kUnknown = -2;

    // The pieces of all splits stand in one list, those of each split side by side.
    struct Piece {
        int begin = 0;
        int end = 0;
        int kind = 0; // its class
        bool isLast = false;
        Seam seam = Seam::Plain; // before it
        bool spansFork = false;  // it was joined across such a seam
        int pairKind = kUnknown; // the class of it and the next piece together; -1 where they cannot join

        int size() const { return end - begin; }
    };

    int classOf(int begin, int end) {
        for (uint64_t hash = m_sequence.hash(begin, end);; ++hash) {
            const auto [found, isNew] = m_classByHash.try_emplace(hash, static_cast<int>(m_classes.size()));
            const int kind = found->second;
            if (isNew) {
                m_classes.push_back({.size = end - begin});
                m_examples.push_back(begin);
            }
            if (isNew ||
                (m_classes[kind].size == end - begin && m_sequence.matches(m_examples[kind], begin, end - begin)))
                return kind;
        }
    }

    Seam seamBefore(int place) const {
        if (place > 0)
            for (const TensorId result : m_model[m_sequence.order()[place - 1]].results)
                if (result && m_model[result].readers.size() > 1 &&
                    m_model[result].readers.front().op != m_model[result].readers.back().op)
                    return Seam::AfterFork;
        for (const TensorId operand : m_model[m_sequence.order()[place]].operands)
            if (const Stored weights = operand ? literalValue(m_model, operand) : nullptr;
                weights && weights->shape().size() > 1)
                return Seam::BeforeWeights;
        return Seam::Plain;
    }

    // How many of the run's own wires cross the gap after each of its ops but the last.
    std::vector<int> widths(int begin, int end) const {
        std::vector<int> crossing(end - begin);
        for (int place = begin; place < end; ++place) {
            for (const OpSequence::Read& read : m_sequence.reads(place)) {
                if (read.previous >= begin && !read.isShared && place - read.previous <= kLongestWire) {
                    ++crossing[read.previous - begin];
                    --crossing[place - begin];
                }
            }
        }
        crossing.pop_back();
        for (size_t gap = 1; gap < crossing.size(); ++gap)
            crossing[gap] += crossing[gap - 1];
        return crossing;
    }

    void split(const std::stop_token& stop) {
        std::vector<Seam> seams;
        for (int place = 0; place < m_sequence.size(); ++place)
            seams.push_back(seamBefore(place));
        std::vector<std::tuple<int, int, int>> pending{{0, m_sequence.size(), 0}};
        while (!pending.empty() && !stop.stop_requested()) {
            const auto [begin, end, depth] = pending.back();
            pending.pop_back();
            if (end - begin < 2)
                continue;
            const std::vector<int> crossing = widths(begin, end);
            const int fewest = std::ranges::min(crossing);
            for (int from = begin, to = begin + 1; to <= end; ++to) {
                if (to < end && crossing[to - 1 - begin] > fewest && depth < kDeepestSplit)
                    continue;
                m_pieces.push_back({from, to, classOf(from, to), to == end, seams[from]});
                m_classes[m_pieces.back().kind].starts.push_back(from);
                pending.emplace_back(from, to, depth + 1);
                from = to;
            }
        }
    }

    // The tensors that pass from one piece to the next. Reading the same mask does not count.
    int wiresBetween(const Piece& first, const Piece& second) const {
        int wires = 0;
        for (int place = second.begin; place < second.end; ++place)
            for (const OpSequence::Read& read : m_sequence.reads(place))
                wires += read.previous >= first.begin && read.previous < first.end && (!read.isShared || read.slot < 0);
        return wires;
    }

    // The pairs that may join across seams up to `strongest`, by class, as the places of their first pieces.
    // The commonest class comes first; of two, the one that ends later, since it is first layers that differ.
    std::vector<std::vector<int>> candidatePairs(Seam strongest) {
        std::vector<int> occurrences(m_classes.size());
        std::vector<bool> stacks(m_classes.size());
        std::vector<std::pair<int, int>> pairs;
        for (int at = 0; at < std::ssize(m_pieces); ++at) {
            Piece& piece = m_pieces[at];
            ++occurrences[piece.kind];
            if (piece.isLast)
                continue;
            const Piece& next = m_pieces[at + 1];
            if (next.kind == piece.kind) {
                stacks[piece.kind] = true;
            } else if (next.seam <= strongest) {
                if (piece.pairKind == kUnknown)
                    piece.pairKind = wiresBetween(piece, next) > 0 ? classOf(piece.begin, next.end) : -1;
                if (piece.pairKind >= 0)
                    pairs.emplace_back(piece.pairKind, at);
            }
        }
        std::ranges::sort(pairs);

        std::vector<std::vector<int>> candidates;
        for (size_t from = 0, to = 0; from < pairs.size(); from = to) {
            while (to < pairs.size() && pairs[to].first == pairs[from].first)
                ++to;
            // A block in its own right is absorbed only by a pair that it nearly always stands in.
            bool hasBlock = false;
            bool absorbsBlock = false;
            bool breaksStack = false;
            for (const Piece& side : std::span(m_pieces).subspan(pairs[from].second, 2)) {
                if (side.size() >= kSubstantialOps) {
                    hasBlock = true;
                    absorbsBlock |= 4 * static_cast<int>(to - from) >= 3 * occurrences[side.kind];
                    breaksStack |= stacks[side.kind] && m_pieces[pairs[from].second + 1].seam != Seam::Plain;
                }
            }
            if (to - from < 2 || breaksStack || (hasBlock && !absorbsBlock))
                continue;
            candidates.emplace_back();
            for (size_t pair = from; pair < to; ++pair)
                candidates.back().push_back(pairs[pair].second);
        }
        std::ranges::sort(candidates, std::greater(), [&](const std::vector<int>& places) {
            return std::tuple(places.size(), m_pieces[places.back() + 1].end, places.back());
        });
        return candidates;
    }

    // Joins every class of pairs that no commoner class competes with. False where there is none.
    bool joinPairs(Seam strongest) {
        const std::vector<std::vector<int>> candidates = candidatePairs(strongest);
        std::vector<size_t> claims(m_pieces.size()); // the count of the commonest class that wants each piece
        std::vector<bool> joinsNext(m_pieces.size());
        for (const std::vector<int>& places : candidates) {
            const auto isFree = [&](int at) { return std::max(claims[at], claims[at + 1]) <= places.size(); };
            const bool joins = std::ranges::all_of(places, isFree);
            for (const int at : places) {
                if (joins && isFree(at)) {
                    joinsNext[at] = true;
                    claims[at] = claims[at + 1] = SIZE_MAX;
                }
                claims[at] = std::max(claims[at], places.size());
                claims[at + 1] = std::max(claims[at + 1], places.size());
            }
        }

        size_t kept = 0;
        for (size_t at = 0; at < m_pieces.size(); ++at, ++kept) {
            if (!joinsNext[at]) {
                m_pieces[kept] = m_pieces[at];
                continue;
            }
            m_pieces[kept] = join(m_pieces[at], m_pieces[at + 1]);
            if (kept > 0)
                m_pieces[kept - 1].pairKind = kUnknown;
            ++at;
        }
        m_pieces.resize(kept);
        return !candidates.empty();
    }

    Piece join(const Piece& first, const Piece& second) {
        const bool joinsSublayers = second.seam == Seam::AfterFork &&
                                    std::min(first.size(), second.size()) >= kSublayerOps &&
                                    wiresBetween(first, second) == 1;
        for (const Piece* side : {&first, &second})
            m_classes[side->kind].isSublayer |= joinsSublayers && !side->spansFork;
        m_classes[first.pairKind].starts.push_back(first.begin);
        return {first.begin,   second.end, first.pairKind,
                second.isLast, first.seam, joinsSublayers || first.spansFork || second.spansFork};
    }

    const Model& m_model;
    const OpSequence& m_sequence;
    std::vector<Piece> m_pieces;
    std::vector<BlockClass> m_classes;
    std::vector<int> m_examples; // where each class was first seen
    std::unordered_map<uint64_t, int> m_classByHash;
};

} // namespace

std::vector<BlockClass> parseBlocks(const Model& model, const OpSequence& sequence, const std::stop_token& stop) {
    return BlockParser(model, sequence).parse(stop);
}

} // namespace tensorloom
