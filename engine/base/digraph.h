#pragma once

// Directed graphs whose nodes are the numbers from 0, and orders of such nodes. Nothing here recurses.

#include <functional>
#include <numeric>
#include <queue>
#include <ranges>
#include <span>
#include <utility>
#include <vector>

namespace tensorloom {

using IndexPair = std::pair<int, int>;

// A list of numbers for each of 0 to size(), in one block of memory.
class AdjacencyLists {
public:
    AdjacencyLists() = default;
    // Each pair is a list and an item of it. Items keep their order, and repeats within a list are dropped.
    // `itemCount` is above every item.
    AdjacencyLists(int count, int itemCount, std::span<const IndexPair> pairs)
        : m_starts(count + 1), m_items(pairs.size()) {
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

    std::vector<IndexPair> pairs() const {
        std::vector<IndexPair> all;
        all.reserve(m_items.size());
        for (int list = 0; list < size(); ++list)
            for (const int item : (*this)[list])
                all.emplace_back(list, item);
        return all;
    }

    // For each of `count` items, the lists that hold it, in rising order.
    AdjacencyLists inverted(int count) const {
        std::vector<IndexPair> swapped = pairs();
        for (auto& [list, item] : swapped)
            std::swap(list, item);
        return {count, size(), swapped};
    }

private:
    std::vector<int> m_starts{0};
    std::vector<int> m_items;
};

inline std::vector<int> identityPermutation(size_t count) {
    std::vector<int> numbers(count);
    std::ranges::iota(numbers, 0);
    return numbers;
}

// For each node its place in `order`, or the reverse.
inline std::vector<int> inversePermutation(std::span<const int> order) {
    std::vector<int> inverse(order.size());
    for (int place = 0; place < std::ssize(order); ++place)
        inverse[order[place]] = place;
    return inverse;
}

// Of the ready nodes, the one with the lowest key goes first, and then the lowest number. `keyOf` is asked as each
// becomes ready. Nodes on or after a cycle are left out.
std::vector<int> topologicalOrder(int count, const auto& successorsOf, auto keyOf) {
    std::vector<int> waiting(count);
    for (int node = 0; node < count; ++node)
        for (const int next : successorsOf(node))
            ++waiting[next];
    using Entry = std::pair<decltype(keyOf(0)), int>;
    std::priority_queue<Entry, std::vector<Entry>, std::greater<>> ready;
    for (int node = 0; node < count; ++node)
        if (waiting[node] == 0)
            ready.emplace(keyOf(node), node);
    std::vector<int> order;
    while (!ready.empty()) {
        order.push_back(ready.top().second);
        ready.pop();
        for (const int next : successorsOf(order.back()))
            if (--waiting[next] == 0)
                ready.emplace(keyOf(next), next);
    }
    return order;
}

// Nodes go in the order in which they become ready.
std::vector<int> topologicalOrder(int count, const auto& successorsOf) {
    return topologicalOrder(count, successorsOf, [turn = 0](int) mutable { return turn++; });
}

// A depth-first walk that takes the roots, and each node's neighbours, in the order given. A node is listed after all
// that it leads to.
std::vector<int> postOrder(int count, std::span<const int> roots, const auto& neighboursOf) {
    std::vector<int> order;
    std::vector<bool> isVisited(count);
    std::vector<std::pair<int, bool>> pending; // a node, and whether its neighbours are done
    for (const int root : roots) {
        for (pending.emplace_back(root, false); !pending.empty();) {
            const auto [node, isDone] = pending.back();
            pending.pop_back();
            if (isDone) {
                order.push_back(node);
            } else if (!isVisited[node]) {
                isVisited[node] = true;
                pending.emplace_back(node, true);
                for (const int next : neighboursOf(node) | std::views::reverse)
                    pending.emplace_back(next, false);
            }
        }
    }
    return order;
}

} // namespace tensorloom
