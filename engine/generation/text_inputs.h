#pragma once

#include "engine/runtime/backend.h"

namespace tensorloom {

// The input that takes a text's tokens: `input_ids`, or else the first of whole numbers by batch and token.
TensorId tokenInputOf(const Model& model);

// That input, with the mask, positions, token types and empty cache that go with it. Where the input has a fixed
// length, or the model has too few positions, the text is cut before its last token; a short one is padded.
Result<Values> inputsForTokens(const Model& model, std::vector<int64_t> tokens);

} // namespace tensorloom
