#include "engine/schedule/arena.h"

#include <algorithm>
#include <map>
#include <queue>
#include <set>

namespace tensorloom::scheduling {
namespace {

// The gaps of an arena that grows when none of them is large enough.
class FreeSpace {
public:
    int64_t height() const { return m_height; }

    // From the smallest gap that fits.
    int64_t take(int64_t size) {
        if (const auto fit = m_bySize.lower_bound({size, 0}); fit != m_bySize.end()) {
            const auto [gapSize, offset] = *fit;
            remove(offset);
            if (gapSize > size)
                add(offset + size, gapSize - size);
            return offset;
        }
        const int64_t offset = startOfGapBelow(m_height);
        m_height = offset + size;
        return offset;
    }

    void release(int64_t offset, int64_t size) {
        const int64_t end = offset + size + (m_sizes.contains(offset + size) ? remove(offset + size) : 0);
        const int64_t start = startOfGapBelow(offset);
        add(start, end - start);
    }

private:
    void add(int64_t offset, int64_t size) {
        m_sizes.emplace(offset, size);
        m_bySize.emplace(size, offset);
    }

    int64_t remove(int64_t offset) {
        const int64_t size = m_sizes.extract(offset).mapped();
        m_bySize.erase({size, offset});
        return size;
    }

    // Takes the gap that ends at `offset`, if there is one.
    int64_t startOfGapBelow(int64_t offset) {
        auto gap = m_sizes.lower_bound(offset);
        if (gap == m_sizes.begin())
            return offset;
        --gap;
        return gap->first + gap->second == offset ? offset - remove(gap->first) : offset;
    }

    std::map<int64_t, int64_t> m_sizes; // by offset
    std::set<std::pair<int64_t, int64_t>> m_bySize;
    int64_t m_height = 0;
};

// As an allocator would, step by step. It needs no list of conflicts, so it suits any number of live blocks.
Packing packInTime(std::span<const Block> blocks) {
    Packing packing{std::vector<int64_t>(blocks.size())};
    FreeSpace space;
    std::priority_queue<IndexPair, std::vector<IndexPair>, std::greater<>> live; // last step, block
    for (int block = 0; block < std::ssize(blocks); ++block) {
        for (; !live.empty() && live.top().first < blocks[block].first; live.pop())
            space.release(packing.offsets[live.top().second], blocks[live.top().second].size);
        packing.offsets[block] = space.take(blocks[block].size);
        live.emplace(blocks[block].last, block);
    }
    packing.height = space.height();
    return packing;
}

// Each block in turn, the greatest `key` first, goes to the lowest place that is free throughout its life.
template <class Key>
Packing packInTurn(std::span<const Block> blocks, const AdjacencyLists& conflicts, Key key) {
    std::vector<int> turns = identityPermutation(blocks.size());
    std::ranges::stable_sort(turns, std::greater(), [&](int block) { return key(blocks[block]); });
    Packing packing{std::vector<int64_t>(blocks.size(), -1)};
    std::vector<std::pair<int64_t, int64_t>> taken;
    for (const int block : turns) {
        taken.clear();
        for (const int other : conflicts[block])
            if (packing.offsets[other] >= 0)
                taken.emplace_back(packing.offsets[other], packing.offsets[other] + blocks[other].size);
        packing.offsets[block] = firstFit(taken, blocks[block].size);
        packing.height = std::max(packing.height, packing.offsets[block] + blocks[block].size);
    }
    return packing;
}

// One past the last block that starts while `block` is live.
int endOfConflicts(std::span<const Block> blocks, int block) {
    return static_cast<int>(std::ranges::upper_bound(blocks, blocks[block].last, {}, &Block::first) - blocks.begin());
}

} // namespace

int64_t firstFit(std::span<std::pair<int64_t, int64_t>> taken, int64_t size) {
    std::ranges::sort(taken);
    int64_t offset = 0;
    for (const auto& [start, end] : taken) {
        if (start - offset >= size)
            break;
        offset = std::max(offset, end);
    }
    return offset;
}

int64_t loadOf(std::span<const Block> blocks) {
    if (blocks.empty())
        return 0;
    std::vector<int64_t> changes(std::ranges::max(blocks, {}, &Block::last).last + 2);
    for (const Block& block : blocks) {
        changes[block.first] += block.size;
        changes[block.last + 1] -= block.size;
    }
    std::partial_sum(changes.begin(), changes.end(), changes.begin());
    return std::ranges::max(changes);
}

int64_t countConflicts(std::span<const Block> blocks) {
    int64_t count = 0;
    for (int block = 0; block < std::ssize(blocks); ++block)
        count += endOfConflicts(blocks, block) - block - 1;
    return count;
}

AdjacencyLists conflictsOf(std::span<const Block> blocks) {
    const int count = static_cast<int>(blocks.size());
    std::vector<IndexPair> pairs;
    for (int block = 0; block < count; ++block) {
        for (int other = block + 1; other < count && blocks[other].first <= blocks[block].last; ++other) {
            pairs.emplace_back(block, other);
            pairs.emplace_back(other, block);
        }
    }
    return {count, count, pairs};
}

Packing packGreedily(std::span<const Block> blocks) {
    constexpr int64_t kFreeConflicts = 100'000;
    constexpr int64_t kConflictsPerBlock = 12;
    const int64_t load = loadOf(blocks);
    Packing best = packInTime(blocks);
    if (best.height == load || countConflicts(blocks) > kFreeConflicts + kConflictsPerBlock * std::ssize(blocks))
        return best;

    const AdjacencyLists conflicts = conflictsOf(blocks);
    const auto consider = [&](auto key) {
        if (best.height > load)
            if (Packing packing = packInTurn(blocks, conflicts, key); packing.height < best.height)
                best = std::move(packing);
    };
    consider([](const Block& block) { return block.size; });
    consider([](const Block& block) { return static_cast<double>(block.size) * (block.last - block.first + 1); });
    return best;
}

} // namespace tensorloom::scheduling
