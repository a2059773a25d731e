#pragma once

#include "ui/workbench/document_view.h"

namespace tensorloom::ui {

QWidget* makePalette(DocumentView& view);
QWidget* makeStructurePanel(DocumentView& view);
QWidget* makeRepeatsPanel(DocumentView& view);
QWidget* makeHistoryPanel(DocumentView& view);
void askToApplyRecipe(QWidget* parent, Document& document);
QWidget* makeProblemsPanel(DocumentView& view);
// In a corner of the canvas: the symbols' values, and the switch between numbers and formulas.
void addSizeChips(DocumentView& view);
QWidget* makeSymbolsPanel(DocumentView& view);
QWidget* makeInspector(DocumentView& view);

} // namespace tensorloom::ui
