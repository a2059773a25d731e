#pragma once

#include <cstdint>
#include <limits>

namespace tensorloom {

struct Activation {
    enum class Kind { None, Clamp, LeakyRelu, Sigmoid, HardSigmoid, HardSwish, Silu, Tanh, Gelu, GeluByTanh };
    static constexpr float kInfinity = std::numeric_limits<float>::infinity();

    Kind kind = Kind::None;
    float alpha = 0; // Clamp's lowest value, or the slope of LeakyRelu and HardSigmoid
    float beta = 0;  // Clamp's highest value, or HardSigmoid's offset

    explicit operator bool() const { return kind != Kind::None; }
    // Kernels clamp in registers, and leave the other kinds to activate().
    bool needsOwnPass() const { return kind != Kind::None && kind != Kind::Clamp; }
    float low() const { return kind == Kind::Clamp ? alpha : -kInfinity; }
    float high() const { return kind == Kind::Clamp ? beta : kInfinity; }
};

// The source may be the result.
void activate(const Activation& activation, const float* source, float* result, int64_t count);

// What a product or a convolution does to its sums while they are still in the cache, in this order.
struct Epilogue {
    const float* bias = nullptr;     // by column or channel
    const float* residual = nullptr; // laid out as the result is
    Activation activation;
};

} // namespace tensorloom
