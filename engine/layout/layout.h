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

inline constexpr size_t kMostWrappedBoxes = 120;
inline constexpr double kLegibleScale = 0.7; // at which the smallest text has 9 pixels

// Gives the size of a box whose kind, subject, rows and pins are filled in. `group` is null but for Group boxes.
// It is called on the thread that lays out.
using Measure = std::function<Size(const Box& box, const Group* group)>;

struct Options {
    GraphId graph;                           // the main graph where none is given
    std::shared_ptr<const LayerTree> layers; // these two of this very snapshot and graph; without them nothing folds
    const Repeats* repeats = nullptr;
    FoldState folds;
    Measure measure;                              // plain sizes where none is given
    std::function<double(TensorId)> measureLabel; // the width of its shape on a wire
    Size room;                  // a long chain wraps into columns so as to fill this; it stays one without
    bool keepsColumns = false;  // something lies at a fixed place beside the boxes, such as a note
    bool runsAcross = false;    // from left to right, without labels or hand-placed boxes
    bool prefersLayers = false; // even for a small graph
    bool drawsTensors = false;  // every result and all weights get a box of their own, and no box is hand-placed
    std::shared_ptr<const Diagram> previous;
    std::stop_token stop;
};

// Lays out any graph, half-wired or with cycles, from top to bottom. The main path starts at (0, 0), so what lies
// above an edit or a fold stays where it was. Null once a stop is requested.
std::shared_ptr<const Diagram> layOut(const Model& model, const Options& options = {});

} // namespace tensorloom::layout
