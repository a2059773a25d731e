#pragma once

#include <cstdint>
#include <limits>

namespace tensorloom {

// Thrown where a step's algorithm is not right for the values of this run.
struct UnsuitedValues {
    const char* reason;
};

// The real numbers that 8 bits stand for: (q - zero) × step, for q from `lowest` to `lowest` + 255. The level of
// such a number is q - `lowest`.
struct Grid {
    float step = 0;
    int32_t zero = 0;
    int32_t lowest = 0;

    explicit operator bool() const { return step != 0; }
    Grid ofLevels() const { return {step, zero - lowest, 0}; }
    bool operator==(const Grid&) const = default;
};

struct Activation {
    enum class Kind { None, Clamp, LeakyRelu, Sigmoid, HardSigmoid, HardSwish, Silu, Tanh, Gelu, GeluByTanh };
    static constexpr float kInfinity = std::numeric_limits<float>::infinity();

    Kind kind = Kind::None;
    float alpha = 0;           // Clamp's lowest value, or the slope of LeakyRelu and HardSigmoid
    float beta = 0;            // Clamp's highest value, or HardSigmoid's offset
    Grid grid;                 // that its results are then rounded to
    bool guardsHalves = false; // its operand is float16 in the model; see requireHalfRange()

    explicit operator bool() const { return kind != Kind::None || grid; }
    bool onlyClamps() const { return kind == Kind::None || kind == Kind::Clamp; }
    // Kernels clamp in registers, and leave all else to activate().
    bool needsOwnPass() const { return !onlyClamps() || grid || guardsHalves; }
    float low() const { return kind == Kind::Clamp ? alpha : -kInfinity; }
    float high() const { return kind == Kind::Clamp ? beta : kInfinity; }
};

// The source may be the result.
void activate(const Activation& activation, const float* source, float* result, int64_t count);

// Float16 is computed in float32. This throws UnsuitedValues for a number so large that it, or a sum on the way to it,
// may have overflowed in float16.
void requireHalfRange(const float* values, int64_t count);

// What a product or a convolution does to its sums while they are still in the cache, in this order.
struct Epilogue {
    const float* bias = nullptr;     // by column or channel
    const float* residual = nullptr; // laid out as the result is
    Activation activation;

    // These are for integer products alone. Their sums are scaled first, and may meet a residual after the activation.
    const float* scales = nullptr; // by column
    const float* lateResidual = nullptr;
    const uint8_t* lateLevels = nullptr; // the same, on `lateGrid`
    Grid lateGrid;
    Activation lateActivation; // only clamps and rounds
    // Where the last activation only clamps and rounds, its levels can be written here. The result is then scratch.
    uint8_t* levels = nullptr;
};

} // namespace tensorloom
