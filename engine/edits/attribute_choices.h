#pragma once

#include "engine/onnx/schema.h"

namespace tensorloom {

struct AttributeChoice {
    std::string label; // "yes"
    std::string typed; // "1", as setAttribute() reads it
};

// All that an attribute may be, where that is a short list: flags, element types and named modes. Else none.
// ONNX's schemas state these only in prose.
std::vector<AttributeChoice> choicesFor(const Op& op, const AttributeSchema& attribute);

} // namespace tensorloom
