#include "engine/graph/model.h"

namespace tensorloom {

Snapshot emptyModel() {
    constexpr int64_t kIrVersionOfNewDocuments = 10;
    Model model;
    model.mainGraph = model.graphs.add({.name = "main"});
    model.opsets.push_back({.version = kNewDocumentOpset});
    model.irVersion = kIrVersionOfNewDocuments;
    return std::make_shared<const Model>(std::move(model));
}

} // namespace tensorloom
