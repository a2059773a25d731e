#pragma once

#include "ui/workbench/document_view.h"

namespace tensorloom::ui {

QWidget* makeValuesPanel(DocumentView& view);
QWidget* makeGeneratePanel(DocumentView& view);
std::span<const Action> debugActions();

} // namespace tensorloom::ui
