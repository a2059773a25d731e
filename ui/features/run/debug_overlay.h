#pragma once

namespace tensorloom::ui {

class Debugger;
class Document;

// Puts the debugger's values, gradients, breakpoints and scope on the canvas, as the overlay of the owner "debugger".
void showDebugOverlay(Document& document, const Debugger& debugger);

} // namespace tensorloom::ui
