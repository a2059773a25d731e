#include "ui/kit/heatmap.h"

#include "ui/kit/controls.h"
#include "ui/kit/theme.h"

#include <QImage>
#include <QPainter>

#include <cmath>

namespace tensorloom::ui {
namespace {

// By style.
constexpr int64_t kMostTiles[] = {16, 64, 1};
constexpr int64_t kLongestSide[] = {64, 128, 512};

// A 1×1 filter is one number, so such axes are not worth a plane.
Shape withoutTrailingOnes(Shape shape) {
    while (!shape.empty() && shape.back() == 1)
        shape.pop_back();
    return shape;
}

} // namespace

Heatmap::Heatmap(Style style) : m_style(style) {
    setMinimumSize(120, 76);
    nameControl(this, style == Style::Planes ? "Feature maps" : "Heat map",
                QString(style == Style::Whole ? "The last axis across, and the others down."
                                              : "The first planes over the last two axes.") +
                    " Blue is above zero, orange below, and red not finite.");
}

bool Heatmap::canShow(const StoredArray& data) {
    const Shape shape = withoutTrailingOnes(data.shape());
    return shape.size() >= 2 && shape[shape.size() - 2] > 1 && data.size() > 0 &&
           (isFloat(data.type()) || isInteger(data.type()));
}

void Heatmap::setData(const Stored& data) {
    if (std::exchange(m_data, data) == data)
        return;
    m_tiles = {};
    update();
    m_worker.cancel();
    if (!data || (m_style != Style::Whole && !canShow(*data)))
        return;
    m_worker.start([this, data, style = m_style](const Job& job) {
        job.deliver([this, tiles = data->load() ? sample(*data->load(), style) : Tiles{}] {
            m_tiles = tiles;
            update();
        });
    });
}

Heatmap::Tiles Heatmap::sample(const Array& array, Style style) {
    const Shape shape = withoutTrailingOnes(array.shape());
    const int64_t width = shape.empty() ? 1 : shape.back();
    const int64_t height = style == Style::Whole ? array.size() / width : shape[shape.size() - 2];
    const int64_t planes = array.size() / (width * height);
    const int64_t side = kLongestSide[std::to_underlying(style)];
    Tiles tiles{.count = static_cast<int>(std::min(kMostTiles[std::to_underlying(style)], planes)),
                .rows = static_cast<int>(std::min(height, side)),
                .columns = static_cast<int>(std::min(width, side)),
                .planes = planes};
    double largest = 0;
    for (int64_t line = 0; line < tiles.count * tiles.rows; ++line) {
        const int64_t row = line / tiles.rows * height + line % tiles.rows * height / tiles.rows;
        const std::vector<double> elements = array.part(row * width, {width}).toVector<double>();
        for (int64_t column = 0; column < tiles.columns; ++column) {
            const double element = elements[column * width / tiles.columns];
            tiles.samples.push_back(std::isfinite(element) ? element : NAN);
            largest = std::fmax(largest, std::abs(tiles.samples.back()));
        }
    }
    for (double& element : tiles.samples)
        element = largest > 0 ? element / largest : element;
    return tiles;
}

QImage Heatmap::pictureOf(int tile) const {
    QImage picture(m_tiles.columns, m_tiles.rows, QImage::Format_ARGB32);
    const QColor below = colourOf(OpFamily::Activation);
    const double* element = &m_tiles.samples[tile * m_tiles.rows * m_tiles.columns];
    for (int row = 0; row < m_tiles.rows; ++row)
        for (int column = 0; column < m_tiles.columns; ++column, ++element)
            picture.setPixelColor(
                column, row,
                std::isnan(*element) ? theme().error
                                     : faded(*element < 0 ? below : theme().accent, std::pow(std::abs(*element), 0.7)));
    return picture;
}

void Heatmap::paintEvent(QPaintEvent*) {
    constexpr double kGap = 4;
    constexpr int kCaption = 16;
    QPainter painter(this);
    if (m_style == Style::Whole && m_tiles.count > 0) {
        painter.fillRect(rect(), theme().canvas);
        painter.drawImage(rect(), pictureOf(0));
        return;
    }
    const bool isCutShort = m_style == Style::Planes && m_tiles.planes > m_tiles.count;
    const int room = height() - (isCutShort ? kCaption : 0);
    painter.setFont(textFont(12));
    painter.setPen(theme().muted);
    if (isCutShort)
        painter.drawText(
            rect(), Qt::AlignBottom,
            qs(text("The first {} of {}. Slice to see others.", m_tiles.count, withSeparators(m_tiles.planes))));
    // As many across as makes the tiles largest.
    int across = 1;
    double cell = 0;
    for (int tried = 1; tried <= m_tiles.count; ++tried) {
        const int down = (m_tiles.count + tried - 1) / tried;
        const double fitting =
            std::min(((width() + kGap) / tried - kGap) / m_tiles.columns, ((room + kGap) / down - kGap) / m_tiles.rows);
        if (fitting > cell) {
            cell = fitting;
            across = tried;
        }
    }
    const QSizeF size = QSizeF(m_tiles.columns, m_tiles.rows) * cell;
    for (int tile = 0; tile < m_tiles.count; ++tile) {
        const auto [row, column] = std::div(tile, across);
        const QRectF place({column * (size.width() + kGap), row * (size.height() + kGap)}, size);
        painter.fillRect(place, theme().canvas);
        painter.drawImage(place, pictureOf(tile));
    }
}

} // namespace tensorloom::ui
