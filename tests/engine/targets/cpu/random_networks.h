#pragma once

#include "engine/runtime/session.h"

namespace tensorloom::test {

struct RandomNetwork {
    std::string text; // for the message of a failure
    Snapshot model;
    RunRequest request; // wants the last tensor, and some inner ones
};

// A seeded graph of the layers, views and spelled-out patterns that the fast path treats specially, at awkward sizes.
// Each of its weights is either stored or given.
RandomNetwork randomNetwork(uint32_t seed, int layers);

} // namespace tensorloom::test
