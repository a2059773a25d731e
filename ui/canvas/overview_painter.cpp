#include "ui/canvas/overview_painter.h"

#include "ui/kit/theme.h"

#include <array>

namespace tensorloom::ui {
namespace {

class Raster {
public:
    Raster(QImage& image, const QTransform& toImage)
        : m_pixels(reinterpret_cast<QRgb*>(image.bits())), m_stride(image.bytesPerLine() / 4), m_width(image.width()),
          m_height(image.height()), m_scaleX(toImage.m11()), m_scaleY(toImage.m22()), m_shiftX(toImage.dx()),
          m_shiftY(toImage.dy()) {}

    // At least `least` pixels each way.
    void fill(const Overview::Block& block, QRgb colour, double least = 1) {
        const double left = xOf(block.left);
        const double top = yOf(block.top);
        const double right = std::max(xOf(block.right), left + least);
        const double bottom = std::max(yOf(block.bottom), top + least);
        if (right < 0 || bottom < 0 || left >= m_width || top >= m_height)
            return;
        const int first = static_cast<int>(std::max(left, 0.0));
        const int count = static_cast<int>(std::min(right, m_width)) - first;
        for (int y = static_cast<int>(std::max(top, 0.0)); y < static_cast<int>(std::min(bottom, m_height)); ++y)
            std::fill_n(m_pixels + y * m_stride + first, count, colour);
    }

    void outline(const Overview::Block& block, QRgb colour) {
        if ((block.bottom - block.top) * m_scaleY < 6)
            return;
        fill({block.left, block.top, block.right, block.top}, colour);
        fill({block.left, block.bottom, block.right, block.bottom}, colour);
        fill({block.left, block.top, block.left, block.bottom}, colour);
        fill({block.right, block.top, block.right, block.bottom}, colour);
    }

    void stroke(const Overview::Line& line, QRgb colour) {
        const double y = yOf(line.fromY);
        const double down = yOf(line.toY) - y;
        if (std::max(y, y + down) < 0 || std::min(y, y + down) >= m_height)
            return;
        const double x = xOf(line.fromX);
        const double across = xOf(line.toX) - x;
        const double steps = std::max(std::abs(across), std::abs(down));
        if (steps < 1)
            return;
        // Only the steps that lie within the image along the line's longer axis.
        const bool isSteep = std::abs(down) >= std::abs(across);
        const double start = isSteep ? y : x;
        const double sign = (isSteep ? down : across) / steps;
        const double enters = -start * sign;
        const double leaves = ((isSteep ? m_height : m_width) - start) * sign;
        const double first = std::max(0.0, std::min(enters, leaves));
        const auto count = static_cast<int>(std::clamp(std::min(steps, std::max(enters, leaves)) - first, -1.0, 1e5));
        for (int step = 0; step <= count; ++step) {
            const double share = (first + step) / steps;
            const double atX = x + across * share;
            const double atY = y + down * share;
            if (atX >= 0 && atY >= 0 && atX < m_width && atY < m_height)
                m_pixels[static_cast<int>(atY) * m_stride + static_cast<int>(atX)] = colour;
        }
    }

private:
    double xOf(float x) const { return x * m_scaleX + m_shiftX; }
    double yOf(float y) const { return y * m_scaleY + m_shiftY; }

    QRgb* m_pixels;
    qsizetype m_stride;
    double m_width;
    double m_height;
    double m_scaleX;
    double m_scaleY;
    double m_shiftX;
    double m_shiftY;
};

} // namespace

QColor colourOfTone(uint8_t tone) {
    switch (tone) {
    case Overview::Plain: return theme().faint;
    case Overview::Repeat: return theme().repeat;
    case Overview::Warning: return theme().warning;
    case Overview::Error: return theme().error;
    default: return colourOf(static_cast<OpFamily>(tone));
    }
}

void paintOverview(QImage& image, const Overview& overview, const QTransform& toImage,
                   std::span<const int> selectedBoxes) {
    std::array<QRgb, Overview::Error + 1> colours{};
    for (size_t tone = 0; tone < colours.size(); ++tone)
        colours[tone] = colourOfTone(tone).rgb();
    Raster raster(image, toImage);
    const QRgb repeat = (theme().isDark ? theme().repeat.darker(190) : theme().repeat.lighter(160)).rgb();
    for (const Overview::Block& frame : overview.frames)
        raster.outline(frame, frame.tone == Overview::Plain ? theme().border.rgb() : repeat);
    const QRgb wire = theme().wire.rgb();
    for (const Overview::Line& line : overview.wires)
        raster.stroke(line, wire);
    for (const Overview::Block& box : overview.boxes)
        raster.fill(box, colours[box.tone]);
    const QRgb selected = theme().text.rgb();
    for (const int box : selectedBoxes)
        raster.fill(overview.boxes[box], selected, 3);
    for (const Overview::Block& box : overview.boxes)
        if (box.tone >= Overview::Warning)
            raster.fill(box, colours[box.tone], 4);
}

} // namespace tensorloom::ui
