#pragma once

#include "engine/graph/annotations.h"
#include "engine/graph/model_edit.h"
#include "engine/ops/op_view.h"
#include "engine/shapes/inference.h"

namespace tensorloom {

// Puts an op's body in its place; its results keep their ids. Throws Error.
void writeOut(const ResolvedOp& op, const Shapes& shapes, ModelEdit& edit);

// The same model without ops of the domain `tensorloom`, which other tools do not know.
Result<Snapshot> withStandardOps(const Snapshot& model);

// The marks that pass from an op to each of those that stand for it.
OpAnnotations inheritedFrom(const OpAnnotations& marks);

} // namespace tensorloom
