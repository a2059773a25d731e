#include "engine/ops/families/own_schema.h"

#include <list>
#include <mutex>

namespace tensorloom::ops {

std::vector<PortSchema> ports(std::initializer_list<std::string_view> names) {
    TypeSet floats;
    for (const ElementType type :
         {ElementType::Float32, ElementType::Float64, ElementType::Float16, ElementType::BFloat16})
        floats.tensors |= 1U << static_cast<int>(type);
    std::vector<PortSchema> all;
    for (const std::string_view name : names)
        all.push_back({.name = std::string(name.substr(0, name.find('?'))),
                       .arity = name.ends_with('?') ? PortSchema::Arity::Optional : PortSchema::Arity::Single,
                       .typeVariable = 0,
                       .types = floats});
    return all;
}

AttributeSchema withDefault(std::string name, std::string description, AttributeValue value) {
    return {std::move(name), std::move(description), kindOf(value), false, std::move(value)};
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

std::string literal(float number) {
    return text("{:.9e}", number);
}

} // namespace tensorloom::ops
