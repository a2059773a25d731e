#pragma once

// Schemas and bodies of the ops that libonnx does not describe.

#include "engine/ops/op_def.h"

namespace tensorloom::ops {

inline constexpr std::string_view kGraphcoreDomain = "ai.graphcore";
inline constexpr std::string_view kMicrosoftDomain = "com.microsoft";

// A name that ends in ? is optional, and one that ends in * is variadic. A colon may follow, with the types allowed,
// as in "ids?:int32|int64", or with a letter. Ports of one letter share a type: Q, R and S one of 8-bit integers, N
// one of integers of 4 to 32 bits, and G a floating-point one. Those without a colon share another of the last kind.
std::vector<PortSchema> ports(std::initializer_list<std::string_view> names);
AttributeSchema withDefault(std::string name, std::string description, AttributeValue value);
AttributeSchema requiredInteger(std::string name, std::string description);
std::vector<AttributeSchema> standardAttributes(std::string_view type, int64_t opset = kNewDocumentOpset);

// `def` in version 1 of `domain`, with a schema that lasts for as long as the program runs.
OpDef withSchema(OpDef def, std::string_view domain, std::vector<PortSchema> operands,
                 std::vector<AttributeSchema> attributes, std::vector<PortSchema> results);
OpDef microsoftOp(OpDef def, std::vector<PortSchema> operands, std::vector<AttributeSchema> attributes = {},
                  std::vector<PortSchema> results = ports({"Y"}));

// As ONNX's text syntax needs it: never to be taken for an integer.
std::string literal(float number);
// What the op says about its sliding window, as the attributes of a Conv or a pool in a body.
std::string windowText(const OpView& op);
// Ops that make `y` from `x`, by way of `ops`, which make `planes_out` from `planes` and need the channels first.
std::string withChannelsFirst(bool areLast, std::string_view x, std::string_view ops, std::string_view y);

} // namespace tensorloom::ops
