#pragma once

#include "engine/training/data_set.h"

namespace tensorloom {

// Whether an example of this shape, without the batch axis, is a picture with its channels first.
bool isPicture(const Shape& example);

// Each folder inside `path` is a class. Its pictures are stretched to `side`, or else to what the model's input takes,
// or else to 32×32. Throws Error.
DataSet readPictureFolder(const std::filesystem::path& path, std::optional<int64_t> side, const DataOptions& options);

// These two take and give floats by example, channel, row and column.
Array resizedPictures(const Array& batch, int64_t side);
// Each picture moves by up to an eighth of its size, with its edges repeated, and may be mirrored.
Array augmentedPictures(const Array& batch, bool mirrors, uint64_t seed);

} // namespace tensorloom
