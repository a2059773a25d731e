#pragma once

#include "engine/training/data_set.h"

#include <QImage>
#include <QString>

#include <stop_token>

namespace tensorloom::ui {

// Whether the folder has folders of its own with pictures in them.
bool isPictureFolder(const QString& path);

// Each folder inside `path` is a class. Its pictures are scaled to what the model's input takes, or else to 32×32.
Result<DataSet> readPictureFolder(const QString& path, const Model& model, const std::stop_token& stop);

} // namespace tensorloom::ui
