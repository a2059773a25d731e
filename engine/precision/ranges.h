#pragma once

// What examples tell about a tensor, and the 8-bit grid that suits it.

#include "engine/compute/epilogue.h"
#include "engine/tensor/array.h"

namespace tensorloom {

// Of each channel. What is not finite is left out.
struct ChannelRanges {
    std::vector<float> low; // these two include 0
    std::vector<float> high;
    std::vector<double> sums;
    std::vector<double> squares;
    int64_t count = 0; // of values in one channel

    void add(const Array& values, bool hasChannelsLast);
    double mean(int64_t channel) const { return sums[channel] / static_cast<double>(count); }
    double meanSquare(int64_t channel) const { return squares[channel] / static_cast<double>(count); }
    // Of all channels, each divided by its divisor if there are any.
    std::pair<float, float> whole(std::span<const float> divisors) const;
};

// Counts values, to find the range at which rounding and clipping together lose least.
class RangeFinder {
public:
    explicit RangeFinder(std::pair<float, float> whole = {});

    // `divisors` go along the last axis.
    void add(const Array& values, std::span<const float> divisors);
    // Of unsigned bytes.
    Grid bestGrid() const;

private:
    double tailOf(bool isHigh) const;
    double errorBetween(double low, double high) const;

    double m_low;
    double m_high;
    std::vector<int64_t> m_counts;
};

} // namespace tensorloom
