#include "engine/media/spectrogram.h"

#include "engine/compute/fourier.h"

#include <cmath>
#include <numbers>

namespace tensorloom {
namespace {

// Slaney's scale is linear up to 1 kHz, which is 15 mels, and logarithmic above.
std::vector<double> edgesOfBands(int64_t bands) {
    const double logStep = std::log(6.4) / 27;
    const double highest = 15 + std::log(kSpectrogramRate / 2000.0) / logStep;
    std::vector<double> hertz;
    for (int64_t edge = 0; edge < bands + 2; ++edge) {
        const double mels = highest * static_cast<double>(edge) / static_cast<double>(bands + 1);
        hertz.push_back(mels < 15 ? mels * 200 / 3 : 1000 * std::exp((mels - 15) * logStep));
    }
    return hertz;
}

} // namespace

Array logMelSpectrogram(std::span<const float> samples, int64_t bands, int64_t frames) {
    constexpr int kWindow = 400;
    constexpr int kHop = 160;
    constexpr double kHertzPerBin = double{kSpectrogramRate} / kWindow;
    const std::vector<double> edges = edgesOfBands(bands);
    const int64_t last = frames * kHop - 1;
    Array spectrogram(ElementType::Float32, {1, bands, frames});
    const std::span<float> levels = spectrogram.writable<float>();
    Fourier fourier(kWindow);
    std::vector<Fourier::Complex> window(kWindow);
    for (int64_t frame = 0; frame < frames; ++frame) {
        for (int tap = 0; tap < kWindow; ++tap) {
            const int64_t mirrored = std::abs(last - std::abs(last - std::abs(frame * kHop + tap - kWindow / 2)));
            const double hann = 0.5 - 0.5 * std::cos(2 * std::numbers::pi * tap / kWindow);
            window[tap] = mirrored < std::ssize(samples) ? samples[mirrored] * hann : 0;
        }
        fourier.transform(window, false);
        for (int64_t band = 0; band < bands; ++band) {
            const double low = edges[band];
            const double peak = edges[band + 1];
            const double high = edges[band + 2];
            double power = 0;
            for (auto bin = static_cast<int>(std::ceil(low / kHertzPerBin)); bin * kHertzPerBin < high; ++bin)
                power += std::norm(window[bin]) * std::min((bin * kHertzPerBin - low) / (peak - low),
                                                           (high - bin * kHertzPerBin) / (high - peak));
            levels[band * frames + frame] = static_cast<float>(std::log10(std::max(power * 2 / (high - low), 1e-10)));
        }
    }
    const float quietest = std::ranges::max(levels) - 8;
    for (float& level : levels)
        level = (std::max(level, quietest) + 4) / 4;
    return spectrogram;
}

} // namespace tensorloom
