// Eigen's time grows with the length's largest prime factor. A length with a large one therefore becomes a convolution
// whose length is a power of two (Bluestein's method).

#include "engine/compute/fourier.h"

#include <unsupported/Eigen/FFT>

#include <algorithm>
#include <bit>
#include <numbers>

namespace tensorloom {
namespace {

constexpr int64_t kLargestDirectFactor = 31;

bool hasLargeFactor(int64_t length) {
    for (int64_t factor = 2; factor <= kLargestDirectFactor; ++factor)
        while (length > 1 && length % factor == 0)
            length /= factor;
    return length > 1;
}

} // namespace

struct Fourier::Plan {
    Eigen::FFT<double> fft;
    std::vector<Complex> chirp; // empty where the length is transformed directly
    std::vector<Complex> chirpSpectrum;
    std::vector<Complex> padded;
    std::vector<Complex> spectrum;

    void forward(std::span<Complex> values) {
        if (chirp.empty()) {
            spectrum.resize(values.size());
            fft.fwd(spectrum.data(), values.data(), std::ssize(values));
            std::ranges::copy(spectrum, values.begin());
            return;
        }
        padded.assign(chirpSpectrum.size(), 0);
        std::ranges::transform(values, chirp, padded.begin(), std::multiplies{});
        fft.fwd(spectrum, padded);
        std::ranges::transform(spectrum, chirpSpectrum, spectrum.begin(), std::multiplies{});
        fft.inv(padded, spectrum);
        std::ranges::transform(chirp, padded, values.begin(), std::multiplies{});
    }
};

Fourier::Fourier(int64_t length) : m_plan(std::make_unique<Plan>()) {
    if (!hasLargeFactor(length))
        return;
    const auto count = static_cast<uint64_t>(length);
    std::vector<Complex> filter(std::bit_ceil(2 * count - 1));
    // k² is kept modulo a whole turn, so that large angles lose no precision.
    for (uint64_t k = 0, square = 0; k < count; square = (square + 2 * k + 1) % (2 * count), ++k) {
        m_plan->chirp.push_back(
            std::polar(1.0, -std::numbers::pi * static_cast<double>(square) / static_cast<double>(count)));
        filter[k] = filter[(filter.size() - k) % filter.size()] = std::conj(m_plan->chirp.back());
    }
    m_plan->fft.fwd(m_plan->chirpSpectrum, filter);
}

Fourier::~Fourier() = default;

void Fourier::transform(std::span<Complex> values, bool isInverse) {
    if (values.size() < 2) // which Eigen does not take
        return;
    m_plan->forward(values);
    if (!isInverse)
        return;
    std::ranges::reverse(values.subspan(1));
    for (Complex& value : values)
        value /= static_cast<double>(values.size());
}

} // namespace tensorloom
