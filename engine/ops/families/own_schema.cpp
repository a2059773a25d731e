#include "engine/ops/families/own_schema.h"

#include "engine/ops/op_view.h"

#include <list>
#include <mutex>

namespace tensorloom::ops {
namespace {

PortSchema portFrom(std::string_view written) {
    constexpr std::string_view kLetters = "FGQRSN";
    constexpr std::string_view kFloats = "float32|float64|float16|bfloat16";
    constexpr std::string_view kBytes = "uint8|int8";
    constexpr std::string_view kNarrow = "uint8|int8|uint4|int4|uint16|int16|int32";
    constexpr std::array kTypes{kFloats, kFloats, kBytes, kBytes, kBytes, kNarrow};
    const std::string_view name = written.substr(0, written.find(':'));
    std::string_view types = name == written ? "F" : written.substr(name.size() + 1);
    PortSchema port{.name = std::string(name.substr(0, name.find_first_of("?*"))),
                    .arity = name.ends_with('?')   ? PortSchema::Arity::Optional
                             : name.ends_with('*') ? PortSchema::Arity::Variadic
                                                   : PortSchema::Arity::Single};
    if (types.size() == 1) {
        port.typeVariable = static_cast<int>(kLetters.find(types));
        types = kTypes.at(port.typeVariable);
    }
    for (const auto type : std::views::split(types, '|'))
        port.types.tensors |= 1U << static_cast<int>(elementTypeNamed(std::string_view(type)).value());
    return port;
}

} // namespace

std::vector<PortSchema> ports(std::initializer_list<std::string_view> names) {
    return {std::from_range, names | std::views::transform(portFrom)};
}

AttributeSchema withDefault(std::string name, std::string description, AttributeValue value) {
    return {std::move(name), std::move(description), kindOf(value), false, std::move(value)};
}

AttributeSchema requiredInteger(std::string name, std::string description) {
    return {std::move(name), std::move(description), AttributeKind::Int, true};
}

std::vector<AttributeSchema> standardAttributes(std::string_view type, int64_t opset) {
    return findOnnxSchema({}, type, opset)->attributes;
}

OpDef withSchema(OpDef def, std::string_view domain, std::vector<PortSchema> operands,
                 std::vector<AttributeSchema> attributes, std::vector<PortSchema> results) {
    static std::mutex mutex;
    static std::list<OpSchema> schemas;
    std::ranges::sort(attributes, {}, &AttributeSchema::name);
    const std::scoped_lock lock(mutex);
    def.schema = &schemas.emplace_back(std::string(def.name), std::string(domain), 1, std::string(def.summary),
                                       std::move(operands), std::move(results), std::move(attributes));
    def.name = def.schema->name;
    def.domain = def.schema->domain;
    return def;
}

OpDef microsoftOp(OpDef def, std::vector<PortSchema> operands, std::vector<AttributeSchema> attributes,
                  std::vector<PortSchema> results) {
    return withSchema(def, kMicrosoftDomain, std::move(operands), std::move(attributes), std::move(results));
}

std::string literal(float number) {
    return text("{:.9e}", number);
}

std::string windowText(const OpView& op) {
    std::string attributes =
        text(R"(auto_pad = "{}")", op.choice("auto_pad", {"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID", ""}));
    for (const std::string_view name : {"group", "ceil_mode", "count_include_pad"})
        if (op.hasAttribute(name))
            attributes += text(", {} = {}", name, op.integer(name));
    for (const std::string_view name : {"kernel_shape", "dilations", "pads", "strides"})
        if (!op.integers(name).empty())
            attributes += text(", {} = [{}]", name, joined(Array::list(op.integers(name)).toVector<std::string>()));
    return attributes;
}

// Unlike Transpose, Einsum need not be told the rank.
std::string withChannelsFirst(bool areLast, std::string_view x, std::string_view ops, std::string_view y) {
    if (!areLast)
        return text("planes = Identity({}) {} {} = Identity(planes_out)", x, ops, y);
    return text(R"(planes = Einsum <equation = "n...c->nc..."> ({}) {}
                   {} = Einsum <equation = "nc...->n...c"> (planes_out))",
                x, ops, y);
}

} // namespace tensorloom::ops
