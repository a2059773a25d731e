#include "engine/precision/ranges.h"

#include <cmath>

namespace tensorloom {
namespace {

constexpr int kRangeBins = 2048;
// A clipped value is off in one direction, and large values tend to be those that matter, so its error weighs more.
constexpr double kWeightOfClipping = 4;

} // namespace

void ChannelRanges::add(const Array& values, bool hasChannelsLast) {
    const int64_t channels = values.rank() == 0 ? 1 : hasChannelsLast ? values.shape().back() : values.shape()[1];
    const int64_t run = hasChannelsLast ? 1 : values.size() / values.shape()[0] / channels;
    low.resize(channels);
    high.resize(channels);
    sums.resize(channels);
    squares.resize(channels);
    count += values.size() / channels;
    for (const float *next = values.values<float>().data(), *end = next + values.size(); next != end;)
        for (int64_t channel = 0; channel < channels; ++channel, next += run) {
            float least = low[channel];
            float most = high[channel];
            double sum = 0;
            double square = 0;
            for (const float seen : std::span(next, run)) {
                const float value = std::isfinite(seen) ? seen : 0;
                least = std::min(least, value);
                most = std::max(most, value);
                sum += value;
                square += double{value} * value;
            }
            low[channel] = least;
            high[channel] = most;
            sums[channel] += sum;
            squares[channel] += square;
        }
}

std::pair<float, float> ChannelRanges::whole(std::span<const float> divisors) const {
    std::pair<float, float> ends;
    for (size_t channel = 0; channel < low.size(); ++channel) {
        const float divisor = divisors.empty() ? 1 : divisors[channel];
        ends = {std::min(ends.first, low[channel] / divisor), std::max(ends.second, high[channel] / divisor)};
    }
    return ends;
}

RangeFinder::RangeFinder(std::pair<float, float> whole)
    : m_low(whole.first), m_high(whole.second), m_counts(kRangeBins) {}

// Zeros are exact on any grid.
void RangeFinder::add(const Array& values, std::span<const float> divisors) {
    const double binsPerUnit = m_high > m_low ? kRangeBins / (m_high - m_low) : 0;
    for (size_t channel = 0; const float seen : values.values<float>()) {
        const double value = divisors.empty() ? seen : seen / divisors[channel];
        channel = channel + 1 < divisors.size() ? channel + 1 : 0;
        const double bin = std::min(kRangeBins - 1.0, std::max(0.0, (value - m_low) * binsPerUnit));
        m_counts[static_cast<int>(bin)] += static_cast<int>(value != 0) & static_cast<int>(std::isfinite(value));
    }
}

// How far the outermost few values lie beyond the one after them, on average.
double RangeFinder::tailOf(bool isHigh) const {
    constexpr int64_t kFew = 8;
    int64_t count = 0;
    double excess = 0;
    for (int bin = 0; bin < kRangeBins && count <= kFew; ++bin) {
        excess += static_cast<double>(count) * (m_high - m_low) / kRangeBins;
        count += m_counts[isHigh ? kRangeBins - 1 - bin : bin];
    }
    return (isHigh ? m_high : m_low) == 0 ? 0 : excess / kFew;
}

// As many unseen values would have one more beyond each end, which is taken to fall off as the tail there does.
double RangeFinder::errorBetween(double low, double high) const {
    const double rounding = std::pow((high - low) / 255, 2) / 12;
    double error = 0;
    for (const auto& [tail, room] : {std::pair{tailOf(false), m_low - low}, {tailOf(true), high - m_high}})
        if (tail > 0)
            error += kWeightOfClipping *
                     (room > 0 ? 2 * tail * tail * std::exp(-room / tail) : tail * tail + std::pow(tail - room, 2));
    for (int bin = 0; bin < kRangeBins; ++bin) {
        const double value = m_low + (bin + 0.5) * (m_high - m_low) / kRangeBins;
        const double beyond = value - std::clamp(value, low, high);
        error += static_cast<double>(m_counts[bin]) * (rounding + kWeightOfClipping * beyond * beyond);
    }
    return error;
}

Grid RangeFinder::bestGrid() const {
    constexpr int kTries = 64;
    double low = m_low;
    double high = m_high;
    double least = errorBetween(low, high);
    for (int round = 0; round < 4; ++round)
        for (int share = 1; share <= 2 * kTries; ++share) {
            const double otherLow = round % 2 == 0 ? low : m_low * share / kTries;
            const double otherHigh = round % 2 == 0 ? m_high * share / kTries : high;
            if (const double error = errorBetween(otherLow, otherHigh); error < least)
                std::tie(least, low, high) = std::tuple(error, otherLow, otherHigh);
        }
    const auto step = static_cast<float>((high - low) / 255);
    return step > 1e-30F ? Grid{step, static_cast<int32_t>(std::lrint(-low / step))} : Grid{1.0F / 255, 128};
}

} // namespace tensorloom
