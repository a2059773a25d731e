#pragma once

#include "engine/media/pictures.h"
#include "engine/training/data_set.h"

#include <QImage>

namespace tensorloom::ui {

// In any format that Qt reads, and turned upright. Throws Error, naming the file.
QImage readPicture(const QString& path);
// What is transparent becomes white.
Array pixelsOf(const QImage& image);
QImage imageOf(const Array& picture);

// They read a folder of pictures in all those formats.
DataOptions dataOptionsFor(const std::filesystem::path& folder);

} // namespace tensorloom::ui
