#pragma once

#include "ui/workbench/document_view.h"

namespace tensorloom::ui {

QWidget* makePalette(DocumentView& view);
QWidget* makeStructurePanel(DocumentView& view);
QWidget* makeRepeatsPanel(DocumentView& view);
QWidget* makeProblemsPanel(DocumentView& view);
QWidget* makeSymbolsPanel(DocumentView& view);
QWidget* makeInspector(DocumentView& view);

} // namespace tensorloom::ui
