#pragma once

// The steps from a model to a diagram, in the order in which layOut() takes them.

#include "engine/layout/layout.h"

#include <optional>

namespace tensorloom::layout {

inline constexpr size_t kFewestInABundle = 4;

// A diagram in the making. Its frames, boxes and wires are listed first, and get their places later.
struct Sketch {
    Diagram diagram;
    std::vector<int> frameParents;               // -1 for an outermost frame
    std::vector<int> boxFrames;                  // the innermost frame around each box, or -1
    std::vector<bool> closesCycle;               // by wire
    std::vector<std::pair<int, int>> stubbed;    // boxes whose wire has given way to stubs, upper first
    std::vector<std::optional<Point>> positions; // by box: where the user has placed it

    int addBox(Box box, int frame, std::optional<Point> position = {}) {
        diagram.boxes.push_back(std::move(box));
        boxFrames.push_back(frame);
        positions.push_back(position);
        return static_cast<int>(diagram.boxes.size()) - 1;
    }
    void addWire(Wire wire, bool isBackwards = false) {
        diagram.wires.push_back(std::move(wire));
        closesCycle.push_back(isBackwards);
    }
};

// A paged stack is a frame around one of its instances, which stands for them all.
enum class GroupLook { Hidden, Folded, Paged, Framed, Unframed };

// An edit may give a stack another key. It then stays at the instance that it showed.
void keepPages(FoldState& folds, const Groups& groups, const Diagram& previous);

// How each group is shown.
std::vector<GroupLook> chooseLooks(const Model& model, const Groups& groups, const Options& options);

// The inputs, or outputs, that differ only from a number in their names on, as the parts of a cache do.
std::vector<std::vector<TensorId>> bundlesOf(const Model& model, std::span<const Declaration> ends);

// Lists the frames, boxes and wires.
Sketch sketchGraph(const Model& model, GraphId graph, Groups groups, const Options& options);

// Replaces wires that are too long, or too many, with a stub at each end.
void addStubs(Sketch& sketch);

// Places all that the sketch lists, given the sizes of its boxes. False once a stop is requested.
bool arrange(Sketch& sketch, const Options& options);

// Cuts a long chain between two rows, and goes on at the top of the next column.
void wrapIntoColumns(Sketch& sketch, const Options& options);

// Moves boxes to where the user has put them, and mends the wires and frames that this affects.
void applyHandPlacement(Sketch& sketch, const Options& options);

SpatialIndex indexOfBoxes(const std::vector<Box>& boxes);

} // namespace tensorloom::layout
