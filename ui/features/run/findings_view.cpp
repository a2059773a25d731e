#include "ui/features/run/findings_view.h"

#include "ui/kit/controls.h"
#include "ui/kit/theme.h"

#include <QPainter>

#include <map>

namespace tensorloom::ui {

FindingsView::FindingsView() {
    nameControl(this, "Findings", "Drop a file of labels on an output to name the classes");
}

QString FindingsView::nameOf(int64_t kind) const {
    return kind >= 0 && kind < std::ssize(m_labels) ? qs(m_labels[kind]) : "class " + QString::number(kind);
}

void FindingsView::showFindings(QImage picture, debug::Findings findings, std::vector<std::string> labels) {
    m_picture = std::move(picture);
    m_boxes = std::move(findings.boxes);
    m_labels = std::move(labels);
    m_mask = {};
    std::map<int64_t, int64_t> pixels;
    if (const std::optional<Array>& mask = findings.mask) {
        m_mask = QImage(static_cast<int>(mask->shape()[1]), static_cast<int>(mask->shape()[0]), QImage::Format_ARGB32);
        for (const auto [at, kind] : std::views::enumerate(mask->values<int32_t>())) {
            reinterpret_cast<QRgb*>(m_mask.bits())[at] = kind < 0 ? 0 : faded(categoryColour(kind), 0.55).rgba();
            ++pixels[kind];
        }
        pixels.erase(-1);
    }
    m_kindsInMask.assign_range(pixels | std::views::keys);
    std::ranges::stable_sort(m_kindsInMask, std::greater(), [&](int64_t kind) { return pixels[kind]; });
    QStringList names;
    for (const debug::FoundBox& box : m_boxes)
        names << nameOf(box.kind);
    for (const int64_t kind : m_kindsInMask)
        names << nameOf(kind);
    setAccessibleDescription(names.join(", "));
    update();
}

void FindingsView::paintEvent(QPaintEvent*) {
    constexpr double kTagHeight = 18;
    QPainter painter(this);
    painter.setRenderHints(QPainter::Antialiasing | QPainter::SmoothPixmapTransform);
    painter.setFont(textFont(12, true));
    QRectF frame({}, QSizeF(m_picture.size()).scaled(size(), Qt::KeepAspectRatio));
    frame.moveLeft((width() - frame.width()) / 2);
    painter.drawImage(frame, m_picture);
    painter.drawImage(frame, m_mask);
    const auto tag = [&](QPointF at, int64_t kind, const QString& words) {
        const QColor colour = categoryColour(static_cast<int>(kind));
        QRectF place(at, QSizeF(painter.fontMetrics().horizontalAdvance(words) + 10, kTagHeight));
        place.moveTopLeft({std::max(0.0, std::min(at.x(), width() - place.width())), std::max(0.0, at.y())});
        painter.fillRect(place, colour);
        painter.setPen(qGray(colour.rgb()) > 140 ? Qt::black : Qt::white);
        painter.drawText(place, Qt::AlignCenter, words);
    };
    for (const debug::FoundBox& box : m_boxes | std::views::reverse) {
        const auto pointAt = [&](int corner) {
            return frame.topLeft() + QPointF(std::clamp(box.corners[corner], 0.0F, 1.0F) * frame.width(),
                                             std::clamp(box.corners[corner + 1], 0.0F, 1.0F) * frame.height());
        };
        painter.setPen(QPen(categoryColour(static_cast<int>(box.kind)), 2));
        painter.drawRect(QRectF(pointAt(0), pointAt(2)));
        tag(pointAt(0) - QPointF(1, kTagHeight), box.kind, nameOf(box.kind) + qs(text(" {:.0f}%", 100 * box.score)));
    }
    for (const auto [row, kind] : std::views::enumerate(m_kindsInMask))
        tag(frame.topLeft() + QPointF(4, 4 + static_cast<double>(row) * (kTagHeight + 2)), kind, nameOf(kind));
}

} // namespace tensorloom::ui
