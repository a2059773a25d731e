#pragma once

// One step of one sample through a recurrent cell of `size` units. Each gate's sum comes in two parts, from the input
// and from the state, with the gates in ONNX's order.

#include <cstdint>

namespace tensorloom {

void stepPlainCell(const float* fromInput, const float* fromState, float* hidden, int64_t size);
void stepLstm(const float* fromInput, const float* fromState, float* memory, float* hidden, int64_t size);
// For a GRU that resets its state before multiplying it.
void resetGruState(const float* fromInput, const float* fromState, const float* hidden, float* reset, int64_t size);
void stepGru(const float* fromInput, const float* fromState, bool isReset, float* hidden, int64_t size);

} // namespace tensorloom
