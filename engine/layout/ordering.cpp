// The first order comes from walking up from the outputs in operand order, which draws any tree without crossings.
// Barycentre sweeps and swaps of neighbours then improve it. A row with a single vertex shields the rows above it
// from those below, so each stretch between two such rows keeps its own best order, and an edit cannot reshuffle
// another stretch.

#include "engine/layout/layers.h"

#include <ranges>

namespace tensorloom::layout {
namespace {

constexpr int kSweeps = 8;
constexpr int kSwapPasses = 4;
constexpr size_t kMostSwapComparisons = 4096;

class RowOrder {
public:
    explicit RowOrder(Layers& layers) : m_layers(layers), m_vertices(layers.vertices), m_rows(layers.rows) {}

    void walkUp() {
        std::vector<int> pending;
        for (int vertex = m_layers.nodeCount - 1; vertex >= 0; --vertex)
            if (m_vertices[vertex].down.empty())
                pending.push_back(vertex);
        std::ranges::stable_sort(pending, {}, [&](int vertex) { return m_vertices[vertex].row; });

        std::vector<bool> isPlaced(m_vertices.size());
        while (!pending.empty()) {
            const int index = pending.back();
            pending.pop_back();
            if (isPlaced[index])
                continue;
            isPlaced[index] = true;
            Vertex& vertex = m_vertices[index];
            vertex.column = static_cast<int>(m_rows[vertex.row].size());
            m_rows[vertex.row].push_back(index);
            std::ranges::stable_sort(vertex.up, {}, [&](int segment) { return m_layers.segments[segment].lowerShare; });
            for (const int segment : vertex.up | std::views::reverse)
                pending.push_back(m_layers.segments[segment].upper);
        }
    }

    // Both rows are included.
    void improve(int first, int last, const std::stop_token& stop) {
        int64_t fewest = crossings(first, last);
        if (fewest == 0)
            return;
        std::vector<std::vector<int>> best(m_rows.begin() + first, m_rows.begin() + last + 1);
        for (int sweep = 0; sweep <= kSweeps && fewest > 0 && !stop.stop_requested(); ++sweep) {
            for (int step = 1; sweep > 0 && step <= last - first; ++step)
                sortRow(sweep % 2 == 1 ? first + step : last - step, sweep % 2 == 1);
            for (int pass = 0; pass < kSwapPasses; ++pass)
                if (!swapNeighbours(first, last, sweep > kSweeps / 2 && pass == 0))
                    break;
            if (const int64_t count = crossings(first, last); count < fewest) {
                fewest = count;
                std::copy(m_rows.begin() + first, m_rows.begin() + last + 1, best.begin());
            }
        }
        for (int row = first; row <= last; ++row) {
            m_rows[row] = std::move(best[row - first]);
            number(row);
        }
    }

private:
    double upperEnd(int index) const {
        const Segment& segment = m_layers.segments[index];
        return m_vertices[segment.upper].column + segment.upperShare;
    }
    double lowerEnd(int index) const {
        const Segment& segment = m_layers.segments[index];
        return m_vertices[segment.lower].column + segment.lowerShare;
    }

    void number(int row) {
        int column = 0;
        for (const int vertex : m_rows[row])
            m_vertices[vertex].column = column++;
    }

    int64_t crossings(int first, int last) {
        int64_t count = 0;
        for (int row = first; row < last; ++row) {
            m_ends.clear();
            for (const int vertex : m_rows[row])
                for (const int segment : m_vertices[vertex].down)
                    m_ends.emplace_back(upperEnd(segment), lowerEnd(segment));
            std::ranges::sort(m_ends);
            m_seen.clear();
            for (const auto& [upper, lower] : m_ends) {
                const auto place = std::ranges::upper_bound(m_seen, lower);
                count += m_seen.end() - place;
                m_seen.insert(place, lower);
            }
        }
        return count;
    }

    // Vertices with no neighbour on that side keep their columns.
    void sortRow(int row, bool byRowAbove) {
        m_ends.clear();
        const auto segmentsOf = [&](int vertex) -> const std::vector<int>& {
            return byRowAbove ? m_vertices[vertex].up : m_vertices[vertex].down;
        };
        for (const int vertex : m_rows[row]) {
            double sum = 0;
            for (const int segment : segmentsOf(vertex))
                sum += byRowAbove ? upperEnd(segment) : lowerEnd(segment);
            if (!segmentsOf(vertex).empty())
                m_ends.emplace_back(sum / static_cast<double>(segmentsOf(vertex).size()), m_vertices[vertex].column);
        }
        std::ranges::sort(m_ends);
        m_before = m_rows[row];
        auto next = m_ends.begin();
        for (int& vertex : m_rows[row])
            if (!segmentsOf(vertex).empty())
                vertex = m_before[static_cast<size_t>((next++)->second)];
        number(row);
    }

    // The crossings that swapping two neighbours would remove, less those that it would add; and whether they have any.
    std::pair<int, bool> gainOfSwap(const Vertex& left, const Vertex& right) const {
        if (left.up.size() * right.up.size() + left.down.size() * right.down.size() > kMostSwapComparisons)
            return {0, false};
        int removed = 0;
        int added = 0;
        const auto compare = [&](double a, double b) {
            removed += a > b;
            added += a < b;
        };
        for (const int a : left.up)
            for (const int b : right.up)
                compare(upperEnd(a), upperEnd(b));
        for (const int a : left.down)
            for (const int b : right.down)
                compare(lowerEnd(a), lowerEnd(b));
        return {removed - added, removed > 0};
    }

    // Taking ties too slides a crossing along its two wires, towards a place where it can be undone.
    bool swapNeighbours(int first, int last, bool takesTies) {
        bool hasSwapped = false;
        for (int row = first; row <= last; ++row) {
            for (size_t column = 1; column < m_rows[row].size(); ++column) {
                int& left = m_rows[row][column - 1];
                int& right = m_rows[row][column];
                const auto [gain, crosses] = gainOfSwap(m_vertices[left], m_vertices[right]);
                if (gain > 0 || (takesTies && crosses && gain == 0)) {
                    std::swap(m_vertices[left].column, m_vertices[right].column);
                    std::swap(left, right);
                    hasSwapped = true;
                }
            }
        }
        return hasSwapped;
    }

    Layers& m_layers;
    std::vector<Vertex>& m_vertices;
    std::vector<std::vector<int>>& m_rows;
    // Scratch space.
    std::vector<std::pair<double, double>> m_ends;
    std::vector<double> m_seen;
    std::vector<int> m_before;
};

} // namespace

void orderRows(Layers& layers, const std::stop_token& stop) {
    RowOrder order(layers);
    order.walkUp();
    const int rows = static_cast<int>(layers.rows.size());
    for (int first = 0, last = 1; last < rows; ++last) {
        if (layers.rows[last].size() == 1 || last == rows - 1) {
            order.improve(first, last, stop);
            first = last;
        }
    }
}

} // namespace tensorloom::layout
