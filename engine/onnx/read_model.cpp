#include "engine/base/limits.h"
#include "engine/graph/dependencies.h"
#include "engine/graph/queries.h"
#include "engine/onnx/proto.h"

#include <ranges>
#include <unordered_map>

namespace tensorloom {
namespace {

// Takes a text field out of a message, unless it is empty.
#define TAKE_TEXT(proto, field)                                                                                        \
    ((proto).field().empty() ? std::string{} : [&] {                                                                   \
        std::string taken = std::move(*(proto).mutable_##field());                                                     \
        (proto).clear_##field();                                                                                       \
        return taken;                                                                                                  \
    }())

std::vector<Opset> takeOpsets(Repeated<onnx::OperatorSetIdProto>& protos) {
    std::vector<Opset> opsets;
    for (const auto& proto : protos)
        opsets.push_back({proto.domain(), proto.version(), proto.SerializeAsString()});
    protos.Clear();
    return opsets;
}

class ModelReader {
public:
    explicit ModelReader(ExternalFiles& files) : m_files(files) {}

    Model read(onnx::ModelProto& proto) {
        m_model.irVersion = proto.ir_version();
        m_model.opsets = takeOpsets(*proto.mutable_opset_import());
        m_model.mainGraph = readGraph(*proto.mutable_graph(), {});
        for (auto& function : *proto.mutable_functions())
            readFunction(function);
        proto.clear_graph();
        proto.clear_functions();
        m_model.unmodelled = std::make_shared<const Unmodelled>(proto.SerializeAsString());
        return std::move(m_model);
    }

private:
    struct Scope {
        GraphId graph;
        std::unordered_map<std::string_view, TensorId> tensors; // the keys are the tensors' own names
    };

    GraphId enterGraph(OpId owner, size_t expectedNames) {
        if (m_scopes.size() > limits::kNesting)
            fail("Bodies nest more than {} levels deep, which is the limit.", limits::kNesting);
        m_scopes.push_back({m_model.graphs.add({.owner = owner}), {}});
        m_scopes.back().tensors.reserve(expectedNames);
        return m_scopes.back().graph;
    }

    Graph& graph() { return m_model.graphs.change(m_scopes.back().graph); }

    // A second definition gets a tensor of its own, and readers get the first.
    TensorId define(std::string name) {
        const TensorId tensor = m_model.tensors.add({.name = std::move(name), .graph = m_scopes.back().graph});
        m_scopes.back().tensors.emplace(m_model[tensor].name, tensor);
        return tensor;
    }

    TensorId resolve(std::string name) {
        for (const Scope& scope : m_scopes | std::views::reverse)
            if (const auto found = scope.tensors.find(name); found != scope.tensors.end())
                return found->second;
        return define(std::move(name));
    }

    Declaration readDeclaration(onnx::ValueInfoProto& proto, bool defines) {
        std::string name = TAKE_TEXT(proto, name);
        return {defines ? define(std::move(name)) : resolve(std::move(name)), readType(proto.type()),
                proto.SerializeAsString()};
    }

    void addInput(Declaration input) {
        m_model.tensors.change(input.tensor).isInput = true;
        graph().inputs.push_back(std::move(input));
    }

    void addWeights(std::string name, Stored data) {
        const auto input = m_scopes.back().tensors.find(name);
        const bool fillsInput = input != m_scopes.back().tensors.end() && !m_model[input->second].data;
        const TensorId tensor = fillsInput ? input->second : define(std::move(name));
        m_model.tensors.change(tensor).data = std::move(data);
        graph().weights.push_back(tensor);
    }

    void takeStoredTypes(Repeated<onnx::ValueInfoProto>& protos) {
        std::vector<Declaration> types;
        for (auto& proto : protos)
            types.push_back(readDeclaration(proto, false));
        protos.Clear();
        graph().storedTypes = std::make_shared<const std::vector<Declaration>>(std::move(types));
    }

    GraphId readGraph(onnx::GraphProto& proto, OpId owner) {
        const GraphId id = enterGraph(owner, proto.node_size() + proto.initializer_size());
        graph().name = TAKE_TEXT(proto, name);
        for (auto& input : *proto.mutable_input())
            addInput(readDeclaration(input, true));
        for (auto& weights : *proto.mutable_initializer()) {
            std::string name = TAKE_TEXT(weights, name);
            addWeights(std::move(name), readTensor(weights, m_files));
        }
        for (auto& weights : *proto.mutable_sparse_initializer()) {
            std::string name = weights.values().name();
            addWeights(std::move(name), readSparseTensor(weights, m_files));
        }
        takeOps(*proto.mutable_node());
        for (auto& output : *proto.mutable_output())
            graph().outputs.push_back(readDeclaration(output, false));
        takeStoredTypes(*proto.mutable_value_info());
        proto.clear_input();
        proto.clear_initializer();
        proto.clear_sparse_initializer();
        proto.clear_output();
        graph().unmodelled = proto.SerializeAsString();
        m_scopes.pop_back();
        return id;
    }

    void readFunction(onnx::FunctionProto& proto) {
        Function function{TAKE_TEXT(proto, name), TAKE_TEXT(proto, domain), TAKE_TEXT(proto, overload),
                          enterGraph({}, proto.node_size()), takeOpsets(*proto.mutable_opset_import())};
        graph().name = function.name;
        for (const std::string& input : proto.input())
            addInput({define(input)});
        takeOps(*proto.mutable_node());
        for (const std::string& output : proto.output())
            graph().outputs.push_back({resolve(output)});
        takeStoredTypes(*proto.mutable_value_info());
        function.defaults = takeAttributes(*proto.mutable_attribute_proto(), {});
        proto.clear_input();
        proto.clear_output();
        function.unmodelled = proto.SerializeAsString();
        m_model.functions.push_back(std::move(function));
        m_scopes.pop_back();
    }

    // All results are defined first, since a file need not list an op after its producers.
    void takeOps(Repeated<onnx::NodeProto>& protos) {
        if (m_model.ops.capacity() + static_cast<int64_t>(protos.size()) > limits::kOps)
            fail("It has more than {} ops, which is the limit.", withSeparators(limits::kOps));
        std::vector<OpId> ops;
        for (auto& proto : protos) {
            const OpId id = m_model.ops.add({.graph = m_scopes.back().graph, .created = m_model.ops.capacity()});
            std::vector<TensorId>& results = m_model.ops.change(id).results;
            for (std::string& name : *proto.mutable_output()) {
                results.push_back(name.empty() ? TensorId{} : define(std::move(name)));
                if (results.back())
                    m_model.tensors.change(results.back()).producer = {id, static_cast<int>(results.size()) - 1};
            }
            ops.push_back(id);
        }
        for (int i = 0; i < protos.size(); ++i)
            readOp(protos[i], ops[i]);
        protos.Clear();
        graph().ops = std::move(ops);
    }

    void readOp(onnx::NodeProto& proto, OpId id) {
        Op& op = m_model.ops.change(id);
        op.type = TAKE_TEXT(proto, op_type);
        op.domain = TAKE_TEXT(proto, domain);
        op.overload = TAKE_TEXT(proto, overload);
        op.name = TAKE_TEXT(proto, name);
        op.operands.reserve(proto.input_size());
        for (std::string& name : *proto.mutable_input()) {
            op.operands.push_back(name.empty() ? TensorId{} : resolve(std::move(name)));
            if (op.operands.back())
                m_model.tensors.change(op.operands.back())
                    .readers.push_back({id, static_cast<int>(op.operands.size()) - 1});
        }
        op.attributes = takeAttributes(*proto.mutable_attribute(), id);
        proto.clear_input();
        proto.clear_output();
        op.unmodelled = proto.SerializeAsString();
    }

    std::vector<Attribute> takeAttributes(Repeated<onnx::AttributeProto>& protos, OpId owner) {
        std::vector<Attribute> attributes;
        for (auto& proto : protos) {
            Attribute& attribute = attributes.emplace_back(TAKE_TEXT(proto, name));
            attribute.reference = TAKE_TEXT(proto, ref_attr_name);
            if (proto.has_g() && owner) {
                attribute.value = readGraph(*proto.mutable_g(), owner);
                proto.clear_g();
            } else {
                attribute.value = takeAttributeValue(proto, m_files);
            }
            attribute.unmodelled = proto.SerializeAsString();
        }
        protos.Clear();
        return attributes;
    }

    ExternalFiles& m_files;
    Model m_model; // its items are not shared, so references to them stay valid
    std::vector<Scope> m_scopes;
};

} // namespace

Model readModelProto(onnx::ModelProto& proto, ExternalFiles& files) {
    Model model = ModelReader(files).read(proto);
    model.opNames.follow({}, model.ops);
    model.tensorNames.follow({}, model.tensors);
    for (const GraphId graph : allGraphs(model))
        model.graphs.change(graph).isSorted = isInOrder(model, graph);
    return model;
}

} // namespace tensorloom
