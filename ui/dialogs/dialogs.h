#pragma once

// Questions to the user. Each returns at once, and calls back unless the user cancels.

#include "engine/graph/model.h"

#include <QString>

#include <functional>
#include <vector>

class QDialog;
class QLayout;
class QWidget;

namespace tensorloom::ui {

class Document;

using PathChosen = std::function<void(const QString& path)>;

void askForFileToOpen(QWidget* parent, const QString& title, const QString& filter, const PathChosen& chosen);
void askForFileToWrite(QWidget* parent, const QString& title, const QString& suggestion, const QString& filter,
                       const PathChosen& chosen);
// A button of a dialog. The dialog has closed when `choose` is called.
struct Answer {
    QString label;
    std::function<void()> choose;
};

// Shows `contents` under `words`, then Cancel and the answers, of which the last is the default.
QDialog* askToChoose(QWidget* parent, const QString& title, const QString& words, const std::vector<Answer>& answers,
                     QLayout* contents = nullptr);

// Asks for a file and an opset, and exports.
void askToExport(QWidget* parent, Document& document);
void askAboutUnsavedWork(QWidget* parent, const QString& title, const std::function<void()>& save,
                         const std::function<void()>& discard);
// Shows what a rewrite would add and remove.
void askToRewrite(QWidget* parent, const QString& title, const Model& before, const Model& after,
                  const std::function<void()>& accept);
// Asks how the inputs of `other` are to be fed, and merges it in.
void askToMerge(QWidget* parent, Document& document, const Snapshot& other, const QString& title);
void askToExportPicture(QWidget* parent, Document& document);
void askToImportWeights(QWidget* parent, Document& document, TensorId weights);
void askToExportWeights(QWidget* parent, Document& document, TensorId weights);
// ONNX's documentation of an op, at the model's opset.
void showOpHelp(QWidget* parent, const Model& model, OpId op);

} // namespace tensorloom::ui
