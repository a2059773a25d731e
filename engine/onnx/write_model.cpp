#include "engine/onnx/proto.h"

namespace tensorloom {
namespace {

// An empty text stays as the unmodelled bytes have it: present or absent.
#define PUT_TEXT(proto, field, value) ((value).empty() ? void() : (proto).set_##field(value))

void writeOpsets(const std::vector<Opset>& opsets, Repeated<onnx::OperatorSetIdProto>& protos) {
    for (const Opset& opset : opsets) {
        auto& proto = *protos.Add();
        restore(proto, opset.unmodelled);
        if (opset.unmodelled.empty() || proto.domain() != opset.domain)
            proto.set_domain(opset.domain);
        if (proto.version() != opset.version)
            proto.set_version(opset.version);
    }
}

class ModelWriter {
public:
    explicit ModelWriter(const Model& model) : m_model(model) {}

    std::vector<WrittenTensor> write(onnx::ModelProto& proto) {
        proto.MergeFrom(headerOf(m_model));
        if (const int64_t version = neededIrVersion(); version != proto.ir_version())
            proto.set_ir_version(version);
        writeOpsets(m_model.opsets, *proto.mutable_opset_import());
        writeGraph(m_model.main(), *proto.mutable_graph());
        for (const Function& function : m_model.functions)
            writeFunction(function, *proto.add_functions());
        return std::move(m_tensors);
    }

private:
    // Only edits can call for a newer version than the file had.
    int64_t neededIrVersion() const {
        constexpr int64_t kWeightsThatAreNoInputs = 4;
        constexpr int64_t kFunctions = 8;
        int64_t version = m_model.irVersion;
        if (!m_model.storedTypesMayBeStale)
            return version;
        if (std::ranges::any_of(m_model.main().weights, [&](TensorId weights) { return !m_model[weights].isInput; }))
            version = std::max(version, kWeightsThatAreNoInputs);
        return m_model.functions.empty() ? version : std::max(version, kFunctions);
    }

    const std::string& nameOf(TensorId tensor) const {
        static const std::string kLeftOut;
        return tensor ? m_model[tensor].name : kLeftOut;
    }

    void writeDeclarations(const std::vector<Declaration>& declarations, Repeated<onnx::ValueInfoProto>& protos) const {
        for (const Declaration& declaration : declarations) {
            if (!m_model.tensors.find(declaration.tensor))
                continue;
            auto& proto = *protos.Add();
            restore(proto, declaration.unmodelled);
            PUT_TEXT(proto, name, nameOf(declaration.tensor));
            if (readType(proto.type()) != declaration.type)
                writeType(declaration.type, *proto.mutable_type());
        }
    }

    void writeGraph(const Graph& graph, onnx::GraphProto& proto) {
        restore(proto, graph.unmodelled);
        PUT_TEXT(proto, name, graph.name);
        writeDeclarations(graph.inputs, *proto.mutable_input());
        writeDeclarations(graph.outputs, *proto.mutable_output());
        if (graph.storedTypes)
            writeDeclarations(*graph.storedTypes, *proto.mutable_value_info());
        for (const TensorId id : graph.weights) {
            const Tensor& weights = m_model[id];
            if (const FileEncoding* encoding = weights.data->encoding(); encoding && encoding->isSparse) {
                auto& sparse = *proto.add_sparse_initializer();
                restore(sparse, encoding->rest);
                PUT_TEXT(*sparse.mutable_values(), name, weights.name);
            } else {
                auto& dense = *proto.add_initializer();
                writeDense(weights.data, dense);
                PUT_TEXT(dense, name, weights.name);
            }
        }
        writeOps(graph, *proto.mutable_node());
    }

    void writeDense(const Stored& data, onnx::TensorProto& proto) {
        constexpr size_t kSmallestListed = 1024;
        WrittenTensor tensor{&proto, data, writeTensorHead(data, proto)};
        if (tensor.isExternal() || tensor.bytes.view.size() >= kSmallestListed)
            m_tensors.push_back(std::move(tensor));
        else if (proto.has_raw_data())
            proto.set_raw_data(tensor.bytes.view);
    }

    void writeFunction(const Function& function, onnx::FunctionProto& proto) {
        const Graph& graph = m_model[function.graph];
        restore(proto, function.unmodelled);
        PUT_TEXT(proto, name, function.name);
        PUT_TEXT(proto, domain, function.domain);
        PUT_TEXT(proto, overload, function.overload);
        writeOpsets(function.opsets, *proto.mutable_opset_import());
        for (const Declaration& input : graph.inputs)
            proto.add_input(nameOf(input.tensor));
        for (const Declaration& output : graph.outputs)
            proto.add_output(nameOf(output.tensor));
        if (graph.storedTypes)
            writeDeclarations(*graph.storedTypes, *proto.mutable_value_info());
        writeAttributes(function.defaults, *proto.mutable_attribute_proto());
        // A function cannot hold weights, so those that edits have given it become Constant ops.
        for (const TensorId weights : graph.weights) {
            auto& constant = *proto.add_node();
            constant.set_op_type("Constant");
            constant.add_output(nameOf(weights));
            writeAttributes({{.name = "value", .value = m_model[weights].data}}, *constant.mutable_attribute());
        }
        writeOps(graph, *proto.mutable_node());
    }

    void writeOps(const Graph& graph, Repeated<onnx::NodeProto>& protos) {
        for (const OpId id : graph.ops) {
            const Op& op = m_model[id];
            auto& proto = *protos.Add();
            restore(proto, op.unmodelled);
            PUT_TEXT(proto, op_type, op.type);
            PUT_TEXT(proto, domain, op.domain);
            PUT_TEXT(proto, overload, op.overload);
            PUT_TEXT(proto, name, op.name);
            for (const TensorId operand : op.operands)
                proto.add_input(nameOf(operand));
            for (const TensorId result : op.results)
                proto.add_output(nameOf(result));
            writeAttributes(op.attributes, *proto.mutable_attribute());
        }
    }

    void writeAttributes(const std::vector<Attribute>& attributes, Repeated<onnx::AttributeProto>& protos) {
        for (const Attribute& attribute : attributes) {
            auto& proto = *protos.Add();
            writeAttributeHead(attribute, proto);
            if (const auto* body = std::get_if<GraphId>(&attribute.value); body && *body)
                writeGraph(m_model[*body], *proto.mutable_g());
            if (const auto* data = std::get_if<Stored>(&attribute.value); data && !proto.has_sparse_tensor())
                writeDense(*data, *proto.mutable_t());
        }
    }

    const Model& m_model;
    std::vector<WrittenTensor> m_tensors;
};

} // namespace

std::vector<WrittenTensor> writeModelProto(const Model& model, onnx::ModelProto& proto) {
    return ModelWriter(model).write(proto);
}

} // namespace tensorloom
