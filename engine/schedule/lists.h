#pragma once

#include <numeric>
#include <span>
#include <utility>
#include <vector>

namespace tensorloom::scheduling {

// A list of numbers for each of 0 to size(), in one block of memory.
class Lists {
public:
    using Pair = std::pair<int, int>; // a list, and an item of it

    Lists() = default;
    // Items keep their order. Repeats within a list are dropped; `itemCount` is above every item.
    Lists(int count, int itemCount, std::span<const Pair> pairs) : m_starts(count + 1), m_items(pairs.size()) {
        for (const auto& [list, item] : pairs)
            ++m_starts[list + 1];
        std::partial_sum(m_starts.begin(), m_starts.end(), m_starts.begin());
        std::vector<int> ends = m_starts;
        for (const auto& [list, item] : pairs)
            m_items[ends[list]++] = item;

        std::vector<int> lastList(itemCount, -1);
        int kept = 0;
        for (int list = 0; list < count; ++list)
            for (int at = std::exchange(m_starts[list], kept); at < ends[list]; ++at)
                if (std::exchange(lastList[m_items[at]], list) != list)
                    m_items[kept++] = m_items[at];
        m_starts[count] = kept;
        m_items.resize(kept);
    }

    int size() const { return static_cast<int>(m_starts.size()) - 1; }
    int itemCount() const { return static_cast<int>(m_items.size()); }
    std::span<const int> operator[](int list) const {
        return {m_items.data() + m_starts[list], m_items.data() + m_starts[list + 1]};
    }

    std::vector<Pair> pairs() const {
        std::vector<Pair> all;
        all.reserve(m_items.size());
        for (int list = 0; list < size(); ++list)
            for (const int item : (*this)[list])
                all.emplace_back(list, item);
        return all;
    }

    // For each of `count` items, the lists that hold it, in rising order.
    Lists inverted(int count) const {
        std::vector<Pair> swapped = pairs();
        for (auto& [list, item] : swapped)
            std::swap(list, item);
        return {count, size(), swapped};
    }

private:
    std::vector<int> m_starts{0};
    std::vector<int> m_items;
};

} // namespace tensorloom::scheduling
