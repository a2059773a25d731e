#pragma once

// Commands that ask something before they edit, or edit by what is selected.

#include "ui/document/document.h"

namespace tensorloom::ui {

class Canvas;
class Workspace;

void markSelectionAsOutput(Document& document);
void markSelectionAsInput(Document& document);
void bypassSelection(Document& document);
// Searches for a tensor to wire into the selected op or output.
void askToConnect(Canvas& canvas);
// For an op of a repeated block, it goes on to ask whether the other instances are meant too.
void askToReplaceOps(Canvas& canvas);
// Of the selection, by an op or by the copied ops.
void askToReplaceOccurrences(Canvas& canvas);
void previewRewrite(Canvas& canvas, const QString& title, const Document::SlowEdit& rewrite);

void extractSelection(Workspace& workspace);
void askToMergeFile(Workspace& workspace);
void compareWithOriginal(Workspace& workspace);
void askToCompareWithFile(Workspace& workspace);

} // namespace tensorloom::ui
