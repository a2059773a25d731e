#pragma once

#include "engine/compute/packed_product.h"
#include "engine/compute/simd/windows.h"

namespace tensorloom {

// A 3×3 convolution with stride 1, by Winograd's minimal filtering as Lavin and Gray describe it. A tile of 4×4 results
// takes 36 products for each pair of channels, not 144; one of 2×2 takes 16, not 36. Images have their channels last.
class WinogradConvolution {
public:
    // The side of the tiles that pay for this convolution, or 0 where none do.
    static int64_t bestTileSide(const ImageWindow& window, int64_t filters);

    WinogradConvolution(const ImageWindow& window, int64_t filters, int64_t tileSide);

    int64_t packedFloats() const { return m_points * m_matrix.floatCount(); }
    int64_t scratchFloats() const { return m_tilesAtOnce * (m_sourceStride + m_sumStride); }

    // From ONNX's row-major weights.
    void pack(const float* weights, float* packed) const;
    // Returns false where it has met a NaN or an infinity, which it spreads over the whole tile.
    [[nodiscard]] bool run(const float* source, float* packed, const Epilogue& epilogue, float* scratch,
                           float* result) const;

private:
    ImageWindow m_window;
    int64_t m_filters;
    int64_t m_tileSide;
    int64_t m_points;
    int64_t m_tiles;
    int64_t m_tilesAtOnce;
    int64_t m_sourceStride; // from one transformed tile to the next
    int64_t m_sumStride;
    PackedMatrix m_matrix;
    Offsets m_offsets;
    std::vector<float> m_zeros; // one pixel of padding
};

} // namespace tensorloom
