#pragma once

#include "engine/edits/paste.h"
#include "ui/document/document.h"

namespace tensorloom::ui {

// Puts the selected ops on the clipboard: for other tabs as they are, and for other programs as ONNX text.
bool copySelection(Document& document);
// Ops from any tab, or a graph in ONNX's text syntax.
Result<Snapshot> readClipboard();
void pasteInto(Document& document, PastedInputs inputs);

} // namespace tensorloom::ui
