// Vertices joined by vertical segments form a block, which moves as one. The main path is made a block first,
// then the wires that pass several rows, then the rest by weight. No two blocks cross, so "left of" orders them.
// They are packed against the main path from both sides, and each then slides towards its neighbours.
//
//          |   [a]            three blocks: the passing wire,
//          |   [b]--.         the main path a b c d,
//          |   [c] [e]        and e
//          '-->[d]<-'

#include "engine/base/digraph.h"
#include "engine/layout/layers.h"

#include <limits>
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

class BlockPlacement {
public:
    BlockPlacement(const Layers& layers, std::span<const LevelLayout::Place> places)
        : m_layers(layers), m_places(places), m_blockOf(layers.vertices.size()), m_shifts(layers.vertices.size()) {
        for (const std::vector<int>& row : layers.rows) {
            for (const int vertex : row) {
                if (const int straight = layers.vertices[vertex].straightUp; straight >= 0) {
                    const Segment& segment = layers.segments[straight];
                    m_blockOf[vertex] = m_blockOf[segment.upper];
                    m_shifts[vertex] = m_shifts[segment.upper] + pinDistance(segment);
                } else {
                    m_blockOf[vertex] = static_cast<int>(m_blocks.size());
                    m_blocks.emplace_back();
                }
            }
        }
        for (const Segment& segment : layers.segments) {
            const int upper = m_blockOf[segment.upper];
            const int lower = m_blockOf[segment.lower];
            if (upper == lower)
                continue;
            const double distance = m_shifts[segment.upper] + pinDistance(segment) - m_shifts[segment.lower];
            m_blocks[lower].pulls.push_back({upper, distance});
            m_blocks[upper].pulls.push_back({lower, -distance});
        }
    }

    void keepApart(int left, int right, double distance) {
        distance += m_shifts[left] - m_shifts[right];
        m_blocks[m_blockOf[left]].right.push_back({m_blockOf[right], -distance});
        m_blocks[m_blockOf[right]].left.push_back({m_blockOf[left], distance});
    }

    void place(int origin) {
        const std::vector<int> sorted = topologicalOrder(static_cast<int>(m_blocks.size()), [&](int index) {
            return m_blocks[index].right | std::views::transform(&Constraint::block);
        });
        const int main = m_blockOf[origin];
        std::vector<bool> isRightOfMain(m_blocks.size());
        for (const int index : sorted) {
            Block& block = m_blocks[index];
            block.x = block.left.empty() ? 0 : leftmost(block);
            isRightOfMain[index] = index == main || std::ranges::any_of(block.left, [&](const Constraint& constraint) {
                                       return isRightOfMain[constraint.block];
                                   });
        }
        for (const int index : sorted | std::views::reverse)
            if (Block& block = m_blocks[index]; !isRightOfMain[index] && !block.right.empty())
                block.x = rightmost(block);
        for (int pass = 0; pass < kSlidingPasses; ++pass)
            for (size_t step = 0; step < sorted.size(); ++step)
                if (const int index = sorted[pass % 2 == 0 ? step : sorted.size() - 1 - step]; index != main)
                    slide(m_blocks[index]);
    }

    double xOf(int vertex) const { return m_blocks[m_blockOf[vertex]].x + m_shifts[vertex]; }

private:
    // A place for this block: that of another, plus a distance.
    struct Constraint {
        int block = 0;
        double distance = 0;
    };
    struct Block {
        double x = 0;
        std::vector<Constraint> left;
        std::vector<Constraint> right;
        std::vector<Constraint> pulls; // where a segment would be vertical
    };

    // How far the lower centre lies to the right of the upper one when the segment is vertical.
    double pinDistance(const Segment& segment) const {
        return (m_layers.isNode(segment.upper) ? m_places[segment.upper].outputs[segment.upperPin] : 0) -
               (m_layers.isNode(segment.lower) ? m_places[segment.lower].inputs[segment.lowerPin] : 0);
    }

    double at(const Constraint& constraint) const { return m_blocks[constraint.block].x + constraint.distance; }

    double leftmost(const Block& block) const {
        double x = -kInfinity;
        for (const Constraint& constraint : block.left)
            x = std::max(x, at(constraint));
        return x;
    }
    double rightmost(const Block& block) const {
        double x = kInfinity;
        for (const Constraint& constraint : block.right)
            x = std::min(x, at(constraint));
        return x;
    }

    void slide(Block& block) {
        m_idealPlaces.clear();
        for (const Constraint& pull : block.pulls)
            m_idealPlaces.push_back(at(pull));
        if (m_idealPlaces.empty()) {
            if (!block.left.empty())
                block.x = leftmost(block);
            return;
        }
        std::ranges::sort(m_idealPlaces);
        const double median =
            (m_idealPlaces[m_idealPlaces.size() / 2] + m_idealPlaces[(m_idealPlaces.size() - 1) / 2]) / 2;
        block.x = std::max(leftmost(block), std::min(median, rightmost(block)));
    }

    const Layers& m_layers;
    std::span<const LevelLayout::Place> m_places;
    std::vector<Block> m_blocks;
    std::vector<int> m_blockOf;   // by vertex
    std::vector<double> m_shifts; // of each vertex from its block
    std::vector<double> m_idealPlaces;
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

void placeColumns(Layers& layers, const Level& level, std::span<const LevelLayout::Place> places, int origin) {
    const auto halfWidth = [&](int vertex) { return layers.isNode(vertex) ? level.nodes[vertex].size.width / 2 : 0; };
    BlockPlacement blocks(layers, places);
    for (const std::vector<int>& row : layers.rows) {
        for (size_t column = 1; column < row.size(); ++column) {
            const int left = row[column - 1];
            const int right = row[column];
            const bool areBoxes = halfWidth(left) > 0 && halfWidth(right) > 0;
            double distance = halfWidth(left) + halfWidth(right) + (areBoxes ? kColumnGap : kLaneGap);
            if (layers.isNode(left) && level.nodes[left].labelWidth > 0) {
                // The label hangs below the box, where only the neighbour's wires are in its way, unless that is
                // taller.
                double wires = 0;
                if (layers.isNode(right) && level.nodes[right].size.height > level.nodes[left].size.height)
                    wires = -halfWidth(right) - kLabelDrop;
                else if (layers.isNode(right) && !places[right].outputs.empty())
                    wires = std::ranges::min(places[right].outputs);
                distance = std::max(distance, labelReach(places[left], level.nodes[left]) - wires);
            }
            blocks.keepApart(left, right, distance);
        }
    }
    blocks.place(origin);
    for (int vertex = 0; vertex < std::ssize(layers.vertices); ++vertex)
        layers.vertices[vertex].x = blocks.xOf(vertex) - blocks.xOf(origin);
}

} // namespace tensorloom::layout
