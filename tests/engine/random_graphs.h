#pragma once

// Seeded graphs of element-wise ops, for properties that must hold of any wiring.

#include "engine/graph/model.h"

namespace tensorloom::test {

// Each op reads tensors made at most `reach` ops earlier. Every result that nothing reads is an output.
Snapshot randomGraph(uint32_t seed, int ops, int reach);

// `count` copies of one random block of `size` ops, end to end, written in a random valid order.
Snapshot randomTower(uint32_t seed, int size, int count);

} // namespace tensorloom::test
