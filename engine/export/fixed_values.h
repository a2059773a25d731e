#pragma once

#include "engine/graph/model.h"

namespace tensorloom {

// Says the inputs' fixed values in plain ONNX. An input of known sizes gets its value as a default, which a run may
// still override; in float16 it becomes a constant, since ONNX Runtime 1.26 crashes on such a default. Any other
// becomes an Expand to the sizes of the inputs that share its symbols. Throws Error, naming the input, where none does.
Snapshot withFixedValuesAsDefaults(const Snapshot& model);

} // namespace tensorloom
