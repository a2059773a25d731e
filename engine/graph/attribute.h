#pragma once

#include "engine/base/ids.h"
#include "engine/tensor/stored_array.h"
#include "engine/tensor/value_type.h"

#include <span>
#include <string>
#include <variant>
#include <vector>

namespace tensorloom {

// The parts of a file's record that we do not model (docs, metadata, unknown fields), still encoded.
// Only engine/onnx reads it; everything else carries it along.
using Unmodelled = std::string;

// In the order of AttributeValue's alternatives.
enum class AttributeKind { Other, Int, Float, String, Ints, Floats, Strings, Tensor, Graph, Type };

using AttributeValue = std::variant<std::monostate, int64_t, float, std::string, std::vector<int64_t>,
                                    std::vector<float>, std::vector<std::string>, Stored, GraphId, ValueType>;

struct Attribute {
    std::string name;
    AttributeValue value;
    std::string reference; // inside a function: the attribute of the call that gives the value
    Unmodelled unmodelled;
};

inline AttributeKind kindOf(const AttributeValue& value) {
    return static_cast<AttributeKind>(value.index());
}

std::string_view describe(AttributeKind kind);          // "a list of integers"
std::string attributeText(const AttributeValue& value); // "3, 3"

const Attribute* findAttribute(std::span<const Attribute> attributes, std::string_view name);

// Bytes that are equal exactly when the attributes are, whatever their order. Bodies count by identity, and so
// do tensors too large to be worth comparing.
std::string attributesKey(std::span<const Attribute> attributes);

} // namespace tensorloom
