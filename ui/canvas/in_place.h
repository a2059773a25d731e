#pragma once

// Typing on the canvas itself: constants, inputs' shapes, names and notes.

#include "ui/canvas/hit.h"

namespace tensorloom::ui {

class Canvas;

// Opens a field over what was hit, and says whether that is something to type into.
bool typeInPlace(Canvas& canvas, const Hit& hit);
// Starts a constant with `begun` for the selected op's first operand that is not wired, if it has one.
void typeConstantIntoSelection(Canvas& canvas, const QString& begun);
// The pin that it would fill, or null.
const layout::Pin* pinAwaitingConstant(const Canvas& canvas);

// Each adds it once its words are typed.
void askForNote(Canvas& canvas);
void askForFrame(Canvas& canvas);

} // namespace tensorloom::ui
