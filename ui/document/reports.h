#pragma once

// What the stages of analysis find. Each is immutable and holds the snapshot that it is about, which may be older
// than the document's: read ids from a report against its own model.

#include "engine/edits/fixes.h"
#include "engine/edits/parts.h"
#include "engine/shapes/cost.h"
#include "engine/shapes/symbols.h"
#include "ui/document/scene.h"

namespace tensorloom::ui {

struct ShapeReport {
    Snapshot model;
    Shapes shapes;
    PreviewSizes sizes;
    TotalCost cost;
    std::vector<std::optional<Fix>> fixes; // by problem
    std::map<Part, int> problemByPart;     // its first error, or else its first warning
    Snapshot withoutRecomputing;           // of a training step that recomputes

    const Diagnostic* problemOf(const Part& part) const;
    const Fix* fixOf(const Part& part) const;
};

ShapeReport reportShapes(const Snapshot& model, const std::vector<OpId>& callPath, const Bindings& sizes,
                         const std::stop_token& stop);

// The op, or else the box of the tensor, that a problem is about.
std::optional<Part> partOf(const Model& model, const Diagnostic& problem);

} // namespace tensorloom::ui
