#pragma once

// A right matrix of 4-bit weights, with a scale and a zero point for each block of terms. It stays packed: a few rows
// are multiplied straight from it, in float32, and more rows by one panel at a time, unpacked in the cache.

#include "engine/compute/packed_product.h"

namespace tensorloom {

class NibbleMatrix {
public:
    // `block` is a multiple of 8. Without zero points, each is 8.
    NibbleMatrix(int64_t depth, int64_t columns, int64_t block, bool hasZeros);

    int64_t floatCount() const { return m_panels * m_panelFloats; }
    // From MatMulNBits's layout, which has each column's blocks together.
    void pack(const uint8_t* weights, const float* scales, const float* zeros, float* packed) const;

    int64_t scratchFloats(int64_t rows) const;
    // Of dense rows, on all threads.
    void multiply(const float* packed, const float* left, int64_t rows, const Epilogue& epilogue, float* scratch,
                  float* result) const;

private:
    void multiplyFewRows(const float* packed, const float* left, int64_t rows, const Epilogue& epilogue, float* scratch,
                         float* result) const;

    int64_t m_depth;
    int64_t m_columns;
    int64_t m_block;
    int64_t m_blocks;
    bool m_hasZeros;
    int64_t m_width; // of a panel
    int64_t m_panels;
    int64_t m_panelFloats;
};

} // namespace tensorloom
