#pragma once

#include "engine/graph/model.h"

#include <string>

namespace tensorloom {

struct Shapes;

// One graph in Graphviz's DOT language, with literals as rows inside their ops. Wires are labelled with their types
// where `shapes` is given. Names are always text, never markup.
std::string dotText(const Model& model, GraphId graph, const Shapes* shapes = nullptr);

} // namespace tensorloom
