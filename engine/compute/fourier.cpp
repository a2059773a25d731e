#include "engine/compute/fourier.h"

#include <algorithm>
#include <bit>
#include <numbers>

namespace tensorloom {
namespace {

using Complex = Fourier::Complex;

// exp(-iπ · numerator / denominator)
Complex halfTurns(uint64_t numerator, uint64_t denominator) {
    return std::polar(1.0, -std::numbers::pi * static_cast<double>(numerator) / static_cast<double>(denominator));
}

void conjugate(std::span<Complex> values, double factor = 1) {
    for (Complex& value : values)
        value = std::conj(value) * factor;
}

} // namespace

Fourier::Fourier(int64_t length) {
    const auto count = static_cast<uint64_t>(length);
    const uint64_t padded = std::has_single_bit(count) ? count : std::bit_ceil(2 * count - 1);
    for (uint64_t k = 0; k < padded / 2; ++k)
        m_roots.push_back(halfTurns(2 * k, padded));
    if (padded == count)
        return;
    m_chirpSpectrum.resize(padded);
    // k² is kept modulo a whole turn, so that large angles lose no precision.
    for (uint64_t k = 0, square = 0; k < count; square = (square + 2 * k + 1) % (2 * count), ++k) {
        m_chirp.push_back(halfTurns(square, count));
        m_chirpSpectrum[k] = m_chirpSpectrum[(padded - k) % padded] = std::conj(m_chirp.back());
    }
    forwardByHalving(m_chirpSpectrum);
}

void Fourier::transform(std::span<Complex> values, bool isInverse) const {
    if (isInverse)
        conjugate(values);
    forward(values);
    if (isInverse)
        conjugate(values, 1 / static_cast<double>(values.size()));
}

void Fourier::forward(std::span<Complex> values) const {
    if (m_chirp.empty()) {
        forwardByHalving(values);
        return;
    }
    std::vector<Complex> padded(m_chirpSpectrum.size());
    std::ranges::transform(values, m_chirp, padded.begin(), std::multiplies{});
    forwardByHalving(padded);
    std::ranges::transform(padded, m_chirpSpectrum, padded.begin(), std::multiplies{});
    conjugate(padded);
    forwardByHalving(padded);
    conjugate(padded, 1 / static_cast<double>(padded.size()));
    std::ranges::transform(m_chirp, padded, values.begin(), std::multiplies{});
}

void Fourier::forwardByHalving(std::span<Complex> values) const {
    const size_t count = values.size();
    for (size_t index = 1, reversed = 0; index < count; ++index) {
        for (size_t bit = count / 2; ((reversed ^= bit) & bit) == 0;)
            bit /= 2;
        if (index < reversed)
            std::swap(values[index], values[reversed]);
    }
    for (size_t half = 1; half < count; half *= 2) {
        const size_t rootStep = count / (2 * half);
        for (size_t start = 0; start < count; start += 2 * half) {
            for (size_t k = 0; k < half; ++k) {
                const Complex turned = values[start + half + k] * m_roots[k * rootStep];
                values[start + half + k] = values[start + k] - turned;
                values[start + k] += turned;
            }
        }
    }
}

} // namespace tensorloom
