#pragma once

// Actions that ask something before they edit, or edit by what is selected.

#include "ui/document/document.h"
#include "ui/workbench/feature.h"

namespace tensorloom::ui {

class Canvas;
class Workbench;

// Searches for a tensor to wire into the selected op or output.
void askToConnect(Canvas& canvas);
// For an op of a repeated block, it goes on to ask whether the other instances are meant too.
void askToReplaceOps(Canvas& canvas);
// Of the selection, by an op or by the copied ops.
void askToReplaceOccurrences(Canvas& canvas);
void previewRewrite(Canvas& canvas, const Edit& rewrite);

std::span<const Action> functionActions();

void extractSelection(Workbench& workbench);
void askToMergeFile(Workbench& workbench);
void compareWithOriginal(Workbench& workbench);
void askToCompareWithFile(Workbench& workbench);

} // namespace tensorloom::ui
