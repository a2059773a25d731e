#include "engine/onnx/description.h"

#include "engine/graph/model_edit.h"
#include "engine/onnx/editor_state.h"
#include "engine/onnx/proto.h"

namespace tensorloom {
namespace {

Snapshot withHeader(const Snapshot& model, const onnx::ModelProto& header) {
    ModelEdit edit(model);
    edit.changeModel().unmodelled = std::make_shared<const Unmodelled>(header.SerializeAsString());
    return edit.finish();
}

} // namespace

onnx::ModelProto headerOf(const Model& model) {
    onnx::ModelProto header;
    if (model.unmodelled) {
        restore(header, *model.unmodelled);
    } else {
        header.set_producer_name("tensorloom");
        header.set_producer_version(TENSORLOOM_VERSION);
    }
    return header;
}

Description descriptionOf(const Model& model) {
    const onnx::ModelProto header = headerOf(model);
    Description description{header.producer_name(), header.producer_version(), header.doc_string()};
    for (const auto& entry : header.metadata_props())
        if (entry.key() != kEditorStateKey)
            description.metadata.emplace_back(entry.key(), entry.value());
    return description;
}

Result<Snapshot> setDescription(const Snapshot& model, const std::string& field, const std::string& value) {
    onnx::ModelProto header = headerOf(*model);
    if (field == "producer")
        header.set_producer_name(value);
    else if (field == "producer_version")
        header.set_producer_version(value);
    else if (field == "documentation")
        header.set_doc_string(value);
    else
        return failure("'{}' is none of producer, producer_version and documentation.", field);
    return withHeader(model, header);
}

Result<Snapshot> setMetadata(const Snapshot& model, const std::string& key, const std::string& value) {
    if (key.empty() || key == kEditorStateKey)
        return failure("{}", key.empty() ? "An entry needs a key." : "The editor keeps its own state under that key.");
    onnx::ModelProto header = headerOf(*model);
    auto& entries = *header.mutable_metadata_props();
    const auto found = std::ranges::find_if(entries, [&](const auto& entry) { return entry.key() == key; });
    if (value.empty() && found == entries.end())
        return model;
    if (value.empty()) {
        entries.erase(found);
    } else {
        auto& entry = found == entries.end() ? *entries.Add() : *found;
        entry.set_key(key);
        entry.set_value(value);
    }
    return withHeader(model, header);
}

} // namespace tensorloom
