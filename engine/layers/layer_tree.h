#pragma once

// A graph as its author would draw it. It is derived, like shapes, and goes by structure alone: names only give titles.

#include "engine/layers/layer.h"
#include "engine/shapes/cost.h"

#include <stop_token>

namespace tensorloom {

struct LayerTree;

struct LayerBox {
    const LayerDef* def = nullptr;
    std::string title;
    std::string summary;
    std::string path;         // of the exporter's module, if any: "encoder.layer.0.attention"
    std::string quantisation; // "int4"; empty for weights that are floats
    LayerSettings settings;
    std::vector<LayerWeights> weights;
    LayerSides sides;
    OpFamily family = OpFamily::Other; // its record's or, where it is no layer, its op's
    TensorId input;                    // of a layer itself, without what reshapes or converts around it
    TensorId output;

    int64_t layers = 0; // those with weights that it is or holds, also in its function or its bodies

    int begin = 0; // its ops are this run of LayerTree::order
    int end = 0;
    int parent = -1;
    std::vector<int> children;
    OpId holder;                                          // its op, if that calls a function or has bodies
    std::vector<std::shared_ptr<const LayerTree>> inside; // of those

    int size() const { return end - begin; }
};

struct LayerTree {
    GraphId graph;
    std::vector<OpId> order;     // all ops but those that make literals, producers first
    std::vector<LayerBox> boxes; // parents before their children
    std::vector<int> top;
    int64_t layers = 0;
    std::vector<int> boxByOp;         // by op index: the innermost, or -1
    std::vector<bool> onlyConfigures; // by tensor index: sizes, and constants that one layer works out for others

    std::span<const OpId> opsOf(const LayerBox& box) const { return std::span(order).subspan(box.begin, box.size()); }
    const LayerBox* parentOf(const LayerBox& box) const { return box.parent < 0 ? nullptr : &boxes[box.parent]; }
    // The innermost box that has just these ops, or null.
    const LayerBox* boxOf(std::span<const OpId> ops) const;
    // The innermost stack around the box, or null.
    const LayerBox* stackAround(const LayerBox& box) const;
    // What corresponds to the box in that instance of its stack.
    const LayerBox& counterpartOf(const LayerBox& box, int instance) const;
    // "Attention in Transformer block 17"
    std::string fullTitleOf(const LayerBox& box) const;
    const LayerBox* boxOf(OpId op) const {
        return op.index < boxByOp.size() && boxByOp[op.index] >= 0 ? &boxes[boxByOp[op.index]] : nullptr;
    }
};

// Close to linear in the ops. Incomplete once a stop is requested.
LayerTree findLayers(const Model& model, GraphId graph, const Shapes& shapes, const std::stop_token& stop = {});

// "then branch", by the attribute that holds it; for a function, its name.
std::string titleOfBody(const Model& model, GraphId graph);

// Of what it reads from other layers, the latest; or else an input.
TensorId inputOf(const Model& model, const LayerTree& tree, const LayerBox& box);
// The last result of the box that others read, or else its last op's.
TensorId outputOf(const Model& model, const LayerTree& tree, const LayerBox& box);

} // namespace tensorloom
