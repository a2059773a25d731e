#pragma once

// A graph as the canvas paints it. Immutable, and safe to read from any thread.

#include "engine/layout/groups.h"
#include "engine/layout/spatial_index.h"

#include <memory>
#include <vector>

namespace tensorloom::layout {

enum class BoxKind {
    Op,
    Input,   // of the graph; in a body, also a tensor read from outside
    Output,  // of the graph
    Weights, // that nothing reads, or that several ops share
    Tensor,  // a result, where every tensor is drawn as a node
    Group,   // folded: a layer, a block or a stack
    Stub,    // a tag with the tensor's name, at either end of a wire too long or too common to draw
};

// Where a wire meets a box.
struct Pin {
    TensorId tensor; // nothing for an operand that is not yet wired
    int index = -1;  // of the op's operand or result; -1 on other boxes, and for what an op's bodies read
    Point at;
    bool isSpare = false; // for one more of a list of operands
};

// An operand that is written inside its op: weights, or the value of a Constant op.
struct Row {
    TensorId tensor;
    int operand = 0;
};

struct Box {
    BoxKind kind = BoxKind::Op;
    OpId op;         // of an Op box
    TensorId tensor; // of Input, Output, Weights, Tensor and Stub boxes
    int group = -1;  // of a Group box, in Diagram::groups
    Rect rect;
    double labelWidth = 0;    // of the room for a shape under each output pin; 0 for none
    std::vector<Pin> inputs;  // along the top; an op's are in operand order
    std::vector<Pin> outputs; // along the bottom
    std::vector<Row> rows;
    const LayerBox* layer = nullptr; // of an Op box that is drawn as the layer that it is, without rows
    OpId holder;                     // its op, or its layer's, if that has a function or bodies to show
    std::vector<TensorId> bundle;    // of an Input or Output box that stands for several alike; `tensor` is the first
    bool isHandPlaced = false;
    bool follows = false; // it has moved as far from its automatic place as the box above it has
};

// "present × 60"
std::string titleOfBundle(const Model& model, std::span<const TensorId> bundle);
// Each input, or output, by its name; a bundle once, by its title and its first tensor.
std::vector<std::pair<std::string, TensorId>> namedBundlesOf(const Model& model, std::span<const Declaration> ends);

struct WireEnd {
    int box = -1;
    int pin = 0;
};

// From one output pin to one input pin. The wires of one tensor run together until they part.
struct Wire {
    TensorId tensor;
    WireEnd from;
    WireEnd to;
    Port reader; // the operand that it fills; no op where it ends at another kind of box
    Path path;
    Rect label;           // room for the shape, left-aligned; empty on all but one of the wires that leave a pin
    int bundled = 0;      // how many tensors it stands for, where it leads to or from a bundle
    bool isQuiet = false; // it brings masks, positions or sizes
};

// The outline around an unfolded group. Its top strip, kFrameHeader high, is free for a title.
// A stack has one only while it shows one instance.
struct Frame {
    int group = -1;
    int depth = 0; // frames around it
    Rect rect;
};

struct LevelCache;

struct Diagram {
    GraphId graph;
    Groups groups;
    FoldState folds; // as it was asked for, with the page of each stack
    std::vector<Box> boxes;
    std::vector<Wire> wires;
    std::vector<Frame> frames; // outer before inner
    Rect bounds;
    Size room;               // as it was asked for
    double columnHeight = 0; // at which it wraps; 0 for never
    bool isPinned = false;   // something is placed by hand, so the columns stay as they are

    SpatialIndex boxIndex;
    SpatialIndex wireIndex; // over segments and labels
    SpatialIndex frameIndex;

    std::vector<int> boxByOp;                 // by op index
    std::vector<int> boxByTensor;             // by tensor index
    std::vector<bool> pagedAway;              // by op index
    std::shared_ptr<const LevelCache> levels; // for the next layout to reuse

    // Whether it lies in an instance that its stack does not show. Its box is then its counterpart's.
    bool isPagedAway(OpId op) const { return op.index < pagedAway.size() && pagedAway[op.index]; }

    // These give -1 where there is none.

    // The op's own box, the folded group that hides it, or the box that has it as a row.
    int boxOf(OpId op) const { return op.index < boxByOp.size() ? boxByOp[op.index] : -1; }
    // The box that the tensor comes from, or that has it as a row.
    int boxOf(TensorId tensor) const { return tensor.index < boxByTensor.size() ? boxByTensor[tensor.index] : -1; }
    int boxAt(Point point) const;
    int wireAt(Point point, double tolerance) const; // the nearest
    int frameAt(Point point) const;                  // the innermost
};

} // namespace tensorloom::layout
