#pragma once

#include "engine/runtime/backend.h"

namespace tensorloom {

// The input that takes a text's tokens: `input_ids`, or else the first of whole numbers by batch and token.
TensorId tokenInputOf(const Model& model);

// The labels of the scores that a model gives after each of its tokens. Empty where it has none.
std::vector<std::string> vocabularyIn(const Model& model);
// The end of a text that the model was trained to take at once; all of it, where that is not known.
std::span<const int64_t> withinContext(const Model& model, std::span<const int64_t> tokens);

// That input, with the mask, positions, token types and empty cache that go with it. Where the input has a fixed
// length, or the model has too few positions, the text is cut before its last token; a short one is padded.
Result<Values> inputsForTokens(const Model& model, std::vector<int64_t> tokens);

} // namespace tensorloom
