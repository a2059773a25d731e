#pragma once

#include "engine/graph/model.h"

namespace tensorloom {

// The same computation at another version of ONNX's default domain, older or newer, in bodies and functions too.
// Fails, naming the op, where that version cannot say what an op means.
Result<Snapshot> changeOpset(const Snapshot& model, int64_t opset);

// The oldest IR version that has all that the model uses, so that runtimes as old as its opset read it.
Snapshot withOldestIrVersion(const Snapshot& model);

} // namespace tensorloom
