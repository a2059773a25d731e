#pragma once

// Kernels that work along one row of floats, on the calling thread. The source may be the result.

#include <cstdint>

namespace tensorloom {

struct SoftmaxForm {
    float scale = 1;        // of the source, before the mask is added
    bool zeroesNaN = false; // as for a row that is masked out entirely
};
void softmaxOfRow(const SoftmaxForm& form, const float* source, const float* mask, float* result, int64_t count);

// `count` runs of `length` floats, which lie `stride` apart.
struct FloatRows {
    const float* first;
    int64_t count;
    int64_t length;
    int64_t stride;
};
// These two attend for one query, for which packing the keys and the values would not pay.
void dotWithRows(const float* vector, const FloatRows& rows, float* result);
void sumWeightedRows(const float* weights, const FloatRows& rows, float* result);

struct NormForm {
    float epsilon = 0;
    bool isCentred = true;
};
// `scale` and `bias` may be null.
void normaliseRow(const NormForm& form, const float* source, const float* scale, const float* bias, float* result,
                  int64_t count);

// Each of `count` results is `factor` times the sum of `rows` elements that lie `stride` apart.
void sumColumns(const float* source, int64_t rows, int64_t stride, float factor, float* result, int64_t count);
float sumOfRow(const float* source, int64_t count);

} // namespace tensorloom
