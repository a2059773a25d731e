#pragma once

#include "engine/shapes/inference.h"

namespace tensorloom {

// What one pass through a function or body needs, with the facts that `shapes` holds for it now. Its ops run in
// `order`, views share their operand's bytes, and nothing runs in place. Linear.
InnerMemory innerMemoryOf(const Model& model, GraphId graph, std::span<const OpId> order, const Shapes& shapes);

// For an op that runs one graph or another, or the same again.
InnerMemory either(InnerMemory a, const InnerMemory& b);

} // namespace tensorloom
