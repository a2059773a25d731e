#pragma once

#include <complex>
#include <cstdint>
#include <span>
#include <vector>

namespace tensorloom {

// The discrete Fourier transform of one length, in O(n log n) for any length. A length that is no power of two
// becomes a convolution of a length that is (Bluestein's method).
class Fourier {
public:
    using Complex = std::complex<double>;

    explicit Fourier(int64_t length);

    // In place. The inverse divides by the length.
    void transform(std::span<Complex> values, bool isInverse) const;

private:
    void forward(std::span<Complex> values) const;
    void forwardByHalving(std::span<Complex> values) const;

    std::vector<Complex> m_roots; // of unity, for the power of two
    std::vector<Complex> m_chirp; // empty where the length is a power of two
    std::vector<Complex> m_chirpSpectrum;
};

} // namespace tensorloom
