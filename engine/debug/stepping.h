#pragma once

// Moving between the positions of a run.

#include "engine/debug/debug_run.h"

namespace tensorloom::debug {

enum class Move { Into, Over, Out, BackInto, Back, Continue };

// What ends a forward move early.
struct Halts {
    std::set<OpId> breakpoints;
    bool atNonFinite = false;
    std::set<TensorId> excused; // from that

    bool hold(const DebugRun& run, int position) const;
    // A constant's minus infinity is a mask's, which each layer has again, so those are excused together.
    void excuse(const DebugRun& run, TensorId tensor);
};

// Constant ops are passed over. Backward moves ignore `halts`.
int moved(const DebugRun& run, int position, Move move, const Halts& halts = {});

// The position of `later` that is at the same op, in the same call or iteration; or else as far along.
int samePosition(const DebugRun& earlier, int position, const DebugRun& later);

} // namespace tensorloom::debug
