#pragma once

#include <complex>
#include <cstdint>
#include <memory>
#include <span>

namespace tensorloom {

// The discrete Fourier transform of one length, in O(n log n) for any length. Each thread needs its own.
class Fourier {
public:
    using Complex = std::complex<double>;

    explicit Fourier(int64_t length);
    ~Fourier();

    // In place. The inverse divides by the length.
    void transform(std::span<Complex> values, bool isInverse);

private:
    struct Plan;
    std::unique_ptr<Plan> m_plan;
};

} // namespace tensorloom
