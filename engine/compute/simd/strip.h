#pragma once

// The innermost part of a matrix product: a few rows times a few panels, summed in registers.

#include <array>
#include <cstdint>

namespace tensorloom {

inline constexpr int kStripRows = 6;

struct Strip {
    int rowCount = 0;
    std::array<const float*, kStripRows> rows{};
    const int64_t* depthOffsets = nullptr; // of each term, from the start of a row
    int64_t depth = 0;
    bool holdsPairs = false; // each float of `rows` and `panels` is two bfloat16 terms

    const float* panels = nullptr; // each is `depth` lines of panelWidth() floats
    int64_t columns = 0;

    float* result = nullptr;
    int64_t resultStride = 0;
    const float* addend = nullptr; // laid out as the result is, and may be it
    const float* bias = nullptr;
    bool clamps = false;
    float low = 0;
    float high = 0;

    // The panels that come next are fetched from memory meanwhile, `aheadStep` floats for every four terms.
    const float* ahead = nullptr;
    int64_t aheadStep = 0;
};

int64_t panelWidth();
void multiplyStrip(const Strip& strip);
// Rounds to bfloat16, two to each float of `pairs`, which is filled up with zeros to a whole number of vectors.
void roundToPairs(const float* source, int64_t count, float* pairs);

} // namespace tensorloom
