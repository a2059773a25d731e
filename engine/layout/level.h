#pragma once

// One level of a diagram, as plain boxes and edges: the whole graph, or the inside of one unfolded group. A group
// within it is a single node, whose size and pins come from its own level.

#include "engine/layout/layout.h"

#include <span>
#include <string>

namespace tensorloom::layout {

// From an output pin to the corner of its label.
inline constexpr double kLabelIndent = 8;
inline constexpr double kLabelDrop = 4;
inline constexpr double kLabelHeight = 16;

struct Node {
    enum class Role {
        Plain,
        Entry, // a point on the top edge of the level's frame, where a wire comes in
        Exit,  // likewise on the bottom edge
    };
    enum class Pins {
        InOrder,  // from left to right
        AnyOrder, // however wires cross least
        Fixed,    // at the offsets given
    };

    Size size;
    Role role = Role::Plain;
    Pins pins = Pins::InOrder;
    std::vector<double> inputs; // offsets from the centre
    std::vector<double> outputs;
    int weight = 1;        // the ops that it stands for; the main path is the heaviest
    double labelWidth = 0; // of the room for a shape below it; 0 for none
};

struct Edge {
    int from = 0;
    int fromPin = 0;
    int to = 0;
    int toPin = 0;
    bool isDrawn = true; // else it only keeps `to` below `from`
};

// The edges form no cycle.
struct Level {
    std::vector<Node> nodes;
    std::vector<Edge> edges;
    bool isFramed = false;
    bool runsAcross = false; // it will be mirrored in its diagonal, so a frame's title needs room on the left
};

// Coordinates have the start of the main path at x = 0, and the top at y = 0.
struct LevelLayout {
    struct Place {
        Point top; // the middle of the node's top edge
        std::vector<double> inputs;
        std::vector<double> outputs;
    };

    std::vector<Place> places; // by node
    std::vector<Path> paths;   // by edge; empty for those that are not drawn
    Rect bounds;               // the frame, where it has one
};

// The result is incomplete once a stop is requested.
LevelLayout layOutLevel(const Level& level, const std::stop_token& stop);

// Bytes that are equal exactly when two levels lay out the same.
std::string keyOf(const Level& level);

// A row for each node, from 0, so that every edge leads down and few are long. The edges form no cycle.
std::vector<int> rankNodes(int nodeCount, std::span<const Edge> edges);
// The same, but a short chain from an input of its own goes below a tall frame, rather than be stretched along it.
std::vector<int> rankNodes(const Level& level);

} // namespace tensorloom::layout
