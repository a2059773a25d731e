// Branch and bound for a given height, on the ideas of MiniMalloc (Moffitt, ASPLOS 2023). Any packing can be let fall
// until each block rests on the floor or on another, and such a packing can be built from the bottom up. So each
// unplaced block keeps the lowest offset still open to it, and the search takes a block for which that is least:
// either it goes there, which lifts the blocks that are live with it, or it must later rest on one of them.
//
// Time is cut into sections, in each of which the same blocks are live. What is unplaced in a section stacks up from
// the lowest offset open to any of it, and a branch fails once that stack passes the height:
//
//     height  - - - - - - - - - - - -
//                  +-----+               unplaced in this section
//                  |     |
//             +----+-----+--+            its lowest open offset
//             |   placed    +------+
//
// A failure names the sections that caused it, and choices that touched none of them are undone without trying their
// other branch. Short runs restart with the blocks of the sections that failed most moved up in turn.

#include "engine/schedule/arena_search.h"

#include <algorithm>
#include <cmath>

namespace tensorloom::scheduling {
namespace {

// Sections, both ends included.
struct SectionRange {
    int first = INT32_MAX;
    int last = -1;

    bool meets(SectionRange other) const { return first <= other.last && other.first <= last; }
    void cover(SectionRange other) { *this = {std::min(first, other.first), std::max(last, other.last)}; }
};

struct Sections {
    std::vector<SectionRange> spans; // by block
    std::vector<int64_t> loads;      // by section
    AdjacencyLists blocks;           // by section
};

// A section ends only where a block starts after another has ended: the rest hold nothing that a neighbour does not.
Sections sectionsOf(std::span<const Block> blocks) {
    std::vector<int> ends;
    for (const Block& block : blocks)
        ends.push_back(block.last);
    std::ranges::sort(ends);
    std::vector<int> steps; // one within each section
    auto nextEnd = ends.begin();
    for (const Block& block : blocks) {
        if (steps.empty() || *nextEnd < block.first)
            steps.emplace_back();
        steps.back() = block.first;
        nextEnd = std::lower_bound(nextEnd, ends.end(), block.first);
    }

    Sections sections{.loads = std::vector<int64_t>(steps.size())};
    std::vector<IndexPair> members;
    for (int index = 0; const Block& block : blocks) {
        const SectionRange span{static_cast<int>(std::ranges::lower_bound(steps, block.first) - steps.begin()),
                                static_cast<int>(std::ranges::upper_bound(steps, block.last) - steps.begin()) - 1};
        for (int section = span.first; section <= span.last; ++section) {
            sections.loads[section] += block.size;
            members.emplace_back(section, index);
        }
        sections.spans.push_back(span);
        ++index;
    }
    sections.blocks = {static_cast<int>(steps.size()), static_cast<int>(blocks.size()), members};
    return sections;
}

class PackingSearch {
public:
    enum class Outcome { Packed, Impossible, GaveUp };

    explicit PackingSearch(std::span<const Block> blocks)
        : m_blocks(blocks), m_conflicts(conflictsOf(blocks)), m_sections(sectionsOf(blocks)),
          m_failures(m_sections.loads.size()) {}

    const Sections& sections() const { return m_sections; }
    // How often each section failed in the last run.
    const std::vector<int>& failures() const { return m_failures; }

    // Of the blocks with the lowest open offset, the one with the lowest rank is tried first.
    Outcome run(int64_t height, std::vector<int> ranks, int64_t mostFailures, Budget& budget) {
        reset(height, std::move(ranks));
        for (int64_t failures = 0;;) {
            budget.spend(std::exchange(m_work, 0));
            if (budget.isSpent() || failures > mostFailures)
                return Outcome::GaveUp;
            const int block = lowestBlock();
            if (block < 0)
                return Outcome::Packed;
            const bool mayRest = !m_states[block].isFloating;
            m_choices.push_back({block, m_trail.size(), mayRest});
            for (bool holds = mayRest ? place(block) : lift(block); !holds; holds = lift(m_choices.back().block)) {
                ++failures;
                if (!backtrack())
                    return Outcome::Impossible;
            }
        }
    }

    Packing packing() const {
        Packing result{m_offsets};
        for (size_t block = 0; block < m_blocks.size(); ++block)
            result.height = std::max(result.height, m_offsets[block] + m_blocks[block].size);
        return result;
    }

private:
    static constexpr int64_t kPlaced = INT64_MAX / 2;
    static constexpr int kGroupSize = 32;

    struct BlockState {
        int64_t lowest = 0;      // the offset; kPlaced once it is placed
        bool isFloating = false; // nothing lies directly under that offset yet
    };

    struct Change {
        int block;
        BlockState former;
    };

    struct Choice {
        int block;
        size_t trailSize;
        bool isPlacing;     // the first branch
        SectionRange blame; // for the failure of the first branch
    };

    void reset(int64_t height, std::vector<int> ranks) {
        m_height = height;
        m_ranks = std::move(ranks);
        m_states.assign(m_blocks.size(), {});
        m_offsets.assign(m_blocks.size(), 0);
        m_unplaced = m_sections.loads;
        m_witnesses.clear();
        for (int section = 0; section < m_sections.blocks.size(); ++section)
            m_witnesses.push_back(m_sections.blocks[section].front());
        m_groupLowest.assign((m_blocks.size() + kGroupSize - 1) / kGroupSize, -1);
        std::ranges::fill(m_failures, 0);
        m_trail.clear();
        m_choices.clear();
    }

    bool goesBefore(int block, int other) const {
        const BlockState& a = m_states[block];
        const BlockState& b = m_states[other];
        if (a.lowest != b.lowest)
            return a.lowest < b.lowest;
        return a.isFloating != b.isFloating ? b.isFloating : m_ranks[block] < m_ranks[other];
    }

    // Each group of blocks remembers its lowest until one of them changes. Returns -1 when all are placed.
    int lowestBlock() {
        int lowest = 0;
        for (int group = 0; group < std::ssize(m_groupLowest); ++group) {
            int& ofGroup = m_groupLowest[group];
            if (ofGroup < 0) {
                ofGroup = group * kGroupSize;
                const int end = std::min<int>(ofGroup + kGroupSize, m_blocks.size());
                for (int block = ofGroup + 1; block < end; ++block)
                    ofGroup = goesBefore(block, ofGroup) ? block : ofGroup;
                m_work += kGroupSize / 2;
            }
            lowest = goesBefore(ofGroup, lowest) ? ofGroup : lowest;
        }
        m_work += std::ssize(m_groupLowest);
        return m_states[lowest].lowest == kPlaced ? -1 : lowest;
    }

    void change(int block, BlockState state) {
        m_trail.push_back({block, std::exchange(m_states[block], state)});
        m_groupLowest[block / kGroupSize] = -1;
    }

    void addUnplaced(int block, int64_t size) {
        const SectionRange span = m_sections.spans[block];
        for (int section = span.first; section <= span.last; ++section)
            m_unplaced[section] += size;
    }

    bool place(int block) {
        m_offsets[block] = m_states[block].lowest;
        const int64_t top = m_offsets[block] + m_blocks[block].size;
        change(block, {kPlaced});
        addUnplaced(block, -m_blocks[block].size);
        SectionRange touched = m_sections.spans[block];
        m_work += std::ssize(m_conflicts[block]);
        for (const int other : m_conflicts[block]) {
            if (m_states[other].lowest > top || (m_states[other].lowest == top && !m_states[other].isFloating))
                continue;
            change(other, {top});
            touched.cover(m_sections.spans[other]);
            if (top + m_blocks[other].size > m_height) {
                m_blame = m_sections.spans[other];
                return false;
            }
        }
        return fits(touched);
    }

    // The block does not lie at its lowest offset, so it rests on one that is still unplaced.
    bool lift(int block) {
        int64_t lowest = kPlaced;
        m_work += std::ssize(m_conflicts[block]);
        for (const int other : m_conflicts[block])
            lowest = std::min(lowest, m_states[other].lowest + m_blocks[other].size);
        m_blame = m_sections.spans[block];
        if (lowest + m_blocks[block].size > m_height)
            return false;
        change(block, {lowest, true});
        return fits(m_sections.spans[block]);
    }

    // Each section remembers a block that is low enough, and looks for another only when that no longer is.
    bool fits(SectionRange span) {
        m_work += span.last - span.first + 1;
        for (int section = span.first; section <= span.last; ++section) {
            const auto isLowEnough = [&, room = m_height - m_unplaced[section]](int block) {
                return m_states[block].lowest <= room;
            };
            if (m_unplaced[section] == 0 || isLowEnough(m_witnesses[section]))
                continue;
            if (section > 0 && m_sections.spans[m_witnesses[section - 1]].last >= section &&
                isLowEnough(m_witnesses[section - 1])) {
                m_witnesses[section] = m_witnesses[section - 1];
                continue;
            }
            const std::span<const int> blocks = m_sections.blocks[section];
            const auto found = std::ranges::find_if(blocks, isLowEnough);
            m_work += (found - blocks.begin()) / 2;
            if (found == blocks.end()) {
                m_blame = {section, section};
                ++m_failures[section];
                return false;
            }
            m_witnesses[section] = *found;
        }
        return true;
    }

    // Undoes choices back to the latest one that bears on the failure and has its second branch left.
    bool backtrack() {
        for (; !m_choices.empty(); m_choices.pop_back()) {
            Choice& choice = m_choices.back();
            bool isToBlame = m_sections.spans[choice.block].meets(m_blame);
            for (; m_trail.size() > choice.trailSize; m_trail.pop_back()) {
                const auto& [block, former] = m_trail.back();
                isToBlame = isToBlame || m_sections.spans[block].meets(m_blame);
                if (std::exchange(m_states[block], former).lowest == kPlaced)
                    addUnplaced(block, m_blocks[block].size);
                m_groupLowest[block / kGroupSize] = -1;
                ++m_work;
            }
            if (!isToBlame)
                continue;
            if (std::exchange(choice.isPlacing, false)) {
                choice.blame = m_blame;
                return true;
            }
            m_blame.cover(choice.blame);
            m_blame.cover(m_sections.spans[choice.block]);
        }
        return false;
    }

    std::span<const Block> m_blocks;
    AdjacencyLists m_conflicts;
    Sections m_sections;
    std::vector<int> m_failures;

    int64_t m_height = 0;
    std::vector<int> m_ranks;
    std::vector<BlockState> m_states;
    std::vector<int64_t> m_offsets;
    std::vector<int64_t> m_unplaced; // by section
    std::vector<int> m_witnesses;    // by section
    std::vector<int> m_groupLowest;
    std::vector<Change> m_trail;
    std::vector<Choice> m_choices;
    SectionRange m_blame;
    int64_t m_work = 0;
};

// Which blocks to try first: by a random blend of length, size, the load of their fullest section, and past failures.
std::vector<int> drawRanks(std::span<const Block> blocks, const Sections& sections, const std::vector<double>& trouble,
                           Random& random) {
    const double bySize = random.fraction();
    const double byLoad = random.below(2) == 0 ? 0 : 20 * random.fraction();
    const double byTrouble = 2 * random.fraction();
    const double noise = random.fraction() / 2;
    std::vector<std::pair<double, int>> keys;
    for (int block = 0; block < std::ssize(blocks); ++block) {
        const SectionRange span = sections.spans[block];
        int64_t load = 0;
        double failures = 0;
        for (int section = span.first; section <= span.last; ++section) {
            load = std::max(load, sections.loads[section]);
            failures += trouble[section];
        }
        keys.emplace_back(-(std::log(span.last - span.first + 1) + bySize * std::log(blocks[block].size) +
                            byLoad * std::log(load) + byTrouble * std::log(0.1 + failures) + noise * random.fraction()),
                          block);
    }
    std::ranges::sort(keys);
    std::vector<int> ranks(blocks.size());
    for (int rank = 0; rank < std::ssize(keys); ++rank)
        ranks[keys[rank].second] = rank;
    return ranks;
}

} // namespace

Packing searchPacking(std::span<const Block> blocks, Packing start, Budget& budget,
                      const std::function<void(const Packing&)>& onProgress) {
    constexpr int64_t kMostConflicts = 6'000'000;
    constexpr int64_t kFailuresOfShortRun = 100;
    constexpr double kMemoryOfTrouble = 0.9;
    Packing best = std::move(start);
    int64_t lowest = loadOf(blocks);
    if (best.height <= lowest || budget.isSpent())
        return best;
    const int64_t conflicts = countConflicts(blocks);
    const int64_t setUpWork = 12 * conflicts + 200 * std::ssize(blocks);
    if (conflicts > kMostConflicts || 2 * setUpWork > budget.workLeft())
        return best;
    budget.spend(setUpWork);
    int64_t unit = 0;
    for (const Block& block : blocks)
        unit = std::gcd(unit, block.size);

    PackingSearch search(blocks);
    Random random(1);
    std::vector<double> trouble(search.sections().loads.size());
    int64_t nextReport = 0;
    for (int64_t run = 1; best.height > lowest && !budget.isSpent(); ++run) {
        const int64_t gap = (best.height - lowest) / unit;
        const int halvings = random.below(2) == 0 ? 0 : random.below(5);
        const int64_t height = best.height - unit * std::max<int64_t>(gap >> halvings, 1);
        const int64_t mostFailures = kFailuresOfShortRun * (run & -run);
        budget.spend(search.sections().blocks.itemCount() / 2 + 40 * std::ssize(blocks));
        switch (search.run(height, drawRanks(blocks, search.sections(), trouble, random), mostFailures, budget)) {
        case PackingSearch::Outcome::Packed:
            best = search.packing();
            if (onProgress && budget.spent() >= nextReport) {
                nextReport = budget.spent() + Budget::kWorkPerEffort / 8;
                onProgress(best);
            }
            break;
        case PackingSearch::Outcome::Impossible: lowest = height + unit; break;
        case PackingSearch::Outcome::GaveUp:
            for (size_t section = 0; section < trouble.size(); ++section)
                trouble[section] = kMemoryOfTrouble * trouble[section] +
                                   search.failures()[section] / static_cast<double>(mostFailures);
        }
    }
    return best;
}

} // namespace tensorloom::scheduling
