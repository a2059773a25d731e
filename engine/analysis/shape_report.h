#pragma once

// What the stages of analysis find. Each is immutable and holds the snapshot that it is about, which may be older
// than the document's: read ids from a report against its own model.

#include "engine/edits/fixes.h"
#include "engine/edits/parts.h"
#include "engine/shapes/cost.h"
#include "engine/shapes/symbols.h"

namespace tensorloom {

struct ShapeReport {
    Snapshot model;
    Shapes shapes;
    PreviewSizes sizes;
    TotalCost cost;
    std::vector<std::optional<Fix>> fixes; // by problem
    std::map<Part, int> problemByPart;     // its first error, or else its first warning
    Snapshot withoutRecomputing;           // of a training step that recomputes

    std::vector<OpId> limitingOps; // see opsLimitingSizes()

    Inferred inferred() const { return {model, std::make_shared<const Shapes>(shapes)}; }
    const Diagnostic* problemOf(const Part& part) const;
    const Fix* fixOf(const Part& part) const;
};

// With `earlier`, a report on any snapshot of the document, it takes time in proportion to what the changes reach.
ShapeReport reportShapes(const Snapshot& model, const std::vector<OpId>& callPath, const Bindings& sizes,
                         const std::stop_token& stop, const ShapeReport* earlier = nullptr);

// The op, or else the box of the tensor, that a problem is about.
std::optional<Part> partOf(const Model& model, const Diagnostic& problem);

} // namespace tensorloom
