#pragma once

#include "engine/layout/geometry.h"

#include <span>

namespace tensorloom::layout {

enum class Alignment { Left, Centre, Right, Top, Bottom, SpreadAcross, SpreadDown };

// The top-left corner that each rectangle takes. Spreading keeps the outermost two and makes the gaps equal.
std::vector<Point> align(std::span<const Rect> rects, Alignment how);

} // namespace tensorloom::layout
