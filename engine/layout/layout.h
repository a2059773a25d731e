#pragma once

#include "engine/layout/diagram.h"

#include <functional>
#include <stop_token>

namespace tensorloom::layout {

inline constexpr double kColumnGap = 28; // between boxes side by side
inline constexpr double kLaneGap = 16;   // beside a wire that passes a row of boxes
inline constexpr double kRowGap = 38;    // the least between a box and the next one down
inline constexpr double kPinGap = 26;    // where the box has room
inline constexpr double kFramePadding = 18;
inline constexpr double kFrameHeader = 26;

// Gives the size of a box whose kind, subject, rows and pins are filled in. `group` is null but for Group boxes.
// It is called on the thread that lays out.
using Measure = std::function<Size(const Box& box, const Group* group)>;

struct Options {
    GraphId graph;                           // the main graph where none is given
    std::shared_ptr<const LayerTree> layers; // these two of this very snapshot and graph; without them nothing folds
    const Repeats* repeats = nullptr;
    FoldState folds;
    Measure measure;            // plain sizes where none is given
    Size label = {132, 16};     // the room for a shape beside a wire
    bool prefersLayers = false; // even for a small graph
    bool drawsTensors = false;  // every result and all weights get a box of their own, and no box is hand-placed
    std::shared_ptr<const Diagram> previous;
    std::stop_token stop;
};

// Lays out any graph, half-wired or with cycles, from top to bottom. The main path starts at (0, 0), so what lies
// above an edit or a fold stays where it was. Null once a stop is requested.
std::shared_ptr<const Diagram> layOut(const Model& model, const Options& options = {});

} // namespace tensorloom::layout
