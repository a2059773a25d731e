#pragma once

#include "engine/base/diagnostic.h"
#include "engine/tensor/value_type.h"

#include <QImage>

namespace tensorloom::ui {

// Throws Error, naming the file.
QImage readPicture(const QString& path);

// How a picture is made into an input.
struct PictureOptions {
    enum class Fit { Crop, CropWithMargin, Stretch };
    enum class Range { ImageNet, ZeroToOne, MinusOneToOne, Bytes };

    Fit fit = Fit::Crop;
    Range range = Range::ZeroToOne;
    bool isBgr = false;
    bool isInverted = false;
};

// Where an input has its channels, rows and columns.
struct PictureLayout {
    ElementType element = ElementType::Undefined;
    Shape shape; // any leading axes are filled with copies
    int channels = 0;
    QSize size;
    bool hasChannelsLast = false;

    // Sizes that `declared` leaves open are those of `sized`. Fails for an input that takes no picture.
    static Result<PictureLayout> of(const ValueType& declared, const ValueType& sized);
    // For a model that is trained here, they are how training reads its pictures.
    PictureOptions usualOptions(bool isTrainedHere) const;
};

// The picture as the model will see it, before its range is changed.
QImage fitted(const QImage& picture, const PictureLayout& layout, const PictureOptions& options);
Array pictureAsInput(const QImage& picture, const PictureLayout& layout, const PictureOptions& options);

} // namespace tensorloom::ui
