#pragma once

#include "engine/base/diagnostic.h"
#include "engine/tensor/array.h"

#include <string_view>

namespace tensorloom {

bool isNpy(std::string_view bytes);

// NumPy's .npy format, versions 1 to 3, in either byte order and either axis order.
Result<Array> decodeNpy(std::string_view bytes);
// Types that NumPy lacks are widened to float32 or int8.
Result<std::string> encodeNpy(const Array& array);

} // namespace tensorloom
