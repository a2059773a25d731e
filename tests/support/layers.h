#pragma once

#include "engine/layers/layer_tree.h"

namespace tensorloom::test {

LayerTree layersIn(const Snapshot& model);
// "Embedding (1,000 tokens → 16), Transformer block × 3 (16 wide · 4 heads)"
std::string outlineOf(const Snapshot& model);

// With these entries of the palette, as a user types them, before its last output.
Snapshot withAdded(Snapshot model, const std::vector<std::string>& typed);
// An embedding, positions, so many transformer blocks, and a dense layer.
Snapshot languageModel(int blocks = 3);

} // namespace tensorloom::test
