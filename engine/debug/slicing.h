#pragma once

#include "engine/base/diagnostic.h"
#include "engine/tensor/array.h"

namespace tensorloom::debug {

// A part of an array, which knows where its elements came from.
struct Slice {
    struct Axis {
        int64_t first = 0;
        int64_t step = 1;
        int64_t stride = 0; // of that axis in the whole
    };

    Array array;
    std::vector<Axis> axes; // one for each of its own
    int64_t origin = 0;     // where its first element lies in the whole

    int64_t indexInWhole(int64_t element) const;
};

// As NumPy writes it: "0, :, 2:5, ::2" or "..., -1". An index takes its axis away. Steps are positive.
Result<Slice> slice(const Array& array, std::string_view typed);

} // namespace tensorloom::debug
