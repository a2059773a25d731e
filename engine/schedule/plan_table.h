#pragma once

#include "engine/schedule/plan.h"

namespace tensorloom {

// A row for each result of each step, as CSV. `measuredBytes` is by step, and may be empty or hold -1 for a step that
// did not run. A name that a spreadsheet would take for a formula gets an apostrophe in front.
std::string planAsCsv(const Model& drawn, const Plan& plan, std::span<const int64_t> measuredBytes = {});

} // namespace tensorloom
