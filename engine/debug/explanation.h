#pragma once

#include "engine/debug/debug_run.h"

namespace tensorloom::debug {

// What happened at one position of a run, for a student.
struct Explanation {
    std::string title; // "Mul 'scale'"
    std::string place; // the calls and iterations around it
    // "m = w · x = 0.5 · 2 = 1". A backward formula is read off the very ops that compute the gradient.
    std::vector<std::string> formulas;
    std::vector<std::string> notes;
};

// With `hidesAnswers`, each formula ends in a question mark.
Explanation explain(const DebugRun& run, int position, bool hidesAnswers = false);

// Where a non-finite number has come from: its first element and, for an element-wise op, those that made it.
std::string explainSpoiling(const DebugRun& run, int position, Probe spoiled);

// A gradient after `done` stops, as it stands on a wire: "-1", "-1 + …", "-1 + 2 = 1", or "±0.36" for the largest
// magnitude in a large one.
// Empty before any of it has arrived.
std::string gradientText(const BackwardRun& run, TensorId tensor, int done);

// Its elements or, where they are many, their range.
std::string summaryText(const Sample& sample);

} // namespace tensorloom::debug
