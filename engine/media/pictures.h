#pragma once

// A picture is an array of bytes by row, column and colour: red, green and blue.

#include "engine/base/diagnostic.h"
#include "engine/tensor/value_type.h"

#include <filesystem>

namespace tensorloom {

struct PictureSize {
    int64_t width = 0;
    int64_t height = 0;

    static PictureSize of(const Array& picture) { return {picture.shape()[1], picture.shape()[0]}; }
    bool operator==(const PictureSize&) const = default;
};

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
    PictureSize size;
    bool hasChannelsLast = false;

    // Sizes that `declared` leaves open are those of `sized`. Fails for an input that takes no picture.
    static Result<PictureLayout> of(const ValueType& declared, const ValueType& sized);
    // For a model that is trained here, they are how training reads its pictures.
    PictureOptions usualOptions(bool isTrainedHere) const;
};

// The picture as the model will see it, before its range is changed. It is scaled as Pillow's bilinear filter does it.
Array fitted(const Array& picture, const PictureLayout& layout, const PictureOptions& options);
Array pictureAsInput(const Array& picture, const PictureLayout& layout, const PictureOptions& options);

// By its extension: PNG or JPEG.
bool isPictureFile(const std::filesystem::path& path);
// What is transparent becomes white. Pixels are taken as they are stored, as training pipelines take them.
Result<Array> readPictureFile(const std::filesystem::path& path);

} // namespace tensorloom
