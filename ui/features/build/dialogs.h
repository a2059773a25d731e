#pragma once

#include "ui/document/document.h"
#include "ui/kit/dialogs.h"

namespace tensorloom::ui {

// Shows what a rewrite would add and remove.
void askToRewrite(QWidget* parent, const QString& title, const Model& before, const Model& after,
                  const std::function<void()>& accept);
// Asks how the inputs of `other` are to be fed, and merges it in.
void askToMerge(QWidget* parent, Document& document, const Snapshot& other, const QString& title);
void askToImportWeights(QWidget* parent, Document& document, TensorId weights);
void askToExportWeights(QWidget* parent, Document& document, TensorId weights);
// ONNX's documentation of an op, at the model's opset.
void showOpHelp(QWidget* parent, const Model& model, OpId op);

} // namespace tensorloom::ui
