#pragma once

// The passes that fuse nodes, in the order that they run. None removes a tensor that is wanted.

#include "engine/targets/cpu/fast/node_graph.h"

namespace tensorloom::cpu {

// Makes each pair of quantising and dequantising one rounding of floats, and has products read their weights as the
// integers that they are.
void recogniseQuantisation(NodeGraph& graph);

// Finds activations, norms and attention, whether they are one op or spelled out as exporters do.
void recognisePatterns(NodeGraph& graph);

// Moves biases, BatchNormalization, residual sums and activations into the product, convolution or norm before them.
void fuseEpilogues(NodeGraph& graph);

// The nodes in an order to run them in, with connected element-wise ones as chains.
std::vector<Node> withChains(NodeGraph& graph);

} // namespace tensorloom::cpu
