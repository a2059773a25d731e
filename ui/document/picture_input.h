#pragma once

#include "engine/media/pictures.h"

#include <QImage>

namespace tensorloom::ui {

// In any format that Qt reads, and turned upright. Throws Error, naming the file.
QImage readPicture(const QString& path);
// What is transparent becomes white.
Array pixelsOf(const QImage& image);
QImage imageOf(const Array& picture);

} // namespace tensorloom::ui
