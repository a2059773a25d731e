// A layered layout in the manner of Sugiyama: rank the nodes into rows, give long edges a vertex in each row that
// they pass, order the rows, place the columns, and draw. Wires run straight down through a row and its labels,
// and bend only in the empty band below, so none ever touches a box.
//
//        [ op ]     |      a row
//          | label  |
//           \      /       a band, as high as its widest bend needs
//           [ op ]

#include "engine/layout/layers.h"

#include <cmath>
#include <numeric>
#include <ranges>
#include <unordered_map>

namespace tensorloom::layout {
namespace {

constexpr double kPinMargin = 12; // from the corner of a box
constexpr double kClosestPins = 12;
constexpr double kNarrowestFrame = 270; // for a title and a pager

class LevelDrawing {
public:
    explicit LevelDrawing(const Level& level) : m_level(level) {}

    LevelLayout draw(const std::stop_token& stop) {
        cutIntoRows();
        orderRows(m_layers, stop);
        if (stop.stop_requested())
            return {};
        const int origin = straighten(m_layers, m_level);
        for (int node = 0; node < m_layers.nodeCount; ++node)
            m_layout.places.push_back({.inputs = pinOffsets(node, true), .outputs = pinOffsets(node, false)});
        placeColumns(m_layers, m_level, m_layout.places, origin);
        placeRows();
        for (size_t edge = 0; edge < m_level.edges.size(); ++edge)
            m_layout.paths.push_back(m_level.edges[edge].isDrawn ? pathEndingIn(m_lastSegments[edge]) : Path());
        measureBounds();
        return std::move(m_layout);
    }

private:
    struct RowSpan {
        double top = 0;
        double bottom = 0;
        double bend = 0; // where the band below it starts
    };

    double shareOf(int vertex, int pin, bool isInput) const {
        if (!m_layers.isNode(vertex) || m_level.nodes[vertex].pins == Node::Pins::AnyOrder)
            return 0.5;
        const Node& node = m_level.nodes[vertex];
        const std::vector<double>& pins = isInput ? node.inputs : node.outputs;
        return node.pins == Node::Pins::Fixed ? 0.5 + pins[pin] / (node.size.width + 1)
                                              : (pin + 0.5) / static_cast<double>(pins.size());
    }

    int addSegment(int upper, int upperPin, int lower, int lowerPin) {
        const int index = static_cast<int>(m_layers.segments.size());
        m_layers.segments.push_back(
            {upper, upperPin, lower, lowerPin, shareOf(upper, upperPin, false), shareOf(lower, lowerPin, true)});
        m_layers.vertices[upper].down.push_back(index);
        m_layers.vertices[lower].up.push_back(index);
        return index;
    }

    // Entries and exits have the first and the last row to themselves.
    void rankVertices() {
        std::vector<int> ranks = rankNodes(m_level);
        int first = m_layers.nodeCount;
        int last = 0;
        for (int node = 0; node < m_layers.nodeCount; ++node) {
            if (m_level.nodes[node].role == Node::Role::Plain) {
                first = std::min(first, ranks[node]);
                last = std::max(last, ranks[node]);
            }
        }
        if (m_level.isFramed) {
            --first;
            ++last;
        }
        m_layers.rows.resize(last - first + 1);
        for (int node = 0; node < m_layers.nodeCount; ++node) {
            const Node::Role role = m_level.nodes[node].role;
            m_layers.vertices.push_back({.row = (role == Node::Role::Plain   ? ranks[node]
                                                 : role == Node::Role::Entry ? first
                                                                             : last) -
                                                first});
        }
    }

    // The edges that leave one pin share the vertices by which they pass rows.
    void cutIntoRows() {
        m_layers.nodeCount = static_cast<int>(m_level.nodes.size());
        rankVertices();
        std::unordered_map<int64_t, std::vector<int>> lanes;
        for (const Edge& edge : m_level.edges) {
            const int top = m_layers.vertices[edge.from].row;
            const int passed = m_layers.vertices[edge.to].row - top - 1;
            if (!edge.isDrawn || passed == 0) {
                m_lastSegments.push_back(edge.isDrawn ? addSegment(edge.from, edge.fromPin, edge.to, edge.toPin) : -1);
                continue;
            }
            std::vector<int>& lane = lanes[int64_t{edge.from} << 32 | edge.fromPin];
            while (std::ssize(lane) < passed) {
                const int vertex = static_cast<int>(m_layers.vertices.size());
                m_layers.vertices.push_back({.row = top + 1 + static_cast<int>(lane.size())});
                addSegment(lane.empty() ? edge.from : lane.back(), lane.empty() ? edge.fromPin : 0, vertex, 0);
                lane.push_back(vertex);
            }
            m_lastSegments.push_back(addSegment(lane[passed - 1], 0, edge.to, edge.toPin));
        }
    }

    // The pin of the vertical wire sits in the middle of its box where the others then fit beside it.
    std::vector<double> pinOffsets(int index, bool isInput) const {
        const Node& node = m_level.nodes[index];
        std::vector<double> offsets = isInput ? node.inputs : node.outputs;
        if (node.pins == Node::Pins::Fixed || offsets.size() < 2)
            return offsets;

        const Vertex& vertex = m_layers.vertices[index];
        const auto pinOf = [&](int segment) {
            return isInput ? m_layers.segments[segment].lowerPin : m_layers.segments[segment].upperPin;
        };
        std::vector<int> pins(offsets.size()); // from left to right
        std::ranges::iota(pins, 0);
        if (node.pins == Node::Pins::AnyOrder) {
            std::vector<double> farEnds(pins.size());
            for (const int at : isInput ? vertex.up : vertex.down) {
                const Segment& segment = m_layers.segments[at];
                farEnds[pinOf(at)] = isInput ? m_layers.vertices[segment.upper].column + segment.upperShare
                                             : m_layers.vertices[segment.lower].column + segment.lowerShare;
            }
            std::ranges::stable_sort(pins, {}, [&](int pin) { return farEnds[pin]; });
        }

        const auto last = static_cast<double>(pins.size() - 1);
        const auto gapAround = [&](double middle) {
            return std::min(kPinGap, std::max(node.size.width / 2 - kPinMargin, 1.0) / std::max(middle, last - middle));
        };
        double middle = last / 2;
        if (const int straight = isInput ? vertex.straightUp : vertex.straightDown; straight >= 0)
            if (const auto place = static_cast<double>(std::ranges::find(pins, pinOf(straight)) - pins.begin());
                gapAround(place) >= kClosestPins)
                middle = place;
        for (size_t place = 0; place < pins.size(); ++place)
            offsets[pins[place]] = (static_cast<double>(place) - middle) * gapAround(middle);
        return offsets;
    }

    double upperX(const Segment& segment) const {
        return m_layers.vertices[segment.upper].x +
               (m_layers.isNode(segment.upper) ? m_layout.places[segment.upper].outputs[segment.upperPin] : 0);
    }
    double lowerX(const Segment& segment) const {
        return m_layers.vertices[segment.lower].x +
               (m_layers.isNode(segment.lower) ? m_layout.places[segment.lower].inputs[segment.lowerPin] : 0);
    }

    void placeRows() {
        const double labelHeight = kLabelHeight + kLabelDrop;
        double top = 0;
        for (size_t row = 0; row < m_layers.rows.size(); ++row) {
            RowSpan span{top, top, m_level.isFramed && row == 0 ? kFrameHeader - kLabelDrop : top};
            double widestBend = 0;
            for (const int vertex : m_layers.rows[row]) {
                if (m_layers.isNode(vertex)) {
                    const Node& node = m_level.nodes[vertex];
                    span.bottom = std::max(span.bottom, top + node.size.height);
                    span.bend = std::max(span.bend, top + node.size.height + (node.labelWidth > 0 ? labelHeight : 0));
                }
                for (const int segment : m_layers.vertices[vertex].down)
                    widestBend = std::max(
                        widestBend, std::abs(upperX(m_layers.segments[segment]) - lowerX(m_layers.segments[segment])));
            }
            for (const int vertex : m_layers.rows[row]) {
                if (!m_layers.isNode(vertex))
                    continue;
                // A source sits at the foot of its row, near its reader.
                const Node& node = m_level.nodes[vertex];
                const double foot = span.bend - (node.labelWidth > 0 ? labelHeight : 0) - node.size.height;
                const bool sinks = node.inputs.empty() && !node.outputs.empty();
                m_layout.places[vertex].top = {m_layers.vertices[vertex].x,
                                               sinks ? std::min(foot, span.bottom - node.size.height) : top};
            }
            m_rows.push_back(span);

            double least = span.bottom + kRowGap;
            if (m_level.isFramed && row == 0)
                least = kFrameHeader + kLabelDrop;
            else if (m_level.isFramed && row + 2 == m_layers.rows.size())
                least = std::max(span.bottom + kFramePadding, span.bend + 2 * kLabelDrop);
            else if (span.bend == span.bottom)
                least = span.bottom + kRowGap - (m_level.runsAcross ? 0 : kLabelHeight);
            top = std::ceil(
                std::max(least, widestBend < 1 ? 0 : span.bend + std::min(10 + 2.2 * std::sqrt(widestBend), 160.0)));
        }
    }

    Path pathEndingIn(int last) const {
        std::vector<int> segments{last};
        while (!m_layers.isNode(m_layers.segments[segments.back()].upper))
            segments.push_back(m_layers.vertices[m_layers.segments[segments.back()].upper].up[0]);
        const Segment& first = m_layers.segments[segments.back()];
        Path path{{upperX(first), m_layout.places[first.upper].top.y + m_level.nodes[first.upper].size.height}};
        for (const int index : segments | std::views::reverse) {
            const Segment& segment = m_layers.segments[index];
            const int row = m_layers.vertices[segment.upper].row;
            if (m_rows[row].bend > path.back().y)
                extendDown(path, {upperX(segment), m_rows[row].bend});
            extendDown(path, {lowerX(segment), m_rows[row + 1].top});
        }
        return path;
    }

    void measureBounds() {
        double left = 0;
        double right = 0;
        for (int vertex = 0; vertex < std::ssize(m_layers.vertices); ++vertex) {
            const double x = m_layers.vertices[vertex].x;
            const double half = m_layers.isNode(vertex) ? m_level.nodes[vertex].size.width / 2 : 0;
            left = std::min(left, x - half - kFramePadding);
            right = std::max(right, x + half + kFramePadding);
            if (m_layers.isNode(vertex) && m_level.nodes[vertex].labelWidth > 0)
                right = std::max(right, x + labelReach(m_layout.places[vertex], m_level.nodes[vertex]));
        }
        left -= m_level.isFramed && m_level.runsAcross ? kFrameHeader - kLabelDrop : 0;
        right = std::max(right, m_level.isFramed && !m_level.runsAcross ? left + kNarrowestFrame : 0);
        m_layout.bounds = {left, 0, right - left, m_rows.back().bottom};
    }

    const Level& m_level;
    Layers m_layers;
    std::vector<int> m_lastSegments; // by edge
    std::vector<RowSpan> m_rows;
    LevelLayout m_layout;
};

template <class... Values>
void appendBytes(std::string& key, const Values&... values) {
    (key.append(reinterpret_cast<const char*>(&values), sizeof values), ...);
}

} // namespace

LevelLayout layOutLevel(const Level& level, const std::stop_token& stop) {
    return level.nodes.empty() ? LevelLayout() : LevelDrawing(level).draw(stop);
}

std::string keyOf(const Level& level) {
    std::string key;
    appendBytes(key, level.isFramed, level.runsAcross, level.nodes.size());
    for (const Node& node : level.nodes) {
        appendBytes(key, node.size, node.role, node.pins, node.weight, node.labelWidth, node.inputs.size(),
                    node.outputs.size());
        if (node.pins == Node::Pins::Fixed)
            for (const std::vector<double>* pins : {&node.inputs, &node.outputs})
                for (const double offset : *pins)
                    appendBytes(key, offset);
    }
    for (const Edge& edge : level.edges)
        appendBytes(key, edge.from, edge.fromPin, edge.to, edge.toPin, edge.isDrawn);
    return key;
}

} // namespace tensorloom::layout
