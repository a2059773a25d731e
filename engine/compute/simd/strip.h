#pragma once

// The innermost part of a matrix product: a few rows times a few panels, summed in registers.

#include "engine/compute/epilogue.h"

#include <array>
#include <cstdint>

namespace tensorloom {

inline constexpr int kStripRows = 6;

// How a right matrix is packed. A line of a panel has one lane for each column; a lane of the left matrix is 32 bits.
enum class Storage {
    Float32,
    BFloat16,   // a lane of either side is two terms
    Float16,    // the left is float32
    Int8Pairs,  // the left's lanes are two 16-bit integers, less their zero point; their products cannot saturate
    Int16Pairs, // the same, for weights with a zero point of their own
    Int8Quads,  // the left's lanes are the levels of four terms; each panel ends in its columns' sums
};

constexpr bool holdsIntegers(Storage storage) {
    return storage >= Storage::Int8Pairs;
}

constexpr int64_t bytesPerLane(Storage storage) {
    return storage == Storage::Float16 || storage == Storage::Int8Pairs ? 2 : 4;
}

// Of those that hold integers.
constexpr int64_t termsPerLane(Storage storage) {
    return storage == Storage::Int8Quads ? 4 : 2;
}

struct Strip {
    int rowCount = 0;
    std::array<const float*, kStripRows> rows{};
    const int64_t* depthOffsets = nullptr; // of each term, from the start of a row
    int64_t depth = 0;
    Storage storage = Storage::Float32;

    const float* panels = nullptr; // each is `depth` lines of panelWidth() lanes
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

// Clamps, and then rounds to a multiple of `step` unless that is 0.
struct Requantisation {
    explicit Requantisation(const Activation& activation = {});

    float step = 0;
    float inverse = 1;
    float low = 0; // in steps
    float high = 0;
    int16_t zero = 0; // the level of 0
};

// What an integer strip needs besides.
struct IntegerStrip {
    const float* scales = nullptr;
    int32_t zero = 0; // of the left's bytes
    bool isLast = false;
    Requantisation first;
    const float* lateResidual = nullptr;
    const uint8_t* lateLevels = nullptr;
    Grid lateGrid;
    Requantisation second;
    uint8_t* levels = nullptr;
};

// The best way on this processor to store weights that fit into a signed byte. Pairs are small where each two
// terms of a column sum to 128 at most, either way.
Storage storageOfBytes(bool arePairsSmall);
void multiplyIntegerStrip(const Strip& strip, const IntegerStrip& integers);

int64_t panelWidth();
void multiplyStrip(const Strip& strip);
// Rounds to bfloat16, two to each float of `pairs`, which is filled up with zeros to a whole number of vectors.
void roundToPairs(const float* source, int64_t count, float* pairs);

} // namespace tensorloom
