#pragma once

// A document's runs and files are saved as weights that nothing reads, so that they are streamed, mapped and drafted
// like any others, and weights that runs share are stored once. docs/files.md describes the names.

#include "engine/graph/model.h"

#include <functional>

namespace tensorloom {

// `encode` gives the bytes of a run's model.
Model withAttachmentsAsWeights(const Model& model, const std::function<std::string(const Model&)>& encode);
// The reverse. What cannot be read stays among the weights, and is named in the notices returned.
std::vector<Diagnostic> takeAttachments(Model& model, const std::function<Model(std::string_view)>& decode);

Stored storeBytes(std::string_view bytes);
// They last as long as `stored`. Throws Error.
std::string_view bytesIn(const Stored& stored);

} // namespace tensorloom
