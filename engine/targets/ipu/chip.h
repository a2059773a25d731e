#pragma once

// The chips, and the constants of the cost model. docs/ipu.md says which are published and which are fitted.

#include "engine/graph/ipu_settings.h"

namespace tensorloom::ipu {

struct Chip {
    std::string_view label;
    int tiles = 0;
    int64_t tileBytes = 0;
    double hertz = 0;
    int wideAmpUnits = 0;   // columns in a pass where the partials have the operands' type
    bool sharesBus = false; // two neighbours that receive the same bytes get them at twice the rate
};

inline const Chip& chipOf(IpuSettings::Chip chip) {
    static constexpr Chip kChips[] = {{"GC200", 1472, 638'976, 1.33e9, 16, true},
                                      {"GC2", 1216, 262'144, 1.6e9, 8, false},
                                      {"Bow", 1472, 638'976, 1.85e9, 16, true}};
    return kChips[std::to_underlying(chip)];
}

// A tile.
inline constexpr int64_t kWorkers = 6;
inline constexpr int64_t kVectorBytes = 8;    // what a cycle loads, stores or copies
inline constexpr int64_t kVertexCycles = 288; // to start the workers on a vertex, and to wait for them

// The exchange, the links between IPUs, and the way to the host and to streaming memory.
inline constexpr int64_t kSyncCycles = 126;
inline constexpr int64_t kExchangeBytesPerCycle = 4;
inline constexpr int64_t kLinkSyncCycles = 600;
inline constexpr double kLinkBytesPerSecond = 64e9;
inline constexpr double kHostBytesPerSecond = 8e9;
inline constexpr double kHostLatencySeconds = 8.81e-6;

// Bytes on each tile that takes part.
inline constexpr int64_t kStackBytes = 192;
inline constexpr int64_t kKernelCodeBytes = 256;   // once for each kind of op and type
inline constexpr int64_t kProductCodeBytes = 1536; // likewise, for a matrix product
inline constexpr int64_t kSlidingCodeBytes = 4608; // and for each kind of convolution, with its lists of work
inline constexpr int64_t kControlCodeBytes = 20;   // for a superstep, or for a call
inline constexpr int64_t kVertexStateBytes = 24;   // for a superstep's vertex
inline constexpr int64_t kMessageCodeBytes = 8;    // for each message that the tile sends or receives

// What an allocator may leave unused on its unluckiest tile: one element of interleaved memory, and up to another
// for the slices of a product in serial steps. But small temporaries fill gaps rather than leave them.
inline constexpr int64_t kElementBytes = 32'768;
inline constexpr int64_t kGapBytesForAStep = 8192;
inline constexpr int64_t kTemporaryBytesForAGapByte = 3;

constexpr int64_t ceilDiv(int64_t a, int64_t b) {
    return a / b + (a % b > 0 ? 1 : 0);
}

} // namespace tensorloom::ipu
