#pragma once

// The schedule's part of the canvas.

#include "engine/graph/ordering.h"
#include "ui/canvas/tools/tool.h"

namespace tensorloom::ui {

class Document;
class Timeline;

// From then on the canvas takes and draws ordering rules, draws pins, and follows and lights up the timeline's current
// step.
void showOrderOnCanvas(Canvas& canvas, const Timeline& timeline);

// Where it would close a cycle, the refusal names the cycle's ops and selects them.
void askForRule(Document& document, const OrderRule& rule);

} // namespace tensorloom::ui
