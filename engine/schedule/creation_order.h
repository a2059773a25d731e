#pragma once

#include "engine/schedule/graph_workload.h"

namespace tensorloom::scheduling {

// Of the ready ops, the earliest created runs first. The backward pass follows, the latest forward op's gradient first.
Order creationOrder(const Model& model, const GraphWorkload& graph);

} // namespace tensorloom::scheduling
