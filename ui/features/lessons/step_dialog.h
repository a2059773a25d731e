#pragma once

namespace tensorloom::ui {

class DocumentView;

// Lets a teacher rewrite the step on show, or add one after it. Either is one undo step.
void askToWriteStep(DocumentView& view, bool isNew);

} // namespace tensorloom::ui
