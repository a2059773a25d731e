#pragma once

#include "engine/base/ids.h"

namespace tensorloom::ui {

class Document;

// Each goes to the debugger where that is called for, and else to the backend.
void runOrContinue(Document& document);
void previewValue(Document& document, TensorId tensor);

void toggleFloat32Twin(Document& document);

} // namespace tensorloom::ui
