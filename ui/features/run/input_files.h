#pragma once

// Files that a run is given: arrays, pictures and the labels of classes.

#include "engine/base/ids.h"

#include <QString>

class QMimeData;
class QWidget;

namespace tensorloom::ui {

class Document;

// The one file of a drag, where it is such a file; else empty.
QString inputFileIn(const QMimeData& dragged);
// `tensor` is what the file was dropped on. Without one, it goes to the only input, and labels to the only output.
void dropInputFile(QWidget* parent, Document& document, TensorId tensor, const QString& path);

void askForInputFile(QWidget* parent, Document& document, TensorId input);
void askForLabels(QWidget* parent, Document& document, TensorId tensor, int64_t classes);

} // namespace tensorloom::ui
