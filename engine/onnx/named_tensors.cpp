#include "engine/onnx/named_tensors.h"

#include "engine/graph/queries.h"
#include "engine/onnx/proto.h"

namespace tensorloom {
namespace {

std::vector<std::string*> annotatedNames(onnx::GraphProto& graph) {
    std::vector<std::string*> names;
    for (auto& annotation : *graph.mutable_quantization_annotation()) {
        names.push_back(annotation.mutable_tensor_name());
        for (auto& parameter : *annotation.mutable_quant_parameter_tensor_names())
            names.push_back(parameter.mutable_value());
    }
    return names;
}

} // namespace

std::set<std::string> namesInUnmodelledParts(const Model& model) {
    std::set<std::string> names;
    for (const GraphId id : withBodies(model, model.mainGraph)) {
        onnx::GraphProto graph;
        restore(graph, model[id].unmodelled);
        for (const std::string* name : annotatedNames(graph))
            names.insert(*name);
    }
    onnx::ModelProto whole;
    if (model.unmodelled)
        restore(whole, *model.unmodelled);
    for (const auto& training : whole.training_info()) {
        for (const auto* bindings : {&training.initialization_binding(), &training.update_binding()})
            for (const auto& binding : *bindings)
                names.insert(binding.key());
        for (const auto& node : training.algorithm().node())
            names.insert(node.input().begin(), node.input().end());
    }
    return names;
}

Unmodelled withTensorRenamed(const Graph& graph, const std::string& from, const std::string& to) {
    onnx::GraphProto proto;
    restore(proto, graph.unmodelled);
    for (std::string* name : annotatedNames(proto))
        if (*name == from)
            *name = to;
    return proto.quantization_annotation().empty() ? graph.unmodelled : proto.SerializeAsString();
}

} // namespace tensorloom
