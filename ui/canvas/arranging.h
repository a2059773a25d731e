#pragma once

// Placing boxes by hand.

#include "engine/layout/alignment.h"
#include "ui/document/document.h"

namespace tensorloom::ui {

// The boxes that stand for selected parts: their own, or folded groups.
std::set<int> selectedBoxes(const Document& document, const Scene& scene);
// Gives boxes of `scene` new top-left corners, in one undo step. Folded groups move in this view only.
void placeBoxes(Document& document, const Scene& scene, const std::map<int, layout::Point>& corners,
                const QString& label);
void shiftBoxes(Document& document, const Scene& scene, const std::set<int>& boxes, layout::Point shift);

void alignSelection(Document& document, layout::Alignment how);
void arrangeAutomatically(Document& document);

} // namespace tensorloom::ui
