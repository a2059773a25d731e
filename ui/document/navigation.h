#pragma once

// Moving about in a document without changing it.

#include "ui/document/document.h"

#include <vector>

namespace tensorloom::ui {

// The function that an op calls, or its bodies.
std::vector<GraphId> graphsInside(const Model& model, OpId op);
void enterGraph(Document& document, OpId through, GraphId graph);
// Enters the first graph inside the one selected op, if it has any.
void enterSelection(Document& document);
void leaveGraph(Document& document);

void setFolded(Document& document, const layout::Group& group, bool isFolded);
void foldEverything(Document& document, layout::FoldState::Default how);

// Selects the next op along the wires; without a selection, the graph's start.
void walk(Document& document, bool isDownstream);
void selectAll(Document& document);

} // namespace tensorloom::ui
