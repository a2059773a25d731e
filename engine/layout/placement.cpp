// Vertices joined by vertical segments form a strand, which moves as one. The main path is made a strand first,
// then the wires that pass several rows, then the rest by weight. No two strands cross, so "left of" orders them.
// They are packed against the main path from both sides, and each then slides towards its neighbours.
//
//          |   [a]            three strands: the passing wire,
//          |   [b]--.         the main path a b c d,
//          |   [c] [e]        and e
//          '-->[d]<-'

#include "engine/layout/layers.h"

#include <limits>
#include <numeric>
#include <ranges>

namespace tensorloom::layout {
namespace {

constexpr int kSlidingPasses = 6;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

// The weight of the heaviest path from each vertex to the top, or to the bottom.
std::vector<int64_t> pathWeights(const Layers& layers, const Level& level, bool toTop) {
    std::vector<int64_t> weights(layers.vertices.size());
    for (size_t step = 0; step < layers.rows.size(); ++step) {
        for (const int vertex : layers.rows[toTop ? step : layers.rows.size() - 1 - step]) {
            for (const int segment : toTop ? layers.vertices[vertex].up : layers.vertices[vertex].down)
                weights[vertex] = std::max(
                    weights[vertex], weights[toTop ? layers.segments[segment].upper : layers.segments[segment].lower]);
            weights[vertex] += layers.isNode(vertex) ? level.nodes[vertex].weight : 0;
        }
    }
    return weights;
}

class Strands {
public:
    Strands(const Layers& layers, std::span<const LevelLayout::Place> places)
        : m_layers(layers), m_places(places), m_strandOf(layers.vertices.size()), m_shifts(layers.vertices.size()) {
        for (const std::vector<int>& row : layers.rows) {
            for (const int vertex : row) {
                if (const int straight = layers.vertices[vertex].straightUp; straight >= 0) {
                    const Segment& segment = layers.segments[straight];
                    m_strandOf[vertex] = m_strandOf[segment.upper];
                    m_shifts[vertex] = m_shifts[segment.upper] + pinDistance(segment);
                } else {
                    m_strandOf[vertex] = static_cast<int>(m_strands.size());
                    m_strands.emplace_back();
                }
            }
        }
        for (const Segment& segment : layers.segments) {
            const int upper = m_strandOf[segment.upper];
            const int lower = m_strandOf[segment.lower];
            if (upper == lower)
                continue;
            const double distance = m_shifts[segment.upper] + pinDistance(segment) - m_shifts[segment.lower];
            m_strands[lower].pulls.push_back({upper, distance});
            m_strands[upper].pulls.push_back({lower, -distance});
        }
    }

    void keepApart(int left, int right, double distance) {
        distance += m_shifts[left] - m_shifts[right];
        m_strands[m_strandOf[left]].right.push_back({m_strandOf[right], -distance});
        m_strands[m_strandOf[right]].left.push_back({m_strandOf[left], distance});
    }

    void place(int origin) {
        const std::vector<int> sorted = fromLeftToRight();
        const int main = m_strandOf[origin];
        std::vector<bool> isRightOfMain(m_strands.size());
        for (const int index : sorted) {
            Strand& strand = m_strands[index];
            strand.x = strand.left.empty() ? 0 : leftmost(strand);
            isRightOfMain[index] = index == main || std::ranges::any_of(strand.left, [&](const Tie& tie) {
                                       return isRightOfMain[tie.strand];
                                   });
        }
        for (const int index : sorted | std::views::reverse)
            if (Strand& strand = m_strands[index]; !isRightOfMain[index] && !strand.right.empty())
                strand.x = rightmost(strand);
        for (int pass = 0; pass < kSlidingPasses; ++pass)
            for (size_t step = 0; step < sorted.size(); ++step)
                if (const int index = sorted[pass % 2 == 0 ? step : sorted.size() - 1 - step]; index != main)
                    slide(m_strands[index]);
    }

    double xOf(int vertex) const { return m_strands[m_strandOf[vertex]].x + m_shifts[vertex]; }

private:
    // A place for this strand: that of another, plus a distance.
    struct Tie {
        int strand = 0;
        double distance = 0;
    };
    struct Strand {
        double x = 0;
        std::vector<Tie> left;
        std::vector<Tie> right;
        std::vector<Tie> pulls; // where a segment would be vertical
    };

    // How far the lower centre lies to the right of the upper one when the segment is vertical.
    double pinDistance(const Segment& segment) const {
        return (m_layers.isNode(segment.upper) ? m_places[segment.upper].outputs[segment.upperPin] : 0) -
               (m_layers.isNode(segment.lower) ? m_places[segment.lower].inputs[segment.lowerPin] : 0);
    }

    double at(const Tie& tie) const { return m_strands[tie.strand].x + tie.distance; }

    double leftmost(const Strand& strand) const {
        double x = -kInfinity;
        for (const Tie& tie : strand.left)
            x = std::max(x, at(tie));
        return x;
    }
    double rightmost(const Strand& strand) const {
        double x = kInfinity;
        for (const Tie& tie : strand.right)
            x = std::min(x, at(tie));
        return x;
    }

    std::vector<int> fromLeftToRight() const {
        std::vector<int> sorted;
        std::vector<size_t> reached(m_strands.size());
        for (int index = 0; index < std::ssize(m_strands); ++index)
            if (m_strands[index].left.empty())
                sorted.push_back(index);
        for (size_t next = 0; next < sorted.size(); ++next)
            for (const Tie& tie : m_strands[sorted[next]].right)
                if (++reached[tie.strand] == m_strands[tie.strand].left.size())
                    sorted.push_back(tie.strand);
        return sorted;
    }

    void slide(Strand& strand) {
        m_wishes.clear();
        for (const Tie& pull : strand.pulls)
            m_wishes.push_back(at(pull));
        if (m_wishes.empty()) {
            if (!strand.left.empty())
                strand.x = leftmost(strand);
            return;
        }
        std::ranges::sort(m_wishes);
        const double median = (m_wishes[m_wishes.size() / 2] + m_wishes[(m_wishes.size() - 1) / 2]) / 2;
        strand.x = std::max(leftmost(strand), std::min(median, rightmost(strand)));
    }

    const Layers& m_layers;
    std::span<const LevelLayout::Place> m_places;
    std::vector<Strand> m_strands;
    std::vector<int> m_strandOf;  // by vertex
    std::vector<double> m_shifts; // of each vertex from its strand
    std::vector<double> m_wishes;
};

} // namespace

int straighten(Layers& layers, const Level& level) {
    std::vector<std::vector<std::pair<int, int>>> taken(layers.rows.size()); // upper and lower columns, ascending
    const auto take = [&](int index) {
        Vertex& upper = layers.vertices[layers.segments[index].upper];
        Vertex& lower = layers.vertices[layers.segments[index].lower];
        if (upper.straightDown >= 0 || lower.straightUp >= 0)
            return;
        std::vector<std::pair<int, int>>& others = taken[upper.row];
        const auto next = std::ranges::lower_bound(others, std::pair(upper.column, 0));
        if ((next != others.end() && next->second < lower.column) ||
            (next != others.begin() && (next - 1)->second > lower.column))
            return;
        others.insert(next, {upper.column, lower.column});
        upper.straightDown = lower.straightUp = index;
    };

    const std::vector<int64_t> above = pathWeights(layers, level, true);
    const std::vector<int64_t> below = pathWeights(layers, level, false);
    int top = 0;
    for (int node = 0; node < layers.nodeCount; ++node)
        if (std::pair(above[node], layers.vertices[node].row) > std::pair(above[top], layers.vertices[top].row))
            top = node;
    while (!layers.vertices[top].up.empty()) {
        // Of equally heavy ways up, the one in the middle.
        std::vector<int> ways = layers.vertices[top].up;
        const auto weightOf = [&](int segment) { return above[layers.segments[segment].upper]; };
        const int64_t heaviest = weightOf(std::ranges::max(ways, {}, weightOf));
        std::erase_if(ways, [&](int segment) { return weightOf(segment) < heaviest; });
        const int way = ways[(ways.size() - 1) / 2];
        take(way);
        top = layers.segments[way].upper;
    }

    std::vector<std::tuple<int, int64_t, int>> queue;
    for (int index = 0; index < std::ssize(layers.segments); ++index) {
        const Segment& segment = layers.segments[index];
        const int nodes = layers.isNode(segment.upper) + layers.isNode(segment.lower);
        queue.emplace_back(nodes == 1 ? 3 : nodes, -(above[segment.upper] + below[segment.lower]), index);
    }
    std::ranges::sort(queue);
    for (const auto& entry : queue)
        take(std::get<2>(entry));
    return top;
}

void placeColumns(Layers& layers, const Level& level, std::span<const LevelLayout::Place> places, int origin,
                  const Metrics& metrics) {
    const auto halfWidth = [&](int vertex) { return layers.isNode(vertex) ? level.nodes[vertex].size.width / 2 : 0; };
    Strands strands(layers, places);
    for (const std::vector<int>& row : layers.rows) {
        for (size_t column = 1; column < row.size(); ++column) {
            const int left = row[column - 1];
            const int right = row[column];
            const bool areBoxes = halfWidth(left) > 0 && halfWidth(right) > 0;
            double distance = halfWidth(left) + halfWidth(right) + (areBoxes ? metrics.columnGap : metrics.laneGap);
            if (layers.isNode(left) && level.nodes[left].hasLabel) {
                // The label hangs below the box, where only the neighbour's wires are in its way.
                double wires = 0;
                if (layers.isNode(right) && !places[right].outputs.empty())
                    wires = std::ranges::min(places[right].outputs);
                distance = std::max(distance, labelReach(places[left], metrics) - wires);
            }
            strands.keepApart(left, right, distance);
        }
    }
    strands.place(origin);
    for (int vertex = 0; vertex < std::ssize(layers.vertices); ++vertex)
        layers.vertices[vertex].x = strands.xOf(vertex) - strands.xOf(origin);
}

} // namespace tensorloom::layout
