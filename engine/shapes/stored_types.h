#pragma once

#include "engine/shapes/inference.h"

namespace tensorloom {

// The types that a file states for outputs and inner tensors, beside those that inference finds.

// Whether both cannot be true of one tensor.
bool contradict(const ValueType& stated, const ValueType& inferred);

// Warnings for outputs of the main graph that the file declares wrongly.
std::vector<Diagnostic> misdeclaredOutputs(const Model& model, const Shapes& shapes);

// For showing: where inference knows less about an output of the main graph than an unedited file declares, the
// declaration fills in. Nothing checks it, so rewrites and runs must not go by the result. A later inference that
// starts from the result is not affected.
Shapes withDeclaredOutputs(const Model& model, Shapes shapes, const Bindings& bindings = {});

// Replaces stated types that no longer hold, and completes those of the outputs. The rest stay as they were written.
Snapshot withCurrentTypes(const Snapshot& model, const Shapes& shapes);

} // namespace tensorloom
