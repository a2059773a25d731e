#pragma once

// An export hands out its whole cache, one token longer, at every step. Rewritten, each attention appends to two
// buffers that the caller keeps, so a step copies nothing.

#include "engine/shapes/inference.h"

namespace tensorloom {

// Its two symbols count the tokens that are cached, and those that are being fed.
inline constexpr const char* kCachedTokens = "cached tokens";
inline constexpr const char* kFedTokens = "fed tokens";

struct InPlaceDecoder {
    Snapshot model;
    TensorId cachedCount;                   // a new input
    std::map<TensorId, ValueType> standIns; // new inputs for ops that only measured the cache; they need no elements
};

// `caches` pairs each input of batch, heads, tokens and width with the output that succeeds it. Those inputs then take
// float32 buffers with room for more tokens, which the run writes to, and the outputs are gone. `shapes` are in the two
// symbols above. Nothing unless every use of every cache is understood.
std::optional<InPlaceDecoder> withCacheInPlace(const Snapshot& model, const Shapes& shapes,
                                               const std::map<TensorId, TensorId>& caches);

} // namespace tensorloom
