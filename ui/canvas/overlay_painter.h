#pragma once

#include "ui/document/overlays.h"
#include "ui/document/scene.h"

#include <QRectF>

#include <map>

class QPainter;

namespace tensorloom::ui {

// Overlays merged, and laid on the boxes of one scene. Making one is linear in the marks and the folded ops.
class OverlayPainter {
public:
    OverlayPainter(const Scene& scene, OverlayList overlays);

    // Null where there is none.
    const Overlay::TensorMark* markOf(TensorId tensor) const;
    bool isDimmed(int box) const { return !m_isDimmed.empty() && m_isDimmed[box]; }

    // In scene coordinates, over a box that has been painted in full, or in place of one that is too small for that.
    void paintOnBox(QPainter& painter, int box) const;
    QColor tintOf(int box) const;
    void paintWireLabels(QPainter& painter, const layout::Wire& wire) const;
    void paintFromAfar(QPainter& painter, const QRectF& visible, double scale) const;
    // In pixels, upwards from a lower corner.
    void paintLegend(QPainter& painter, QPointF corner, bool isOnTheRight) const;

private:
    void markBoxes(const Overlay& overlay);

    const Scene& m_scene;
    OverlayList m_overlays;
    std::map<int, Overlay::OpMark> m_boxes;
    std::unordered_map<TensorId, Overlay::TensorMark> m_tensors;
    std::vector<bool> m_isDimmed; // by box; empty where none is
};

} // namespace tensorloom::ui
