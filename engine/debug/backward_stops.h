#pragma once

#include "engine/debug/debug_run.h"

namespace tensorloom::debug {

// Gives the run this pass through its main graph, which has been recorded, and a pass for each call, branch and
// iteration that a gradient reaches. One whose values were dropped, or that is random, stays a single stop.
void addBackwardPasses(DebugRun& run, std::unique_ptr<BackwardRun> outermost, const std::stop_token& stop);

} // namespace tensorloom::debug
