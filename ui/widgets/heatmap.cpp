#include "ui/widgets/heatmap.h"

#include "ui/theme/theme.h"
#include "ui/widgets/controls.h"

#include <QImage>
#include <QPainter>

#include <cmath>

namespace tensorloom::ui {
namespace {

constexpr int64_t kMostTiles = 16;
constexpr int64_t kLongestSide = 64;

// A 1×1 filter is one number, so such axes are not worth a plane.
Shape withoutTrailingOnes(Shape shape) {
    while (!shape.empty() && shape.back() == 1)
        shape.pop_back();
    return shape;
}

} // namespace

Heatmap::Heatmap() {
    setMinimumSize(120, 76);
    nameControl(this, "Heat map", "The first planes over the last two axes. Blue is above zero, and orange below.");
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
    if (!data || !canShow(*data))
        return;
    m_worker.start([this, data](const Job& job) {
        job.deliver([this, tiles = data->load() ? sample(*data->load()) : Tiles{}] {
            m_tiles = tiles;
            update();
        });
    });
}

Heatmap::Tiles Heatmap::sample(const Array& array) {
    const Shape shape = withoutTrailingOnes(array.shape());
    const int64_t width = shape.back();
    const int64_t height = shape[shape.size() - 2];
    Tiles tiles{static_cast<int>(std::min(kMostTiles, array.size() / (width * height))),
                static_cast<int>(std::min(height, kLongestSide)), static_cast<int>(std::min(width, kLongestSide))};
    double largest = 0;
    for (int64_t line = 0; line < tiles.count * tiles.rows; ++line) {
        const int64_t row = line / tiles.rows * height + line % tiles.rows * height / tiles.rows;
        const std::vector<double> elements = array.part(row * width, {width}).toVector<double>();
        for (int64_t column = 0; column < tiles.columns; ++column) {
            const double element = elements[column * width / tiles.columns];
            tiles.samples.push_back(std::isfinite(element) ? element : 0);
            largest = std::max(largest, std::abs(tiles.samples.back()));
        }
    }
    for (double& element : tiles.samples)
        element = largest > 0 ? element / largest : 0;
    return tiles;
}

QImage Heatmap::pictureOf(int tile) const {
    QImage picture(m_tiles.columns, m_tiles.rows, QImage::Format_ARGB32);
    const QColor below = colourOf(OpFamily::Activation);
    const double* element = &m_tiles.samples[tile * m_tiles.rows * m_tiles.columns];
    for (int row = 0; row < m_tiles.rows; ++row)
        for (int column = 0; column < m_tiles.columns; ++column, ++element)
            picture.setPixelColor(column, row,
                                  faded(*element < 0 ? below : theme().accent, std::pow(std::abs(*element), 0.7)));
    return picture;
}

void Heatmap::paintEvent(QPaintEvent*) {
    constexpr double kGap = 4;
    // As many across as makes the tiles largest.
    int across = 1;
    double cell = 0;
    for (int tried = 1; tried <= m_tiles.count; ++tried) {
        const int down = (m_tiles.count + tried - 1) / tried;
        const double fitting = std::min(((width() + kGap) / tried - kGap) / m_tiles.columns,
                                        ((height() + kGap) / down - kGap) / m_tiles.rows);
        if (fitting > cell) {
            cell = fitting;
            across = tried;
        }
    }
    QPainter painter(this);
    const QSizeF size = QSizeF(m_tiles.columns, m_tiles.rows) * cell;
    for (int tile = 0; tile < m_tiles.count; ++tile) {
        const auto [row, column] = std::div(tile, across);
        const QRectF place({column * (size.width() + kGap), row * (size.height() + kGap)}, size);
        painter.fillRect(place, theme().canvas);
        painter.drawImage(place, pictureOf(tile));
    }
}

} // namespace tensorloom::ui
