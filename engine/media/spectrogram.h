#pragma once

#include "engine/tensor/array.h"

namespace tensorloom {

inline constexpr int kSpectrogramRate = 16'000;

// What Whisper hears: 1 × bands × frames, with a frame for every 10 ms. The sound is cut, or filled up with silence.
Array logMelSpectrogram(std::span<const float> samples, int64_t bands, int64_t frames);

} // namespace tensorloom
