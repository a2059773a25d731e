#pragma once

#include "engine/schedule/plan.h"

namespace tensorloom {

// What a language model needs for one text of that many tokens. The peaks leave out the cache, and the weights.
struct MemoryAtLength {
    int64_t tokens = 0;
    int64_t promptBytes = 0; // the peak where all the tokens are fed at once
    int64_t stepBytes = 0;   // the peak where only the last is; the prompt's for a model without a cache
    int64_t cacheBytes = 0;  // one copy of the keys and values of all tokens
};

// At the powers of two from 16 to 8,192 that the model's shapes allow, by the policy and the sharing of `options`.
// Fails for a model that is no Decoder, and where it can take none of them.
Result<std::vector<MemoryAtLength>> memoryAgainstLength(const Snapshot& model, const PlanOptions& options);

} // namespace tensorloom
