#pragma once

// Moving about in a document without changing it.

#include "ui/document/document.h"

#include <vector>

namespace tensorloom::ui {

// The function that an op calls, or its bodies.
std::vector<GraphId> graphsInside(const Model& model, OpId op);
// The way into `graph`, through its first call site; as far as there is one.
std::vector<Perspective::Level> levelsDownTo(const Model& model, GraphId graph);
// The calls through which the graph on show was entered.
std::vector<OpId> callPathOf(const Model& model, const Perspective& perspective);
void enterGraph(Document& document, OpId through, GraphId graph);
// Goes to a function or body through that op, wherever the op lies.
void showLevel(Document& document, const Perspective::Level& level);
// Unfolds the selected folded box, or enters the first graph inside the one selected op.
void enterSelection(Document& document);
bool canEnterSelection(const Document& document);
// Folds the group around the selection; where there is none in view, goes to the graph around this one.
void leaveSelection(Document& document);
void leaveGraph(Document& document);

void setFolded(Document& document, const layout::Group& group, bool isFolded);
// Shows the instance that lies so many further on. A selected layer hands the selection to its counterpart.
void turnPage(Document& document, const layout::Group& stack, int by);
// The paged stack that holds the selection or, without one, the largest; null where there is none.
const layout::Group* stackInView(const Document& document);
// The layer, block or stack whose ops are just the selected ones, in the scene or in an inset of it. It is null for
// none, and while the scene lags behind.
struct SelectedLayer {
    const LayerTree* tree = nullptr;
    const LayerBox* box = nullptr;
};
SelectedLayer selectedLayer(const Document& document);
// Draws the function or bodies of the selected op within its box, or shuts them away again.
void toggleInset(Document& document);
void foldEverything(Document& document, layout::FoldState::Default how);

void showBackwardPass(Document& document, bool isShown);

// Of the one selected part; nothing where there is none.
TensorId selectedTensor(const Document& document);
// Selects the next op along the wires; without a selection, the graph's start.
void walk(Document& document, bool isDownstream);
void selectAll(Document& document);
// Adds the ops that the selection is computed from, or those that are computed from it.
void selectAlongWires(Document& document, bool isDownstream);
// Selects every place where the selected ops occur, and says how many there are.
void selectOccurrences(Document& document);

} // namespace tensorloom::ui
