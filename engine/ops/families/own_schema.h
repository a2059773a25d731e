#pragma once

// Schemas and bodies of the ops that libonnx does not describe.

#include "engine/ops/op_def.h"

namespace tensorloom::ops {

inline constexpr std::string_view kGraphcoreDomain = "ai.graphcore";

// A name that ends in ? is optional. All ports share one floating-point type.
std::vector<PortSchema> ports(std::initializer_list<std::string_view> names);
AttributeSchema withDefault(std::string name, std::string description, AttributeValue value);

// `def` in version 1 of `domain`, with a schema that lasts for as long as the program runs.
OpDef withSchema(OpDef def, std::string_view domain, std::vector<PortSchema> operands,
                 std::vector<AttributeSchema> attributes, std::vector<PortSchema> results);

// As ONNX's text syntax needs it: never to be taken for an integer.
std::string literal(float number);

} // namespace tensorloom::ops
