#pragma once

// A level cut into rows, in which every segment of an edge joins neighbouring rows.

#include "engine/layout/level.h"

namespace tensorloom::layout {

// A node, or the place where a wire passes a row.
struct Vertex {
    int row = 0;
    int column = 0;      // its place in the row
    std::vector<int> up; // segments
    std::vector<int> down;
    int straightUp = -1; // the segments that are drawn vertical
    int straightDown = -1;
    double x = 0; // of its centre
};

struct Segment {
    int upper = 0;
    int upperPin = 0;
    int lower = 0;
    int lowerPin = 0;
    // Where the pins lie across their vertices, between 0 and 1.
    double upperShare = 0.5;
    double lowerShare = 0.5;
};

struct Layers {
    int nodeCount = 0; // the level's nodes are the first vertices
    std::vector<Vertex> vertices;
    std::vector<Segment> segments;
    std::vector<std::vector<int>> rows;

    bool isNode(int vertex) const { return vertex < nodeCount; }
};

// How far to the right of its centre a node's label ends.
inline double labelReach(const LevelLayout::Place& place, const Node& node) {
    return std::ranges::max(place.outputs) + node.labelWidth + 2 * kLabelIndent;
}

// Fills the rows, in an order with few crossings.
void orderRows(Layers& layers, const std::stop_token& stop);

// Chooses the segments to draw vertical, no two of which cross. Returns the top vertex of the main path.
int straighten(Layers& layers, const Level& level);

// Sets each vertex's x, with `origin` at 0. `places` give the offsets of the nodes' pins.
void placeColumns(Layers& layers, const Level& level, std::span<const LevelLayout::Place> places, int origin);

} // namespace tensorloom::layout
