#pragma once

// Placing ops on IPUs by hand.

#include "engine/base/ids.h"

#include <functional>
#include <vector>

namespace tensorloom::ui {

class Canvas;
class Sheet;

// The inspector's fields for the IPU of one op or many, and for the plans of the products among them.
void describePlacement(Sheet& sheet, const std::vector<OpId>& ops);
// Offers the IPUs for the selected ops.
void askForIpu(Canvas& canvas, const std::function<void()>& onPlaced);

} // namespace tensorloom::ui
