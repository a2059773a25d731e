#include "ui/kit/theme.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace tensorloom::ui {
namespace {

// Okabe and Ito's palette.
constexpr QRgb kSkyBlue = 0x56B4E9;
constexpr QRgb kOrange = 0xE69F00;
constexpr QRgb kGreen = 0x009E73;
constexpr QRgb kPurple = 0xCC79A7;
constexpr QRgb kBlue = 0x0072B2;
constexpr QRgb kVermilion = 0xD55E00;
constexpr QRgb kYellow = 0xF0E442;
constexpr QRgb kGrey = 0x999999;

} // namespace

QColor heatColour(double share) {
    constexpr std::array kStops{kBlue, kSkyBlue, kOrange, kVermilion};
    const double place = (std::isnan(share) ? 1 : std::clamp(share, 0.0, 1.0)) * (kStops.size() - 1);
    const size_t below = std::min(static_cast<size_t>(place), kStops.size() - 2);
    const auto mixed = [&](int (*channel)(QRgb)) {
        return qRound(std::lerp(channel(kStops[below]), channel(kStops[below + 1]), place - double(below)));
    };
    return {mixed(qRed), mixed(qGreen), mixed(qBlue)};
}

QColor categoryColour(int index) {
    constexpr std::array kColours{kSkyBlue, kOrange, kGreen, kPurple, kBlue, kVermilion, kYellow, kGrey};
    return QColor::fromRgb(kColours[static_cast<size_t>(index) % kColours.size()]);
}

QColor gradientColour() {
    return QColor::fromRgb(kOrange);
}

} // namespace tensorloom::ui
