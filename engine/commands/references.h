#pragma once

// A command's arguments as JSON, which finds their ops and tensors again in a retrained model or in a new export.
// docs/recipes.md has the format.

#include "engine/commands/edit.h"
#include "engine/layers/layer_tree.h"

#include <nlohmann/json.hpp>

namespace tensorloom {

// For one snapshot. Throws Error, and nlohmann's exceptions for JSON of another form.
class References {
public:
    using Json = nlohmann::ordered_json;

    explicit References(Snapshot model, std::stop_token stop = {})
        : m_model(std::move(model)), m_stop(std::move(stop)) {}

    // `type` is that of the command's parameter.
    Json jsonOf(const Argument& argument, std::string_view type);
    Argument argumentOf(const Json& json);

private:
    const LayerTree& layers();
    std::vector<const LayerBox*> layersTitled(const std::string& title);
    Json addressOf(const LayerBox& layer);
    const LayerBox* layerAt(const Json& json);
    std::optional<Json> asOneLayer(const Argument::List& items);

    bool isPlainName(OpId op) const;
    Json jsonOf(OpId op);
    Json jsonOf(TensorId tensor);
    Json jsonOf(GraphId graph);
    Json jsonOf(const Part& part, std::string_view type);
    OpId opAt(const Json& json);
    OpId opByPlace(const Json& json, GraphId graph);
    TensorId tensorAt(const Json& json);
    GraphId graphAt(const Json& json);
    Argument referent(const Json& json);

    Snapshot m_model;
    std::stop_token m_stop;
    std::optional<LayerTree> m_layers;
    std::map<std::string, std::vector<const LayerBox*>> m_titled;
};

} // namespace tensorloom
