#pragma once

#include "engine/runtime/backend.h"

namespace tensorloom {

// Where the last token of a text looks, in one layer.
struct AttentionMap {
    std::string layer;
    std::vector<std::vector<float>> heads; // each has a share for every token that the model was given
};

// One for each Softmax over heads, tokens and tokens, also inside functions and ONNX's Attention op. It runs the whole
// text, without a cache, and gives nothing for attention that is fused into ONNX Runtime's own ops.
Result<std::vector<AttentionMap>> attentionAfter(const Snapshot& model, std::span<const int64_t> tokens,
                                                 const RunControl& control = {});

} // namespace tensorloom
