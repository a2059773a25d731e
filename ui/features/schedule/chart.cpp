// Where things lie in a chart, and writing one to a file.

#include "ui/features/schedule/chart.h"

#include "engine/base/platform.h"

#include <QBuffer>
#include <QImage>
#include <QPainter>
#include <QSvgGenerator>

#include <cmath>

namespace tensorloom::ui {
namespace {

constexpr double kGutter = 76;
constexpr double kRightMargin = 16;
constexpr double kLegendHeight = 22;
constexpr double kOpHeight = 20;
constexpr double kCallHeight = 19;
constexpr double kAxisHeight = 18;
constexpr double kGapUnderCurve = 4;
constexpr double kGapOverBars = 9;
constexpr double kTallestLane = 16;

double callHeightOf(const Chart& chart) {
    return chart.schedule && (chart.plan().unfolded || chart.plan().steps.size() > chart.plan().order.size())
               ? kCallHeight
               : 0;
}

} // namespace

QRectF Chart::curveArea() const {
    const double room =
        size.height() - kLegendHeight - kGapUnderCurve - callHeightOf(*this) - kOpHeight - kGapOverBars - kAxisHeight;
    return {kGutter, kLegendHeight, std::max(1.0, size.width() - kGutter - kRightMargin),
            std::max(1.0, std::round(room * (showsArena ? 0.3 : 0.55)))};
}

QRectF Chart::callArea() const {
    return {kGutter, curveArea().bottom() + kGapUnderCurve, curveArea().width(), callHeightOf(*this)};
}

QRectF Chart::opArea() const {
    return {kGutter, callArea().bottom(), curveArea().width(), kOpHeight};
}

QRectF Chart::barArea() const {
    const double top = opArea().bottom() + kGapOverBars;
    return {kGutter, top, curveArea().width(), std::max(1.0, size.height() - kAxisHeight - top)};
}

double Chart::pitch() const {
    return curveArea().width() / (steps.extent * schedule->stepCount());
}

double Chart::xOf(double step) const {
    return kGutter + (step - steps.start * schedule->stepCount()) * pitch();
}

int Chart::stepAt(double x) const {
    return static_cast<int>(std::clamp(std::floor((x - xOf(0)) / pitch()), 0.0, schedule->stepCount() - 1.0));
}

void Chart::forEachBar(const std::function<void(const Bar&)>& visit) const {
    const QRectF area = barArea();
    const double left = xOf(0);
    const double width = pitch();
    const double tall = area.height() / rows.extent;
    const int firstStep = stepAt(area.left());
    const int lastStep = stepAt(area.right());
    const auto offer = [&](int first, int last, double top, double height, TensorId tensor, bool isBorrowed) {
        if (last >= firstStep && first <= lastStep && top + height >= area.top() && top <= area.bottom())
            visit({{left + first * width, top, (last + 1 - first) * width, height}, tensor, isBorrowed});
    };
    const double top = area.top() - rows.start * tall;
    if (showsArena) {
        const double perByte = tall / static_cast<double>(std::max<int64_t>(1, packed().arenaBytes));
        for (const Buffer& buffer : packed().buffers)
            if (buffer.bytes > 0)
                offer(buffer.first, buffer.last, top + tall - perByte * (buffer.offset + buffer.bytes),
                      perByte * buffer.bytes, buffer.tensor, false);
        return;
    }
    const double lane = std::min(kTallestLane, area.height() / std::max(1, schedule->laneCount)) / rows.extent;
    for (size_t index = 0; const Lifetime& life : plan().lifetimes)
        offer(life.first, life.last, top + lane * schedule->lanes[index++], lane, life.tensor,
              life.sharesWith || life.buffer < 0);
}

TensorId Chart::tensorAt(QPointF pixel) const {
    TensorId found;
    if (barArea().contains(pixel))
        forEachBar([&](const Bar& bar) { found = bar.rect.contains(pixel) ? bar.tensor : found; });
    return found;
}

Result<void> writeChart(const Chart& chart, const QString& path) {
    QBuffer buffer;
    buffer.open(QIODevice::WriteOnly);
    const auto paintOn = [&](QPaintDevice& device) {
        QPainter painter(&device);
        paintChart(painter, chart);
    };
    if (path.endsWith(".svg", Qt::CaseInsensitive)) {
        QSvgGenerator svg;
        svg.setOutputDevice(&buffer);
        svg.setResolution(96);
        svg.setTitle("A schedule");
        svg.setSize(chart.size.toSize());
        svg.setViewBox(QRectF({}, chart.size));
        paintOn(svg);
    } else {
        constexpr int kSharpness = 2;
        QImage image(chart.size.toSize() * kSharpness, QImage::Format_RGB32);
        image.setDevicePixelRatio(kSharpness);
        paintOn(image);
        image.save(&buffer, "PNG");
    }
    return writeFile(path.toStdString(), std::string_view(buffer.data().constData(), buffer.data().size()));
}

} // namespace tensorloom::ui
