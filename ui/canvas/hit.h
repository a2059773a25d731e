#pragma once

#include "engine/edits/wiring.h"
#include "ui/document/scene.h"

#include <QPointF>
#include <QString>

#include <optional>

namespace tensorloom::ui {

// What lies under a point of the scene.
struct Hit {
    enum class Kind {
        Nothing,
        InputPin,
        OutputPin,
        Row,
        FixButton,
        Box,
        Inset,
        Label,
        Wire,
        FrameTitle,
        PageBack,
        PageOn,
        Note
    };

    Kind kind = Kind::Nothing;
    int box = -1;
    int index = -1;    // of the pin, row or inset within its box, or of the wire, frame or note
    int innerBox = -1; // within that inset

    bool isOnPin() const { return kind == Kind::InputPin || kind == Kind::OutputPin; }
    bool isOnPager() const { return kind == Kind::PageBack || kind == Kind::PageOn; }
    bool isOnWire() const { return kind == Kind::Wire || kind == Kind::Label; }
    bool operator==(const Hit&) const = default;
};

// The parts of the strip at the top of a stack's frame.
struct Pager {
    Pager(const layout::Diagram& diagram, const layout::Frame& frame);

    int page = 0;
    QRectF title;
    QRectF back;
    QRectF words;
    QRectF on;
};

// `scale` keeps pins and wires as easy to hit at any zoom.
Hit hitAt(const Scene& scene, QPointF point, double scale);

const layout::Group* groupOf(const Scene& scene, const layout::Box& box);
Part partOf(const layout::Wire& wire);
// What selecting a box selects: a folded group stands for all its ops.
Parts partsOf(const Scene& scene, const layout::Box& box);
Parts partsAt(const Scene& scene, const Hit& hit);
// The tensor that a pin, row or wire shows, or that a box gives.
TensorId tensorAt(const Scene& scene, const Hit& hit);
// The box that shows a part, or where its wire ends; -1 where there is none.
int boxOf(const Scene& scene, const Part& part);
// Where a wire dropped there would end, if anywhere.
std::optional<Socket> socketAt(const Scene& scene, const Hit& hit);

// The tooltip: above all, where the size under the pointer comes from.
QString explanationAt(const Scene& scene, const Hit& hit, QPointF point);

} // namespace tensorloom::ui
