#pragma once

// Turning the repeats on show into functions.

#include "engine/outline/repeats.h"

namespace tensorloom::ui {

class Document;

// The repeat of which the selected ops are exactly one instance, or several; null where there is none.
const Repeat* repeatOfSelection(const Document& document);

void makeFunctionOf(Document& document, const Repeats& repeats, const Repeat& block);
// In the graph on show, by the document's threshold.
void outlineAllRepeats(Document& document);

} // namespace tensorloom::ui
