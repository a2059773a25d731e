#pragma once

#include <string>

namespace tensorloom {

// A table of the op records for each family, then ONNX's ops that have no record. docs/ops.md ends with it.
std::string opTableMarkdown();

} // namespace tensorloom
