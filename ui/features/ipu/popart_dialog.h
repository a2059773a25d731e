#pragma once

class QWidget;

namespace tensorloom::ui {

class Document;

// Asks for a file, and writes the model for PopART with its script beside it.
void askToExportForPopart(QWidget* parent, Document& document);

} // namespace tensorloom::ui
