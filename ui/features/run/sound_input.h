#pragma once

#include "engine/graph/model.h"

#include <QString>

class QWidget;

namespace tensorloom::ui {

class Document;

bool isSoundFile(const QString& path);
// Gives the input the samples, or Whisper's spectrogram of them, after asking for the rate where that is open.
void askAboutSound(QWidget* parent, Document& document, const Declaration& input, const QString& path);

} // namespace tensorloom::ui
