#include "engine/media/pictures.h"

#include <cmath>

namespace tensorloom {
namespace {

using Fit = PictureOptions::Fit;
using Range = PictureOptions::Range;

constexpr int64_t kUsualSide = 224;
constexpr int64_t kLongestSide = 16384;

float inRange(uint8_t byte, int colour, Range range) {
    constexpr float kMeans[] = {0.485F, 0.456F, 0.406F};
    constexpr float kDeviations[] = {0.229F, 0.224F, 0.225F};
    const float share = byte / 255.0F;
    switch (range) {
    case Range::ImageNet: return (share - kMeans[colour]) / kDeviations[colour];
    case Range::ZeroToOne: return share;
    case Range::MinusOneToOne: return 2 * share - 1;
    default: return byte;
    }
}

// Scales `length` rows from `first` on to `count`, and swaps rows and columns. So twice gives a picture again.
Array scaledAndTurned(const Array& picture, double first, double length, int64_t count) {
    const int64_t columns = picture.shape()[1];
    const double step = length / static_cast<double>(count);
    const double reach = std::max(step, 1.0);
    Array made(ElementType::UInt8, {columns, count, 3});
    std::vector<float> sums(3 * columns);
    for (int64_t row = 0; row < count; ++row) {
        const double centre = first + (static_cast<double>(row) + 0.5) * step;
        std::ranges::fill(sums, 0.0F);
        float total = 0;
        for (int64_t from = std::max<int64_t>(0, std::llround(centre - reach));
             from < std::min<int64_t>(picture.shape()[0], std::llround(centre + reach)); ++from) {
            const auto weight = static_cast<float>(1 - std::abs(static_cast<double>(from) + 0.5 - centre) / reach);
            const uint8_t* line = picture.values<uint8_t>().data() + from * 3 * columns;
            for (int64_t at = 0; at < 3 * columns; ++at)
                sums[at] += weight * static_cast<float>(line[at]);
            total += weight;
        }
        for (int64_t at = 0; at < 3 * columns; ++at)
            made.writable<uint8_t>()[(at / 3 * count + row) * 3 + at % 3] =
                static_cast<uint8_t>(std::lrint(sums[at] / total));
    }
    return made;
}

} // namespace

Result<PictureLayout> PictureLayout::of(const ValueType& declared, const ValueType& sized) {
    const Dims dims = declared.dims.value_or(Dims{});
    const size_t rank = dims.size();
    const auto isChannels = [&](size_t axis) { return dims[axis] == 1 || dims[axis] == 3; };
    PictureLayout layout{.element = declared.element, .channels = 1};
    for (size_t axis = 0; axis < rank; ++axis) {
        const auto assumed = sized.dims && sized.dims->size() == rank ? (*sized.dims)[axis].number() : std::nullopt;
        layout.shape.push_back(dims[axis].number().value_or(assumed.value_or(axis == 0 ? 1 : kUsualSide)));
    }
    int64_t height = 0;
    int64_t width = 0;
    if (rank == 3 || rank == 4) {
        layout.hasChannelsLast = !isChannels(rank - 3) && isChannels(rank - 1);
        const size_t rows = rank - (layout.hasChannelsLast ? 3 : 2);
        if (layout.hasChannelsLast || isChannels(rank - 3))
            layout.channels = static_cast<int>(layout.shape[layout.hasChannelsLast ? rank - 1 : rank - 3]);
        if (rank == 3 || layout.hasChannelsLast || isChannels(1)) {
            height = layout.shape[rows];
            width = layout.shape[rows + 1];
        }
    } else if (rank == 2) { // flat, as for a dense layer
        const int64_t side = std::llround(std::sqrt(static_cast<double>(layout.shape[1])));
        height = width = side <= kLongestSide && side * side == layout.shape[1] ? side : 0;
    }
    if (!declared.isTensor() || !(isFloat(layout.element) || isInteger(layout.element)) ||
        std::min(height, width) < 2 || std::max(height, width) > kLongestSide)
        return failure("A picture needs an input with rows, columns and 1 or 3 channels, and this one is {}.",
                       declared.text());
    layout.size = {width, height};
    return layout;
}

PictureOptions PictureLayout::usualOptions(bool isTrainedHere) const {
    if (isTrainedHere)
        return {.fit = Fit::Stretch, .range = isFloat(element) ? Range::ZeroToOne : Range::Bytes};
    const bool isLikeImageNet = channels == 3 && size.width >= kUsualSide && size.width < 2 * kUsualSide;
    return {.range = !isFloat(element) ? Range::Bytes : isLikeImageNet ? Range::ImageNet : Range::ZeroToOne};
}

Array fitted(const Array& picture, const PictureLayout& layout, const PictureOptions& options) {
    constexpr double kKeptWithMargin = 224.0 / 256;
    const auto height = static_cast<double>(picture.shape()[0]);
    const auto width = static_cast<double>(picture.shape()[1]);
    const double aspect = static_cast<double>(layout.size.width) / static_cast<double>(layout.size.height);
    const double share = options.fit == Fit::CropWithMargin ? kKeptWithMargin : 1;
    const double keptHeight = options.fit == Fit::Stretch ? height : std::min(height, width / aspect) * share;
    const double keptWidth = options.fit == Fit::Stretch ? width : keptHeight * aspect;
    Array made = scaledAndTurned(scaledAndTurned(picture, (height - keptHeight) / 2, keptHeight, layout.size.height),
                                 (width - keptWidth) / 2, keptWidth, layout.size.width);
    for (const auto pixel : made.writable<uint8_t>() | std::views::chunk(3)) {
        // By the weights of ITU-R BT.601, as Pillow and OpenCV have it.
        if (layout.channels == 1)
            std::ranges::fill(pixel,
                              static_cast<uint8_t>((299 * pixel[0] + 587 * pixel[1] + 114 * pixel[2] + 500) / 1000));
        for (uint8_t& colour : pixel)
            colour = options.isInverted ? 255 - colour : colour;
    }
    return made;
}

Array pictureAsInput(const Array& picture, const PictureLayout& layout, const PictureOptions& options) {
    const Array pixels = fitted(picture, layout, options);
    const int64_t area = layout.size.width * layout.size.height;
    Array array(ElementType::Float32, layout.shape);
    const std::span<float> elements = array.writable<float>();
    for (int64_t index = 0; index < array.size(); ++index) {
        const int64_t channel = (layout.hasChannelsLast ? index : index / area) % layout.channels;
        const int64_t pixel = (layout.hasChannelsLast ? index / layout.channels : index) % area;
        const int colour = static_cast<int>(options.isBgr ? 2 - channel : channel);
        elements[index] = inRange(pixels.values<uint8_t>()[3 * pixel + colour], colour, options.range);
    }
    return array.as(layout.element);
}

} // namespace tensorloom
