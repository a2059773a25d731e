#include "engine/onnx/schema.h"

#include "engine/base/platform.h"
#include "engine/onnx/proto.h"

#include <onnx/defs/schema.h>

#include <mutex>

namespace tensorloom {
namespace {

using Formal = onnx::OpSchema::FormalParameter;

uint32_t bitOf(ElementType type) {
    return 1U << static_cast<int>(type);
}

std::string canonical(std::string_view domain) {
    return std::string(domain == "ai.onnx" ? "" : domain);
}

const onnx::OpSchema* findOriginal(std::string_view domain, std::string_view type, int64_t opset) {
    const PlainNumbers numbers; // the first call parses the definitions of ops
    return onnx::OpSchemaRegistry::Schema(std::string(type), static_cast<int>(std::clamp<int64_t>(opset, 0, INT32_MAX)),
                                          canonical(domain));
}

// Such as "optional(seq(tensor(float)))". libonnx's own reader of these is not exported.
ValueType readSchemaType(std::string_view name) {
    ValueType type{.isOptional = name.starts_with("optional(")};
    type.kind = name.contains("map(")   ? ValueType::Kind::Map
                : name.contains("seq(") ? ValueType::Kind::Sequence
                                        : ValueType::Kind::Tensor;
    const size_t start = name.rfind('(') + 1;
    type.element = elementTypeNamed(name.substr(start, name.find(')') - start)).value_or(ElementType::Undefined);
    return type;
}

PortSchema readPort(const Formal& formal, const onnx::OpSchema& schema) {
    PortSchema port{formal.GetName(), formal.GetDescription()};
    port.arity = formal.GetOption() == onnx::OpSchema::Single     ? PortSchema::Arity::Single
                 : formal.GetOption() == onnx::OpSchema::Optional ? PortSchema::Arity::Optional
                                                                  : PortSchema::Arity::Variadic;
    port.fewest = formal.GetMinArity();
    const auto& variables = schema.typeConstraintParams();
    const auto variable =
        std::ranges::find(variables, formal.GetTypeStr(), &onnx::OpSchema::TypeConstraintParam::type_param_str);
    if (variable != variables.end() && formal.GetIsHomogeneous())
        port.typeVariable = static_cast<int>(variable - variables.begin());
    for (const onnx::DataType allowed : formal.GetTypes()) {
        const ValueType type = readSchemaType(*allowed);
        port.types.optionals |= type.isOptional;
        if (type.kind == ValueType::Kind::Tensor)
            port.types.tensors |= bitOf(type.element);
        else if (type.kind == ValueType::Kind::Sequence)
            port.types.sequences |= bitOf(type.element);
        else
            port.types.maps = true;
    }
    return port;
}

OpSchema readSchema(const onnx::OpSchema& original) {
    OpSchema schema{original.Name(), original.domain(), original.SinceVersion(), original.doc() ? original.doc() : ""};
    for (const Formal& formal : original.inputs())
        schema.operands.push_back(readPort(formal, original));
    for (const Formal& formal : original.outputs())
        schema.results.push_back(readPort(formal, original));
    for (const auto& [name, attribute] : original.attributes()) {
        onnx::AttributeProto defaultValue = attribute.default_value;
        ExternalFiles none;
        schema.attributes.push_back({name, attribute.description, readAttributeKind(attribute.type), attribute.required,
                                     takeAttributeValue(defaultValue, none)});
    }
    std::ranges::sort(schema.attributes, {}, &AttributeSchema::name);
    schema.hasBody = original.HasFunction() || original.HasContextDependentFunction();
    schema.isDeprecated = original.Deprecated();
    return schema;
}

const PortSchema* portAt(const std::vector<PortSchema>& ports, size_t index) {
    if (index < ports.size())
        return &ports[index];
    return !ports.empty() && ports.back().arity == PortSchema::Arity::Variadic ? &ports.back() : nullptr;
}

// The newest body that `opset` can use, or else the oldest there is.
int bodyVersion(const std::vector<int>& versions, int64_t opset) {
    const auto later = std::ranges::upper_bound(versions, opset);
    return later == versions.begin() ? *later : *std::prev(later);
}

onnx::FunctionProto buildBody(const onnx::OpSchema& schema, int64_t opset, const onnx::NodeProto& node,
                              std::span<const ValueType> operands) {
    if (!schema.HasContextDependentFunction())
        return *schema.GetFunction(bodyVersion(schema.function_opset_versions(), opset));
    std::vector<onnx::TypeProto> types(operands.size());
    for (size_t i = 0; i < operands.size(); ++i)
        if (operands[i].isKnown())
            writeType(operands[i], types[i]);
    onnx::FunctionProto function;
    try {
        const onnx::FunctionBodyBuildContextImpl context(node, types);
        if (schema.BuildContextDependentFunction(
                context, function, bodyVersion(schema.context_dependent_function_opset_versions(), opset)))
            return function;
    } catch (const std::exception& error) {
        fail("ONNX does not define it for these operands and attributes: {}", error.what());
    }
    fail("ONNX does not define it for these operands and attributes.");
}

void resolveReferences(Repeated<onnx::NodeProto>& nodes, const onnx::NodeProto& call, const onnx::OpSchema& schema) {
    for (auto& node : nodes) {
        for (auto& attribute : *node.mutable_attribute()) {
            if (attribute.has_g())
                resolveReferences(*attribute.mutable_g()->mutable_node(), call, schema);
            const std::string reference = attribute.ref_attr_name();
            if (reference.empty())
                continue;
            const std::string name = attribute.name();
            const auto given =
                std::ranges::find_if(call.attribute(), [&](const auto& own) { return own.name() == reference; });
            const auto formal = schema.attributes().find(reference);
            attribute = given != call.attribute().end()       ? *given
                        : formal != schema.attributes().end() ? formal->second.default_value
                                                              : onnx::AttributeProto{};
            attribute.set_name(name);
        }
        google::protobuf::erase_if(*node.mutable_attribute(),
                                   [](const auto& attribute) { return !attribute.has_type(); });
    }
}

} // namespace

bool TypeSet::allows(const ValueType& type) const {
    if (type.isOptional && !optionals)
        return false;
    if (type.kind == ValueType::Kind::Tensor || type.kind == ValueType::Kind::Sequence)
        return ((type.kind == ValueType::Kind::Tensor ? tensors : sequences) & bitOf(type.element)) != 0;
    return maps;
}

std::string TypeSet::text() const {
    if (tensors == 0)
        return sequences != 0 ? "a sequence" : "a map";
    std::vector<std::string> names;
    for (const ElementType type : allElementTypes())
        if ((tensors & bitOf(type)) != 0)
            names.emplace_back(nameOf(type));
    return listed(names, "or", 8);
}

const PortSchema* OpSchema::operand(size_t index) const {
    return portAt(operands, index);
}

const PortSchema* OpSchema::result(size_t index) const {
    return portAt(results, index);
}

const AttributeSchema* OpSchema::attribute(std::string_view attributeName) const {
    const auto found = std::ranges::find(attributes, attributeName, &AttributeSchema::name);
    return found == attributes.end() ? nullptr : &*found;
}

const OpSchema* findOnnxSchema(std::string_view domain, std::string_view type, int64_t opset) {
    static std::mutex mutex;
    static std::unordered_map<const onnx::OpSchema*, OpSchema> schemas;
    const std::scoped_lock lock(mutex);
    const onnx::OpSchema* original = findOriginal(domain, type, opset);
    if (!original)
        return nullptr;
    const auto found = schemas.find(original);
    return found != schemas.end() ? &found->second : &schemas.emplace(original, readSchema(*original)).first->second;
}

std::vector<const OpSchema*> newestSchemas(std::string_view domain) {
    const PlainNumbers numbers;
    std::vector<const OpSchema*> schemas;
    for (const onnx::OpSchema& schema : onnx::OpSchemaRegistry::get_all_schemas())
        if (schema.domain() == canonical(domain))
            schemas.push_back(findOnnxSchema(domain, schema.Name(), schema.SinceVersion()));
    std::ranges::sort(schemas, {}, &OpSchema::name);
    return schemas;
}

int64_t newestOpset() {
    return onnx::OpSchemaRegistry::DomainToVersionRange::Instance().Map().at("").second;
}

int64_t irVersionFor(int64_t opset) {
    // The first opset of IR versions 4, 5, 6 and so on.
    static constexpr std::array kFirstOpsets{9, 10, 11, 12, 15, 19, 21, 23, 24, 25};
    return 3 + (std::ranges::upper_bound(kFirstOpsets, opset) - kFirstOpsets.begin());
}

Snapshot onnxBodyOf(const OpSchema& schema, int64_t opset, const Op& op, std::span<const Attribute> attributes,
                    std::span<const ValueType> operands) {
    const PlainNumbers numbers;
    onnx::NodeProto call;
    call.set_op_type(op.type);
    for (const ValueType& operand : operands)
        call.add_input(operand.isKnown() ? "given" : "");
    for (size_t result = 0; result < op.results.size(); ++result)
        call.add_output("wanted");
    for (const Attribute& attribute : attributes)
        writeAttributeHead(attribute, *call.add_attribute());

    const onnx::OpSchema& original = *findOriginal(schema.domain, schema.name, schema.since);
    onnx::FunctionProto function = buildBody(original, opset, call, operands);
    resolveReferences(*function.mutable_node(), call, original);

    onnx::ModelProto proto;
    proto.set_ir_version(onnx::IR_VERSION);
    *proto.mutable_opset_import() = function.opset_import();
    *proto.mutable_graph()->mutable_node() = function.node();
    for (const std::string& name : function.input())
        proto.mutable_graph()->add_input()->set_name(name);
    // A body names all of the schema's results, but defines only those that the op has.
    for (const std::string& name : function.output() | std::views::take(op.results.size()))
        proto.mutable_graph()->add_output()->set_name(name);
    ExternalFiles none;
    return std::make_shared<const Model>(readModelProto(proto, none));
}

} // namespace tensorloom
