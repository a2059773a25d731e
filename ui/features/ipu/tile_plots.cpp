// The heat map of the tiles, and their histogram, which is also the map's legend.

#include "ui/document/overlays.h"
#include "ui/features/ipu/report_plot.h"
#include "ui/features/ipu/wording.h"
#include "ui/kit/theme.h"

#include <QPainter>

#include <cmath>

namespace tensorloom::ui {
namespace {

// From the emptiest tile to the fullest, since tiles often differ by little.
struct Scale {
    explicit Scale(const ipu::Report& report) : high(report.verdict.fullestBytes), limit(report.verdict.tileBytes) {
        low = high;
        for (const ipu::Ipu& chip : report.ipus)
            low = std::min(low, std::ranges::min(chip.tiles, {}, &ipu::Tile::bytes).bytes);
    }

    double shareOf(int64_t bytes, int64_t end) const {
        return static_cast<double>(bytes - low) / static_cast<double>(std::max<int64_t>(1, end - low));
    }

    // The warmest colours are left out, so that an overfull tile stands apart.
    QColor colourOf(int64_t bytes) const {
        constexpr double kWarmest = 0.62;
        constexpr int kMostDarkening = 60; // per cent, for the overfull tile that is the least so
        if (bytes <= limit)
            return heatColour(kWarmest * shareOf(bytes, std::min(high, limit)));
        const double milder =
            static_cast<double>(high - bytes) / static_cast<double>(std::max<int64_t>(1, high - std::max(low, limit)));
        return theme().error.darker(100 + qRound(kMostDarkening * milder));
    }

    int64_t low = 0;
    int64_t high;
    int64_t limit;
};

class TileMap : public ReportPlot {
public:
    explicit TileMap(Estimator& estimator)
        : ReportPlot(estimator, "Tile heat map", "Each tile at its fullest. Click one, or use the arrow keys.") {}

private:
    static constexpr int kColumns = 64; // both chips' tiles fill whole rows
    static constexpr double kGap = 5;

    int rows() const { return static_cast<int>(ipu::ceilDiv(report().chip().tiles, kColumns)); }

    QRectF areaOf(int chip) const {
        constexpr double kLabelHeight = 13;
        const int count = static_cast<int>(report().ipus.size());
        const int across = static_cast<int>(std::ceil(std::sqrt(count / 2.0) + (count > 2 ? 0.5 : 0)));
        const QSizeF room((width() - 16 + kGap) / across,
                          (height() - kHeadHeight) / static_cast<double>(ipu::ceilDiv(count, across)));
        const int row = chip / across;
        return QRectF(QPointF(12 + chip % across * room.width(), kHeadHeight + row * room.height()), room)
            .adjusted(0, count > 1 ? std::min(kLabelHeight, room.height() / 2) : 0, -kGap, -2);
    }

    QRectF cellOf(ipu::TileId id) const {
        const QRectF area = areaOf(id.ipu);
        const QSizeF cell(area.width() / kColumns, area.height() / rows());
        const int row = id.tile / kColumns;
        return {area.topLeft() + QPointF(id.tile % kColumns * cell.width(), row * cell.height()), cell};
    }

    std::optional<ipu::TileId> tileAt(QPointF pixel) const {
        for (int chip = 0; chip < std::ssize(report().ipus); ++chip) {
            const QRectF area = areaOf(chip);
            if (!area.contains(pixel))
                continue;
            const int column = std::min(kColumns - 1, qFloor((pixel.x() - area.left()) / area.width() * kColumns));
            const int row = qFloor((pixel.y() - area.top()) / area.height() * rows());
            if (const int tile = row * kColumns + column; tile < report().chip().tiles)
                return ipu::TileId{chip, tile};
        }
        return std::nullopt;
    }

    void paintGrid(QPainter& painter, const QRectF& area) const {
        constexpr double kSmallestCell = 4;
        if (area.width() < kSmallestCell * kColumns || area.height() < kSmallestCell * rows())
            return;
        painter.setPen(faded(theme().panel, 0.45));
        for (int column = 1; column < kColumns; ++column) {
            const int x = qRound(area.left() + area.width() * column / kColumns) - 1;
            painter.drawLine(QLineF(x, area.top(), x, area.bottom()));
        }
        for (int row = 1; row < rows(); ++row) {
            const int y = qRound(area.top() + area.height() * row / rows()) - 1;
            painter.drawLine(QLineF(area.left(), y, area.right(), y));
        }
    }

    void paint(QPainter& painter) override {
        const Scale scale(report());
        const int over = report().verdict.overfullTiles;
        paintHead(painter, "Tiles",
                  std::vector<Key>(over > 0 ? 1 : 0, {theme().error, withSeparators(over) + " over"}));
        for (int chip = 0; chip < std::ssize(report().ipus); ++chip) {
            QImage picture(kColumns, rows(), QImage::Format_ARGB32);
            picture.fill(Qt::transparent);
            for (int tile = 0; const ipu::Tile& each : report().ipus[chip].tiles) {
                picture.setPixelColor(tile % kColumns, tile / kColumns, scale.colourOf(each.bytes));
                ++tile;
            }
            const QRectF area = areaOf(chip);
            painter.drawImage(area, picture);
            paintGrid(painter, area);
            if (report().ipus.size() > 1)
                write(painter, {area.left(), area.top() - 13, area.width(), 13}, Qt::AlignLeft, text("IPU {}", chip),
                      theme().muted);
        }
        painter.setRenderHint(QPainter::Antialiasing);
        painter.setPen(QPen(theme().text, 1.5));
        painter.drawRoundedRect(cellOf(estimator().tile()).adjusted(-2, -2, 2, 2), 2, 2);
    }

    std::string tipAt(QPointF pixel) const override {
        const std::optional<ipu::TileId> id = tileAt(pixel);
        return id ? text("{}: an estimated {} of {}", tileName(report(), *id), bytesText(report().tile(*id).bytes),
                         bytesText(report().verdict.tileBytes))
                  : "";
    }

    void chooseAt(QPointF pixel) override {
        if (const std::optional<ipu::TileId> id = tileAt(pixel))
            estimator().chooseTile(*id);
    }

    void moveChoice(QPoint by) override {
        const int tiles = report().chip().tiles;
        const ipu::TileId from = estimator().tile();
        if (const int to = from.ipu * tiles + from.tile + by.x() + by.y() * kColumns;
            to >= 0 && to < tiles * std::ssize(report().ipus))
            estimator().chooseTile({to / tiles, to % tiles});
    }
};

class TileHistogram : public ReportPlot {
public:
    explicit TileHistogram(Estimator& estimator)
        : ReportPlot(estimator, "Tile histogram", "How many tiles are how full. Click a bar for its fullest tile.",
                     {12, kHeadHeight - 2, 4, kFootHeight}) {
        setFixedHeight(72);
    }

private:
    static constexpr int kBins = 32;

    struct Bin {
        int tiles = 0;
        int64_t least = INT64_MAX;
        int64_t most = -1;
        ipu::TileId fullest;
    };

    int binAt(QPointF pixel) const { return columnAt(pixel.x(), kBins); }

    std::array<Bin, kBins> bins() const {
        const Scale scale(report());
        std::array<Bin, kBins> found;
        for (int chip = 0; chip < std::ssize(report().ipus); ++chip)
            for (int tile = 0; tile < report().chip().tiles; ++tile) {
                const int64_t bytes = report().tile({chip, tile}).bytes;
                Bin& bin = found[std::min(kBins - 1, qFloor(scale.shareOf(bytes, scale.high) * kBins))];
                ++bin.tiles;
                bin.least = std::min(bin.least, bytes);
                if (bytes > bin.most) {
                    bin.most = bytes;
                    bin.fullest = {chip, tile};
                }
            }
        return found;
    }

    void paint(QPainter& painter) override {
        const Scale scale(report());
        const QRectF plot = area();
        const std::array<Bin, kBins> all = bins();
        const double tallest = std::ranges::max(all, {}, &Bin::tiles).tiles;
        paintHead(painter, "Tiles by memory");
        std::vector<Bar> bars;
        for (const Bin& bin : all)
            bars.push_back({bin.tiles / tallest, bin.tiles > 0 ? scale.colourOf(bin.most) : theme().border});
        paintBars(painter, bars);
        paintFoot(painter, bytesText(scale.low), bytesText(scale.high));
        if (scale.low > scale.limit || scale.high <= scale.limit)
            return;
        const double x = plot.left() + plot.width() * scale.shareOf(scale.limit, scale.high);
        painter.setPen(QPen(theme().error, 1, Qt::DashLine));
        painter.drawLine(QPointF(x, plot.top()), QPointF(x, plot.bottom()));
        const bool isLeft = x > plot.center().x();
        write(painter, {isLeft ? x - 104 : x + 4, plot.top(), 100, 13}, isLeft ? Qt::AlignRight : Qt::AlignLeft,
              bytesText(scale.limit), theme().error);
    }

    std::string tipAt(QPointF pixel) const override {
        const Bin bin = bins()[binAt(pixel)];
        return bin.tiles == 0 ? ""
                              : text("{} with an estimated {} to {}", counted(bin.tiles, "tile"), bytesText(bin.least),
                                     bytesText(bin.most));
    }

    void chooseAt(QPointF pixel) override {
        if (const Bin bin = bins()[binAt(pixel)]; bin.tiles > 0)
            estimator().chooseTile(bin.fullest);
    }

    void moveChoice(QPoint by) override {
        const int64_t bytes = report().tile(estimator().tile()).bytes;
        std::array<Bin, kBins> all = bins();
        if (by.x() < 0)
            std::ranges::reverse(all);
        const auto next = std::ranges::find_if(
            all, [&](const Bin& bin) { return bin.tiles > 0 && (by.x() < 0 ? bin.most < bytes : bin.least > bytes); });
        if (by.x() != 0 && next != all.end())
            estimator().chooseTile(next->fullest);
    }
};

} // namespace

QWidget* makeTileMap(Estimator& estimator) {
    return new TileMap(estimator);
}

QWidget* makeTileHistogram(Estimator& estimator) {
    return new TileHistogram(estimator);
}

} // namespace tensorloom::ui
