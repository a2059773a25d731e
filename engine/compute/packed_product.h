#pragma once

// The fast path's matrix product. The right matrix is packed into panels; the left one is read in place through two
// tables of offsets, which makes a transposed matrix and a convolution's windows the same thing to it.

#include "engine/compute/simd/strip.h"
#include "engine/tensor/array.h"

#include <functional>

namespace tensorloom {

// With BFloat16, both factors are rounded to it and the sums are float.
enum class Precision { Float32, BFloat16 };

// Element (i, k) of a matrix lies at `rows[i] + depth[k]`.
struct Offsets {
    Shape rows;
    Shape depth;
};

// The offset of each element of a strided array, in row-major order.
Shape offsetsOf(const Shape& shape, const Shape& strides);

struct IndexRange {
    int64_t begin = 0;
    int64_t end = 0;
    int64_t size() const { return end - begin; }
};

// A right matrix in memory that it does not own, as blocks of depth, each of which is a run of panels.
class PackedMatrix {
public:
    PackedMatrix() = default;
    // Where it holds integers, `depth` and the left matrix's offsets count lanes.
    PackedMatrix(int64_t depth, int64_t columns, Storage storage = Storage::Float32);

    int64_t columns() const { return m_columns; }
    int64_t floatCount() const;
    // `memory` is aligned to 64 bytes.
    PackedMatrix at(float* memory) const;

    // From elements at `source[depthOffsets[k] + column × columnStride]`. On all threads, outside parallelFor().
    void pack(const float* source, std::span<const int64_t> depthOffsets, int64_t columnStride) const;

    // The same from bytes, with an offset for each term, less each column's zero point.
    void packBytes(const uint8_t* source, bool areSigned, std::span<const int64_t> depthOffsets, int64_t columnStride,
                   std::span<const int32_t> zeros) const;

    struct Product {
        const float* left;
        std::span<const int64_t> rowOffsets;
        std::span<const int64_t> depthOffsets;
        float* result;
        int64_t resultStride;
        Epilogue epilogue;
        const float* packedNext = nullptr; // what this thread will multiply by afterwards, to be fetched early
        int32_t zero = 0;                  // of the left's bytes, with Int8Quads
    };
    // On all threads, outside parallelFor().
    void multiply(const Product& product) const;

private:
    struct Block {
        IndexRange rows;
        IndexRange columns;
        int64_t firstTerm;
    };

    int64_t linesAt(int64_t firstTerm) const;
    float* panelsAt(int64_t firstTerm, int64_t column) const;
    int64_t floatsOfColumns(int64_t columns, int64_t firstTerm) const;
    void forEachPanel(const std::function<void(int64_t firstTerm, int64_t column)>& work) const;
    void packPanel(const float* source, std::span<const int64_t> offsets, int64_t columnStride, int64_t filled,
                   float* panel) const;
    // One of the pieces, about `leastTasks` or more, that those rows and columns are cut into. False past the last.
    bool multiplyTask(const Product& product, IndexRange rows, IndexRange columns, int64_t leastTasks,
                      int64_t task) const;
    void multiplyBlock(const Product& product, const Block& block, const float* next) const;

    int64_t m_depth = 0;
    int64_t m_columns = 0;
    int64_t m_panelWidth = 0;
    int64_t m_paddedColumns = 0;
    int64_t m_blockDepth = 0;
    Storage m_storage = Storage::Float32;
    int64_t m_termsPerFloat = 1;
    float* m_panels = nullptr;
};

} // namespace tensorloom
