#pragma once

// Files that a run is given: arrays, pictures, texts, sounds and the labels of classes.

#include "engine/runtime/backend.h"

#include <QString>

#include <filesystem>

class QMimeData;
class QWidget;

namespace tensorloom::ui {

class Document;

// The one file of a drag, where it is such a file; else empty.
QString inputFileIn(const QMimeData& dragged);
// `tensor` is what the file was dropped on. Without one, it goes to the only input. Text that is not dropped
// on an input is the labels of the only output.
void dropInputFile(QWidget* parent, Document& document, TensorId tensor, const QString& path);

// Loads them, and runs unless the debugger is stepping. `picture` is what a single one shows.
void runOn(Document& document, const Values& inputs, const std::optional<Array>& picture = {});
// The tokenizer.json beside the model, or else one that the user is asked for, once.
void withTokenizer(QWidget* parent, Document& document, const std::function<void(const std::filesystem::path&)>& use);

void askForInputFile(QWidget* parent, Document& document, TensorId input);
void askForLabels(QWidget* parent, Document& document, TensorId tensor, int64_t classes);

} // namespace tensorloom::ui
