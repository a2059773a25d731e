#pragma once

// Questions to the user. Each returns at once, and calls back unless the user cancels.

#include "engine/graph/model.h"

#include <QString>

#include <functional>

class QWidget;

namespace tensorloom::ui {

class Document;

using PathChosen = std::function<void(const QString& path)>;

void askForFileToOpen(QWidget* parent, const QString& title, const QString& filter, const PathChosen& chosen);
void askForFileToWrite(QWidget* parent, const QString& title, const QString& suggestion, const QString& filter,
                       const PathChosen& chosen);
// Asks for a file and an opset, and exports.
void askToExport(QWidget* parent, Document& document);
void askAboutUnsavedWork(QWidget* parent, const QString& title, const std::function<void()>& save,
                         const std::function<void()>& discard);
// ONNX's documentation of an op, at the model's opset.
void showOpHelp(QWidget* parent, const Model& model, OpId op);

} // namespace tensorloom::ui
