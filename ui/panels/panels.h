#pragma once

// Each panel serves one document for life, and follows it through its signals.

class QWidget;

namespace tensorloom::ui {

class Canvas;
class Document;
class Form;

QWidget* makePalette(Canvas& canvas);
QWidget* makeStructurePanel(Document& document);
QWidget* makeRepeatsPanel(Document& document);
QWidget* makeProblemsPanel(Document& document);
QWidget* makeValuesPanel(Document& document);
QWidget* makeSymbolsPanel(Document& document);
Form* makeInspector(Document& document);

} // namespace tensorloom::ui
