#pragma once

#include "engine/targets/cpu/fast/lowering.h"

namespace tensorloom::cpu {

// A view's last two axes, for each item of the batch that `whole` has before its own last two.
struct Matrices {
    Shape starts;
    Offsets offsets; // of rows and of columns
    int64_t rows = 0;
    int64_t columns = 0;
    int64_t rowStride = 0;
    int64_t columnStride = 0;

    Matrices() = default;
    Matrices(const View& view, Shape whole) {
        const int64_t rank = std::ssize(whole);
        rows = whole[rank - 2] = view.shape[view.rank() - 2];
        columns = whole[rank - 1] = view.shape.back();
        const View spread = view.broadcastTo(whole);
        starts = offsetsAlong(spread, 0, rank - 2);
        offsets = {offsetsAlong(spread, rank - 2, rank - 1), offsetsAlong(spread, rank - 1, rank)};
        rowStride = spread.strides[rank - 2];
        columnStride = spread.strides[rank - 1];
    }

    void packInto(const PackedMatrix& packed, const float* first, int64_t item) const {
        packed.pack(first + starts[item], offsets.rows, columnStride);
    }
};

} // namespace tensorloom::cpu
