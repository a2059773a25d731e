#pragma once

// Between floats and the narrow types, on the calling thread.

#include "engine/compute/simd/strip.h"

#include <utility>

namespace tensorloom {

void widenHalves(const void* halves, float* result, int64_t count);
void narrowToHalves(const float* source, void* halves, int64_t count);

// The bytes are signed where the grid's lowest value is negative.
void quantise(const Grid& grid, const float* source, void* bytes, int64_t count);
void dequantise(const Grid& grid, const void* bytes, float* result, int64_t count);

// These two write the left matrix of an integer product, from floats that lie on the grid or from their bytes.
void lanesFromFloats(Storage storage, const Grid& grid, const float* source, void* lanes, int64_t count);
void lanesFromBytes(Storage storage, const Grid& grid, const void* bytes, void* lanes, int64_t count);
// The lane that stands for zeros.
uint32_t laneOfZeros(Storage storage, const Grid& grid);

// The least and the most of the values and 0. NaNs are left out.
std::pair<float, float> rangeWithZero(const float* values, int64_t count);

} // namespace tensorloom
