#pragma once

// What the user says about the order of execution. engine/schedule obeys it.

#include "engine/base/ids.h"

#include <string_view>

namespace tensorloom {

enum class Policy {
    Memory,   // the lowest peak that we can find
    Creation, // of the ready ops, the earliest created; then gradients, the latest forward op's first
    File,     // as the ops stand in the file, which dragging them along the timeline changes
};

inline constexpr std::string_view kPolicyNames[] = {"memory", "creation", "file"};

// One op of the main graph runs before another.
struct OrderRule {
    OpId earlier;
    OpId later;
    bool isTied = false; // directly before, where that is possible
    bool operator==(const OrderRule&) const = default;
};

} // namespace tensorloom
