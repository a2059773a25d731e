#pragma once

#include "engine/base/ids.h"

#include <vector>

namespace tensorloom::ui {

class Sheet;

// The inspector's fields for the priority, phase and stage of one op or many, and for the rules of a single one.
void describeOrdering(Sheet& sheet, const std::vector<OpId>& ops);

} // namespace tensorloom::ui
