#pragma once

#include "engine/graph/model.h"

namespace tensorloom {

// What a file says about itself.
struct Description {
    std::string producer;
    std::string producerVersion;
    std::string documentation;
    std::vector<std::pair<std::string, std::string>> metadata; // without the editor's own entry
};

Description descriptionOf(const Model& model);

// `field` is "producer", "producer_version" or "documentation".
Result<Snapshot> setDescription(const Snapshot& model, const std::string& field, const std::string& value);
// No value removes the entry.
Result<Snapshot> setMetadata(const Snapshot& model, const std::string& key, const std::string& value);

} // namespace tensorloom
