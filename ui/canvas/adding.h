#pragma once

// The ways of adding an op all end here.

#include "engine/edits/building.h"

#include <QPoint>
#include <QPointF>

namespace tensorloom::ui {

class Canvas;

// Dragged from the palette; the data is an entry's name.
inline constexpr const char* kPaletteMimeType = "application/x-tensorloom-palette-entry";

// Under a point of the scene; into the wire there, if there is one.
Placement placementAt(const Canvas& canvas, QPointF point);
// After the one selected op, input or wire; else wherever the automatic layout has room.
Placement placementAfterSelection(const Canvas& canvas);

// Asks first where the model's opset would have to be raised.
void withOpsetFor(Canvas& canvas, const PaletteEntry& entry, const std::function<void()>& proceed);
void addToCanvas(Canvas& canvas, const PaletteEntry& entry, const Placement& placement);
// Opens the op search at a pixel of the canvas. `hidesMisfits` leaves out what cannot read `placement.after`, unless
// its very name is typed.
void askForEntry(Canvas& canvas, QPoint pixel, const Placement& placement, bool hidesMisfits = false);
// Where a search about the selection opens: beside it, so that it stays in view.
QPoint pixelBesideSelection(const Canvas& canvas);

} // namespace tensorloom::ui
