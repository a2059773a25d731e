#include "engine/graph/attribute.h"

#include <array>

namespace tensorloom {
namespace {

constexpr int64_t kLargestComparedTensor = 1024;

template <class T>
void appendBytes(std::string& key, const T& value) {
    key.append(reinterpret_cast<const char*>(&value), sizeof value);
}

void appendKey(std::string& key, const std::string& value) {
    appendBytes(key, value.size());
    key += value;
}

void appendKey(std::string& /*key*/, std::monostate /*value*/) {}
void appendKey(std::string& key, int64_t value) {
    appendBytes(key, value);
}
void appendKey(std::string& key, float value) {
    appendBytes(key, value);
}
void appendKey(std::string& key, GraphId value) {
    appendBytes(key, value);
}
void appendKey(std::string& key, const ValueType& value) {
    appendKey(key, value.text());
}

template <class T>
void appendKey(std::string& key, const std::vector<T>& values) {
    appendBytes(key, values.size());
    for (const T& value : values)
        appendKey(key, value);
}

void appendKey(std::string& key, const Stored& stored) {
    appendBytes(key, stored->type());
    appendKey(key, stored->shape());
    if (stored->size() > kLargestComparedTensor || !stored->load())
        appendBytes(key, reinterpret_cast<uintptr_t>(stored.get()));
    else if (stored->type() == ElementType::String)
        appendKey(key, stored->load()->toVector<std::string>());
    else
        key.append(reinterpret_cast<const char*>(stored->load()->bytes()), stored->load()->byteSize());
}

struct TextOf {
    std::string operator()(std::monostate /*value*/) const { return ""; }
    std::string operator()(int64_t value) const { return std::to_string(value); }
    std::string operator()(float value) const { return text("{}", value); }
    std::string operator()(const std::string& value) const { return value; }
    std::string operator()(GraphId /*value*/) const { return "a graph"; }
    std::string operator()(const ValueType& value) const { return value.text(); }
    std::string operator()(const Stored& value) const {
        if (value->size() == 1 && value->load())
            return value->load()->elementText(0);
        return ValueType{value->type(), toDims(value->shape())}.text();
    }
    template <class T>
    std::string operator()(const std::vector<T>& values) const {
        std::vector<std::string> parts;
        for (const T& value : values)
            parts.push_back((*this)(value));
        return joined(parts);
    }
};

} // namespace

std::string_view describe(AttributeKind kind) {
    static constexpr auto kDescriptions =
        std::to_array<std::string_view>({"something else", "an integer", "a number", "text", "a list of integers",
                                         "a list of numbers", "a list of texts", "a tensor", "a graph", "a type"});
    return kDescriptions[static_cast<size_t>(kind)];
}

std::string attributeText(const AttributeValue& value) {
    return std::visit(TextOf{}, value);
}

const Attribute* findAttribute(std::span<const Attribute> attributes, std::string_view name) {
    const auto found = std::ranges::find(attributes, name, &Attribute::name);
    return found == attributes.end() ? nullptr : &*found;
}

std::string attributesKey(std::span<const Attribute> attributes) {
    std::vector<const Attribute*> byName;
    for (const Attribute& attribute : attributes)
        byName.push_back(&attribute);
    std::ranges::stable_sort(byName, {}, &Attribute::name);

    std::string key;
    for (const Attribute* attribute : byName) {
        appendKey(key, attribute->name);
        appendKey(key, attribute->reference);
        key += static_cast<char>(attribute->value.index());
        std::visit([&](const auto& value) { appendKey(key, value); }, attribute->value);
        if (kindOf(attribute->value) == AttributeKind::Other)
            appendKey(key, attribute->unmodelled);
    }
    return key;
}

} // namespace tensorloom
