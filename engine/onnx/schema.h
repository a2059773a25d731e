#pragma once

// What ONNX says about each op, as plain structs.

#include "engine/graph/model.h"

#include <span>
#include <string>
#include <vector>

namespace tensorloom {

// The types that an operand or result accepts, one bit per element type.
struct TypeSet {
    uint32_t tensors = 0;
    uint32_t sequences = 0;
    bool optionals = false;
    bool maps = false;

    bool allows(const ValueType& type) const;
    std::string text() const;
};

struct PortSchema {
    enum class Arity { Single, Optional, Variadic };

    std::string name;
    std::string description;
    Arity arity = Arity::Single;
    int fewest = 1;        // of a variadic port
    int typeVariable = -1; // ports with the same number share an element type
    TypeSet types;
};

struct AttributeSchema {
    std::string name;
    std::string description;
    AttributeKind kind = AttributeKind::Other;
    bool isRequired = false;
    AttributeValue defaultValue;
};

struct OpSchema {
    std::string name;
    std::string domain;
    int since = 1;
    std::string doc;
    std::vector<PortSchema> operands;
    std::vector<PortSchema> results;
    std::vector<AttributeSchema> attributes; // by name
    bool hasBody = false;
    bool isDeprecated = false;

    // A variadic last port stands for all later ones. Null past the end.
    const PortSchema* operand(size_t index) const;
    const PortSchema* result(size_t index) const;
    const AttributeSchema* attribute(std::string_view attributeName) const;
};

// The version of an op that `opset` selects; null where it has none. Safe from any thread.
const OpSchema* findOnnxSchema(std::string_view domain, std::string_view type, int64_t opset);

// The newest version of each of a domain's ops, by name.
std::vector<const OpSchema*> newestSchemas(std::string_view domain);

int64_t newestOpset();
int64_t irVersionFor(int64_t opset);

// ONNX's definition of an op in terms of other ops, as a model whose main graph has the op's operands and
// results. `operands` holds an unknown type for each one left out. Throws Error where ONNX cannot build it.
Snapshot onnxBodyOf(const OpSchema& schema, int64_t opset, const Op& op, std::span<const Attribute> attributes,
                    std::span<const ValueType> operands);

} // namespace tensorloom
