#include "ui/document/picture_input.h"

#include <QImageReader>
#include <QPainter>

#include <cmath>

namespace tensorloom::ui {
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

// By the weights of ITU-R BT.601, as Pillow and OpenCV have it.
QRgb greyOf(QRgb pixel) {
    const int luma = (299 * qRed(pixel) + 587 * qGreen(pixel) + 114 * qBlue(pixel) + 500) / 1000;
    return qRgb(luma, luma, luma);
}

} // namespace

QImage readPicture(const QString& path) {
    QImageReader reader(path);
    reader.setAutoTransform(true);
    reader.setDecideFormatFromContent(true);
    QImage picture = reader.read();
    if (picture.isNull())
        throw Error({.message = "It cannot be read as a picture: " + reader.errorString().toStdString() + ".",
                     .subject = path.toStdString()});
    return picture;
}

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
    layout.size = QSize(static_cast<int>(width), static_cast<int>(height));
    return layout;
}

PictureOptions PictureLayout::usualOptions(bool isTrainedHere) const {
    if (isTrainedHere)
        return {.fit = Fit::Stretch, .range = isFloat(element) ? Range::ZeroToOne : Range::Bytes};
    const bool isLikeImageNet = channels == 3 && size.width() >= kUsualSide && size.width() < 2 * kUsualSide;
    return {.range = !isFloat(element) ? Range::Bytes : isLikeImageNet ? Range::ImageNet : Range::ZeroToOne};
}

QImage fitted(const QImage& picture, const PictureLayout& layout, const PictureOptions& options) {
    constexpr double kKeptWithMargin = 224.0 / 256;
    QRect kept = picture.rect();
    if (options.fit != Fit::Stretch) {
        const QSize size = (layout.size.scaled(picture.size(), Qt::KeepAspectRatio) *
                            (options.fit == Fit::CropWithMargin ? kKeptWithMargin : 1.0))
                               .expandedTo({1, 1});
        kept = QRect(QPoint((picture.width() - size.width()) / 2, (picture.height() - size.height()) / 2), size);
    }
    QImage made(layout.size, QImage::Format_RGB32);
    if (made.isNull())
        throw std::bad_alloc();
    made.fill(Qt::white);
    QPainter(&made).drawImage(made.rect(),
                              picture.copy(kept).scaled(layout.size, Qt::IgnoreAspectRatio, Qt::SmoothTransformation));
    if (options.isInverted)
        made.invertPixels();
    for (int row = 0; row < made.height() && layout.channels == 1; ++row)
        for (QRgb& pixel : std::span(reinterpret_cast<QRgb*>(made.scanLine(row)), made.width()))
            pixel = greyOf(pixel);
    return made;
}

Array pictureAsInput(const QImage& picture, const PictureLayout& layout, const PictureOptions& options) {
    const QImage pixels = fitted(picture, layout, options).convertToFormat(QImage::Format_RGB888);
    const int64_t area = int64_t{pixels.width()} * pixels.height();
    if (pixels.isNull())
        throw std::bad_alloc();
    Array array(ElementType::Float32, layout.shape);
    const std::span<float> elements = array.writable<float>();
    for (int64_t index = 0; index < array.size(); ++index) {
        const int64_t channel = (layout.hasChannelsLast ? index : index / area) % layout.channels;
        const int64_t pixel = (layout.hasChannelsLast ? index / layout.channels : index) % area;
        const int colour = static_cast<int>(options.isBgr ? 2 - channel : channel);
        const uchar* row = pixels.constScanLine(static_cast<int>(pixel / pixels.width()));
        elements[index] = inRange(row[pixel % pixels.width() * 3 + colour], colour, options.range);
    }
    return array.as(layout.element);
}

} // namespace tensorloom::ui
