#include "engine/graph/annotations.h"
#include "ui/features/schedule/chart.h"
#include "ui/kit/controls.h"
#include "ui/kit/painting.h"
#include "ui/kit/theme.h"

#include <QImage>
#include <QPainter>

#include <cmath>

namespace tensorloom::ui {
namespace {

// Names may hold control characters, which an SVG may not.
QString legible(std::string name) {
    std::ranges::replace_if(name, [](unsigned char byte) { return byte < ' '; }, ' ');
    return qs(name);
}

class ChartPainter {
public:
    ChartPainter(QPainter& painter, const Chart& chart)
        : m_painter(painter), m_chart(chart), m_plan(chart.plan()), m_model(chart.schedule->modelOfSteps()),
          m_curve(chart.curveArea()), m_pitch(chart.pitch()), m_left(chart.xOf(0)),
          m_stride(std::max(1, static_cast<int>(std::ceil(1 / m_pitch)))),
          m_first(chart.stepAt(m_curve.left()) / m_stride * m_stride), m_end(chart.stepAt(m_curve.right()) + 1) {
        gatherLines();
    }

    void paint() {
        m_painter.fillRect(QRectF({}, m_chart.size), theme().panel);
        m_painter.setFont(textFont(11));
        paintLegend();
        paintGutter();
        paintAxis();
        m_painter.setClipRect(QRectF(m_curve.left() - 1, 0, m_curve.width() + 2, m_chart.size.height()));
        paintLegalSteps();
        paintCurves();
        paintCalls();
        paintOps();
        paintCursor();
        m_painter.setClipRect(m_chart.barArea());
        paintBars();
        m_painter.setClipping(false);
    }

private:
    // One entry of the legend, with its curve or its level. With a peak below zero it only explains a colour.
    struct Line {
        std::string label;
        QColor colour;
        Qt::PenStyle style = Qt::SolidLine;
        std::span<const int64_t> bytes;
        int64_t peak = 0;
    };

    double xOf(double step) const { return m_left + step * m_pitch; }
    double yOf(int64_t bytes) const {
        return m_curve.bottom() - m_curve.height() * static_cast<double>(bytes) / static_cast<double>(m_top);
    }
    bool isDetailed() const { return m_pitch >= 4; }

    void gatherLines() {
        const Chart& chart = m_chart;
        m_lines.push_back({chart.beforeMove ? "After the move" : std::string(titleOf(m_plan.policy)), theme().accent,
                           Qt::SolidLine, m_plan.liveBytes, m_plan.peakBytes});
        if (chart.beforeMove)
            m_lines.push_back(
                {"Before", theme().muted, Qt::DotLine, chart.packed().liveBytes, chart.packed().peakBytes});
        if (!chart.beforeMove && !chart.measuredBytes.empty())
            m_lines.push_back({chart.predictedForRun
                                   ? text("Measured (that run was planned at {})", bytesText(*chart.predictedForRun))
                                   : "Measured",
                               theme().added, Qt::DashLine, chart.measuredBytes,
                               std::ranges::max(chart.measuredBytes)});
        if (!chart.beforeMove && !chart.schedule->isDraft && m_plan.lowerBoundBytes < m_plan.peakBytes)
            m_lines.push_back({"Lower bound", theme().muted, Qt::DashLine, {}, m_plan.lowerBoundBytes});
        if (roleAt(static_cast<int>(m_plan.steps.size()) - 1) != OpRole::Forward)
            m_lines.push_back({"Backward pass, and what is kept for it", theme().warning, Qt::SolidLine, {}, -1});
        if (chart.showsRivals && !chart.beforeMove)
            gatherRivals();
        m_top = std::max<int64_t>(1, std::ranges::max(m_lines, {}, &Line::peak).peak);
    }

    // Two that agree would hide each other, so they are one line.
    void gatherRivals() {
        const std::vector<ScheduleReport::Rival>& rivals = m_chart.schedule->rivals;
        for (size_t index = 0; index < rivals.size(); ++index) {
            const auto& [policy, peak, bytes] = rivals[index];
            if (index > 0 && bytes == rivals[index - 1].liveBytes)
                m_lines.back().label += " and " + lowerCase(titleOf(policy));
            else
                m_lines.push_back({std::string(titleOf(policy)), index == 0 ? theme().error : theme().text,
                                   index == 0 ? Qt::DashDotLine : Qt::DotLine, bytes, peak});
        }
    }

    void paintLegend() {
        constexpr double kSample = 16;
        const double y = m_curve.top() - 13;
        double x = m_curve.left();
        for (const Line& line : m_lines) {
            const QString words = qs(line.peak < 0 ? line.label : text("{} {}", line.label, bytesText(line.peak)));
            const double width = m_painter.fontMetrics().horizontalAdvance(words);
            if (x + kSample + width > m_curve.right())
                break;
            m_painter.setPen(QPen(line.colour, 1.5, line.style, Qt::FlatCap));
            m_painter.drawLine(QLineF(x, y, x + kSample, y));
            m_painter.setPen(theme().muted);
            m_painter.drawText(QRectF(x + kSample + 5, y - 8, width + 4, 16), Qt::AlignVCenter, words);
            x += kSample + width + 22;
        }
    }

    void paintGutter() {
        const auto label = [&](double y, const std::string& words, const QColor& colour = theme().muted) {
            m_painter.setPen(colour);
            m_painter.drawText(QRectF(0, y - 8, m_curve.left() - 8, 16), Qt::AlignRight | Qt::AlignVCenter, qs(words));
        };
        const double peak = std::min(yOf(m_plan.peakBytes), m_curve.bottom() - 4);
        label(peak, bytesText(m_plan.peakBytes), theme().warning);
        if (peak - m_curve.top() > 13)
            label(m_curve.top(), bytesText(m_top));
        if (m_curve.bottom() - peak > 17)
            label(m_curve.bottom() - 4, "0");
        if (m_chart.callArea().height() > 0)
            label(m_chart.callArea().center().y() - 1, "calls");
        label(m_chart.opArea().center().y(), "ops");
        const QRectF bars = m_chart.barArea();
        label(bars.bottom() + 9, "step");
        if (!m_chart.showsArena)
            return label(bars.top() + 6, "tensors");
        const auto offsetAt = [&](double fraction) {
            return bytesText(std::llround(static_cast<double>(m_chart.packed().arenaBytes) * (1 - fraction)));
        };
        label(bars.top() + 5, offsetAt(m_chart.rows.start));
        label(bars.bottom() - 6, offsetAt(m_chart.rows.start + m_chart.rows.extent));
        if (bars.height() > 44)
            label(bars.center().y(), "offset");
    }

    void paintAxis() {
        constexpr double kRoomForDigit = 7;
        const double digits = static_cast<double>(withSeparators(m_end).size());
        const int interval =
            static_cast<int>(std::lround(roundedUp(std::max(1.0, (kRoomForDigit * digits + 26) / m_pitch))));
        m_painter.setPen(theme().muted);
        for (int number = (m_first / interval + 1) * interval; number <= m_end; number += interval)
            if (const double x = xOf(number - 0.5);
                m_curve.left() + 4 < x && x + kRoomForDigit * digits / 2 < m_chart.size.width() - 2)
                m_painter.drawText(QRectF(x - 40, m_chart.barArea().bottom() + 1, 80, 16), Qt::AlignCenter,
                                   qs(withSeparators(number)));
    }

    QRectF columnOf(int first, int last) const {
        return {QPointF(std::max(xOf(first), m_curve.left() - 2), m_curve.top()),
                QPointF(std::min(std::max(xOf(last + 1), xOf(first) + 1), m_curve.right() + 2),
                        m_chart.barArea().bottom())};
    }

    void paintLegalSteps() {
        if (m_chart.beforeMove)
            m_painter.fillRect(columnOf(m_chart.legalSteps.first, m_chart.legalSteps.second),
                               faded(theme().added, 0.16));
    }

    // Steps that share a pixel show their highest. Level runs are one segment.
    QPolygonF outlineOf(std::span<const int64_t> bytes) const {
        QPolygonF outline;
        for (int step = m_first; step < m_end; step += m_stride) {
            const int next = std::min<int>(step + m_stride, bytes.size());
            const int64_t highest = std::ranges::max(bytes.subspan(step, next - step));
            if (highest < 0)
                continue;
            const double y = std::round(yOf(highest));
            if (!outline.isEmpty() && outline.last().y() == y)
                outline.last().setX(xOf(next));
            else
                outline << QPointF(outline.isEmpty() ? xOf(step) : outline.last().x(), y) << QPointF(xOf(next), y);
        }
        return outline;
    }

    void paintCurves() {
        const QPolygonF own = outlineOf(m_plan.liveBytes);
        for (qsizetype point = 0; point < own.size(); point += 2)
            m_painter.fillRect(QRectF(QPointF(std::round(own[point].x()), own[point].y()),
                                      QPointF(std::round(own[point + 1].x()), m_curve.bottom())),
                               faded(theme().accent, 0.2));
        const auto level = [&](int64_t bytes) {
            m_painter.drawLine(QLineF(m_curve.left(), std::round(yOf(bytes)), m_curve.right(), std::round(yOf(bytes))));
        };
        m_painter.setPen(QPen(faded(theme().warning, 0.8), 0, Qt::DashLine));
        level(m_plan.peakBytes);
        m_painter.setRenderHint(QPainter::Antialiasing, isDetailed());
        for (const Line& line : m_lines) {
            // Wide and dashed pens are slow on a line that turns at every pixel.
            const bool isPlain = !isDetailed() && !line.bytes.empty();
            m_painter.setPen(isPlain ? QPen(line.colour, 0) : QPen(line.colour, 1.5, line.style, Qt::FlatCap));
            if (line.bytes.empty() && line.peak >= 0)
                level(line.peak);
            else if (!line.bytes.empty())
                m_painter.drawPolyline(&line == m_lines.data() ? own : outlineOf(line.bytes));
        }
    }

    QRectF rectOfOps(int step, int count) const {
        return {xOf(step), m_chart.opArea().top(), count * m_pitch - (isDetailed() ? 1.5 : 0),
                m_chart.opArea().height()};
    }

    void paintRuns(std::span<const StepRun> runs, const QRectF& row,
                   const std::function<QColor(const StepRun&)>& colourOfRun) {
        constexpr double kNamedFromWidth = 34;
        double paintedUpTo = 0;
        for (const StepRun& run : runs) {
            const int first = std::max(run.first, m_first);
            QRectF rect = rectOfOps(first, std::min(run.last + 1, m_end) - first);
            if (run.last < m_first || run.first >= m_end || rect.right() < paintedUpTo + 1)
                continue;
            paintedUpTo = rect.right();
            const bool isNamed = rect.width() >= kNamedFromWidth;
            rect = {rect.left(), row.top(), std::max(1.0, rect.width() - (rect.width() > 4 ? 1 : 0)), row.height()};
            m_painter.fillRect(rect, faded(colourOfRun(run), isNamed ? 0.3 : 0.65));
            if (isNamed)
                paintName(rect,
                          elided(QFontMetricsF(m_painter.font()), legible(run.title), rect.width() - 3, Qt::ElideRight),
                          Qt::AlignCenter);
        }
    }

    void paintCalls() {
        if (m_chart.groups)
            paintRuns(m_chart.groups->calls, m_chart.callArea().adjusted(0, 0, 0, -2),
                      [](const StepRun&) { return theme().repeat; });
    }

    void paintOps() {
        const bool hasNames = m_pitch >= Chart::kNamesFromPitch;
        if (m_chart.showsLayers())
            paintRuns(m_chart.groups->layers, m_chart.opArea(),
                      [](const StepRun& run) { return colourOf(run.family); });
        for (int step = m_first; step < m_end && !m_chart.showsLayers(); step += m_stride) {
            const Op& op = m_model[m_plan.steps[step]];
            const QRectF rect = rectOfOps(step, m_stride);
            if (!hasNames) {
                m_painter.fillRect(rect, faded(colourOf(familyOf(op)), 0.65));
            } else {
                paintRounded(m_painter, rect, 4, Qt::NoPen, faded(colourOf(familyOf(op)), 0.24));
                paintName(rect,
                          legible((roleAt(step) == OpRole::Gradient     ? "∂ "
                                   : roleAt(step) == OpRole::Recomputed ? "↻ "
                                                                        : "") +
                                  op.type),
                          Qt::AlignCenter);
            }
            if (roleAt(step) != OpRole::Forward)
                m_painter.fillRect(QRectF(rect.left(), m_chart.opArea().bottom() + 3, m_pitch * m_stride, 2),
                                   roleAt(step) == OpRole::Recomputed ? theme().added : theme().warning);
        }
        m_painter.setRenderHint(QPainter::Antialiasing, true);
        paintMarksOnOps();
        for (const auto& [first, last] : m_chart.repeats)
            if (last >= m_first && first < m_end)
                m_painter.fillRect(QRectF(xOf(first) + 1, m_chart.opArea().bottom() + 3,
                                          std::max(1.0, (last + 1 - first) * m_pitch - 4), 2),
                                   theme().repeat);
    }

    void paintMarksOnOps() {
        std::vector<bool> isMarked(m_end - m_first);
        m_painter.setPen(QPen(m_chart.isMoveRefused ? theme().error
                              : isDetailed()        ? theme().accent
                                                    : theme().text,
                              1.5));
        m_painter.setBrush(Qt::NoBrush);
        for (const OpId op : m_chart.selection) {
            const int step = std::max(m_chart.schedule->stepOf(op), m_first);
            const int count = m_chart.schedule->lastStepOf(op) + 1 - step;
            if (count <= 0 || step >= m_end || isMarked[(step - m_first) / m_stride])
                continue;
            isMarked[(step - m_first) / m_stride] = true;
            if (count > 1)
                m_painter.drawRoundedRect(rectOfOps(step, count).adjusted(0, -m_chart.callArea().height(), 0, 0), 4, 4);
            else if (isDetailed())
                m_painter.drawRoundedRect(rectOfOps(step, 1), 4, 4);
            else
                m_painter.fillRect(rectOfOps(step, m_stride).adjusted(0, -2, 0, 2), m_painter.pen().color());
        }
        m_painter.setPen(QPen(theme().panel, 1));
        m_painter.setBrush(theme().warning);
        for (int place = m_plan.placeOf(m_first); isDetailed() && place <= m_plan.placeOf(m_end - 1); ++place)
            if (annotationsOf((*m_chart.schedule->model)[m_plan.order[place]]).isPinned.value_or(false))
                m_painter.drawEllipse(QPointF(xOf(m_plan.firstSteps[place] + 0.5), m_chart.opArea().top()), 4, 4);
    }

    void paintName(const QRectF& rect, const QString& name, Qt::Alignment alignment) {
        m_painter.setPen(theme().text);
        m_painter.drawText(rect, alignment | Qt::TextSingleLine,
                           elided(QFontMetricsF(m_painter.font()), name, rect.width() - 2));
    }

    void paintCursor() {
        if (!m_chart.cursor || m_chart.beforeMove || *m_chart.cursor < m_first || *m_chart.cursor >= m_end)
            return;
        m_painter.fillRect(columnOf(*m_chart.cursor, *m_chart.cursor), faded(theme().warning, isDetailed() ? 0.16 : 1));
    }

    void paintBars() {
        constexpr size_t kMostDrawnOneByOne = 1200;
        std::vector<Chart::Bar> bars;
        m_chart.forEachBar([&](const Chart::Bar& bar) { bars.push_back(bar); });
        m_painter.setOpacity(m_chart.showsArena && m_chart.beforeMove ? 0.35 : 1);
        const bool isCrowd = bars.size() > kMostDrawnOneByOne;
        if (isCrowd)
            paintCrowd(bars);
        std::vector<bool> isSelected(m_chart.schedule->stepCount());
        for (const OpId op : m_chart.selection | std::views::take(kMostDrawnOneByOne))
            if (const int step = m_chart.schedule->stepOf(op); step >= 0)
                std::fill(isSelected.begin() + step, isSelected.begin() + m_chart.schedule->lastStepOf(op) + 1, true);
        for (const Chart::Bar& bar : bars)
            if (const bool isMarked = isSelected[m_chart.schedule->lifetimeOf(bar.tensor)->first]; isMarked || !isCrowd)
                paintBar(bar, isMarked);
        m_painter.setOpacity(1);
    }

    OpRole roleAt(int step) const { return annotationsOf(m_model[m_plan.steps[step]]).role; }
    bool isKeptForBackward(const Lifetime& life) const {
        return roleAt(life.first) == OpRole::Forward && roleAt(life.last) != OpRole::Forward &&
               !m_model[life.tensor].readers.empty();
    }

    void paintBar(const Chart::Bar& bar, bool isSelected) {
        QRectF rect = bar.rect.intersected(m_chart.barArea().adjusted(-8, -8, 8, 8));
        rect.setWidth(std::max(1.0, rect.width() - (isDetailed() ? 1.5 : 0.5)));
        rect.setHeight(std::max(1.0, rect.height() - (rect.height() >= 6 ? 2 : 0.7)));
        const QColor& colour =
            isKeptForBackward(*m_chart.schedule->lifetimeOf(bar.tensor)) ? theme().warning : theme().accent;
        const double strength = isSelected ? 0.85 : bar.isBorrowed ? 0.16 : 0.45;
        if (rect.height() < 4 || rect.width() < 8)
            return m_painter.fillRect(rect, faded(colour, std::min(1.0, strength + 0.15)));
        paintRounded(m_painter, bar.isBorrowed ? rect.adjusted(0.5, 0.5, -0.5, -0.5) : rect, 3,
                     bar.isBorrowed ? QPen(faded(colour, 0.55), 1) : QPen(Qt::NoPen), faded(colour, strength));
        rect = rect.intersected(m_chart.barArea()).adjusted(5, -2, -3, 2);
        if (rect.height() < 15 || rect.width() < 24)
            return;
        // The size is whole or absent, and the name takes what is left.
        const QString size = qs(bytesText(m_chart.schedule->lifetimeOf(bar.tensor)->bytes));
        const QFontMetricsF metrics(m_painter.font());
        const double room = rect.width() - 2 - metrics.horizontalAdvance("  " + size);
        const QString name = legible(m_model[bar.tensor].name);
        if (room >= std::min(56.0, metrics.horizontalAdvance(name)))
            paintName(rect, elided(metrics, name, room) + "  " + size, Qt::AlignVCenter);
        else if (metrics.horizontalAdvance(name) < rect.width() - 2 ||
                 metrics.horizontalAdvance(size) < rect.width() - 2)
            paintName(rect, metrics.horizontalAdvance(name) < rect.width() - 2 ? name : size, Qt::AlignVCenter);
    }

    // Each bar adds its share of a pixel at its four corners, and two running sums then give every pixel's cover.
    void paintCrowd(const std::vector<Chart::Bar>& bars) {
        const QRect area = m_chart.barArea().toRect();
        const int width = area.width();
        const int height = area.height();
        std::vector<float> cover(static_cast<size_t>(width + 1) * (height + 1));
        const auto pixelsOf = [](double start, double extent, int limit) {
            const int first = static_cast<int>(std::clamp(start + 0.5, 0.0, limit - 1.0));
            return std::pair(first, static_cast<int>(std::clamp<double>(start + extent + 0.5, first + 1, limit)));
        };
        for (const Chart::Bar& bar : bars) {
            const double tall = bar.rect.height() - (bar.rect.height() >= 3 ? 1 : 0);
            const auto [left, right] = pixelsOf(bar.rect.left() - area.left(), bar.rect.width(), width);
            const auto [top, bottom] = pixelsOf(bar.rect.top() - area.top(), tall, height);
            const auto share = static_cast<float>(std::min(1.0, bar.rect.width()) * std::min(1.0, tall));
            cover[top * (width + 1) + left] += share;
            cover[top * (width + 1) + right] -= share;
            cover[bottom * (width + 1) + left] -= share;
            cover[bottom * (width + 1) + right] += share;
        }
        constexpr int kShades = 16;
        std::array<QRgb, kShades + 1> shades{};
        for (int shade = 1; shade <= kShades; ++shade)
            shades[shade] = qPremultiply(faded(theme().accent, 0.12 + 0.48 * shade / kShades).rgba());
        QImage image(width, height, QImage::Format_ARGB32_Premultiplied);
        std::vector<float> above(width);
        for (int y = 0; y < height; ++y) {
            auto* pixels = reinterpret_cast<QRgb*>(image.scanLine(y));
            float sum = 0;
            for (int x = 0; x < width; ++x) {
                sum += cover[y * (width + 1) + x];
                above[x] += sum;
                pixels[x] = shades[std::clamp(static_cast<int>(above[x] * kShades + 0.95F), 0, kShades)];
            }
        }
        m_painter.drawImage(area, image);
    }

    QPainter& m_painter;
    const Chart& m_chart;
    const Plan& m_plan;
    const Model& m_model; // of the steps
    QRectF m_curve;
    double m_pitch;
    double m_left;
    int m_stride; // steps that are drawn as one
    int m_first;  // the steps in view
    int m_end;
    std::vector<Line> m_lines;
    int64_t m_top = 1; // bytes at the top of the curve's area
};

} // namespace

void paintChart(QPainter& painter, const Chart& chart) {
    ChartPainter(painter, chart).paint();
}

} // namespace tensorloom::ui
