#include "ui/canvas/hit.h"

#include "engine/graph/queries.h"
#include "engine/layout/layout.h"
#include "ui/canvas/viewport.h"
#include "ui/document/captions.h"
#include "ui/document/navigation.h"
#include "ui/kit/controls.h"

#include <QLineF>

namespace tensorloom::ui {
namespace {

Hit pinAt(const layout::Diagram& diagram, QPointF point, double reach) {
    Hit nearest;
    for (const int index : diagram.boxIndex.itemsIn(layout::Rect{point.x(), point.y()}.grown(reach))) {
        const auto consider = [&](const std::vector<layout::Pin>& pins, Hit::Kind kind) {
            for (int pin = 0; pin < pins.size(); ++pin)
                if (const double distance = QLineF(point, toQt(pins[pin].at)).length(); distance < reach) {
                    reach = distance;
                    nearest = {kind, index, pin};
                }
        };
        consider(diagram.boxes[index].inputs, Hit::Kind::InputPin);
        consider(diagram.boxes[index].outputs, Hit::Kind::OutputPin);
    }
    return nearest;
}

Hit noteAt(const Scene& scene, QPointF point, bool isFrame) {
    for (int note = static_cast<int>(scene.notes.size()) - 1; note >= 0; --note)
        if (scene.notes[note].isFrame() == isFrame && scene.notes[note].handle().contains(fromQt(point)))
            return {Hit::Kind::Note, -1, note};
    return {};
}

Hit hitInBox(const Scene& scene, int index, QPointF point) {
    const layout::Box& box = scene.diagram->boxes[index];
    if (captionOf(scene, box, groupOf(scene, box)).fix && BoxMetrics::fixButtonIn(toQt(box.rect)).contains(point))
        return {Hit::Kind::FixButton, index};
    for (const auto [number, inset] : std::views::enumerate(scene.insetsOf(box)))
        if (const layout::Point inner = fromQt(point - toQt(inset.shiftIn(box))); inset.scene->bounds.contains(inner))
            return {Hit::Kind::Inset, index, static_cast<int>(number), inset.scene->diagram->boxAt(inner)};
    if (box.kind != layout::BoxKind::Op || !scene.insetsOf(box).empty())
        return {Hit::Kind::Box, index};
    const double row = (point.y() - box.rect.y - BoxMetrics::kHeader + 2) / BoxMetrics::kRow;
    return row >= 0 && row < box.rows.size() ? Hit{Hit::Kind::Row, index, static_cast<int>(row)}
                                             : Hit{Hit::Kind::Box, index};
}

QString tensorSummary(const Scene& scene, TensorId tensor) {
    return tensor ? qs(text("{}\n{}", scene.model()[tensor].name, scene.report->shapes.type(tensor).text()))
                  : "Not wired";
}

QString groupSummary(const layout::Group& group) {
    std::vector<std::string> lines{text("{}, {}", group.name, counted(group.size(), "op"))};
    if (group.layer)
        lines.append_range(std::array{group.layer->summary, group.layer->path, std::string(group.layer->def->help)});
    std::erase(lines, "");
    return qs(joined(lines, "\n") + "\nDouble-click to unfold");
}

QString boxSummary(const Scene& scene, const layout::Box& box) {
    const std::optional<Part> part = partOf(scene.model(), box);
    if (!part)
        return groupSummary(*groupOf(scene, box));
    if (!box.bundle.empty())
        return qs(text("{} to {}\nView › Unfold All draws each by itself", scene.model()[box.bundle.front()].name,
                       scene.model()[box.bundle.back()].name));
    if (box.kind == layout::BoxKind::Stub)
        return tensorSummary(scene, box.tensor) + "\nIts wire is not drawn. Double-click to go to where it comes from.";
    const QString name = part->op ? qs(describe(scene.model(), part->op)) : tensorSummary(scene, part->tensor);
    const Diagnostic* problem = scene.report->problemOf(*part);
    const bool holdsAGraph = part->op && !graphsInside(scene.model(), part->op).empty();
    return name + (problem ? "\n" + qs(problem->message) : "") + (holdsAGraph ? "\nDouble-click to go inside" : "");
}

} // namespace

Pager::Pager(const layout::Diagram& diagram, const layout::Frame& frame) {
    constexpr double kButton = 22;
    const layout::Group& stack = diagram.groups.all[frame.group];
    const double wordsWidth = 28 + 15 * static_cast<double>(std::to_string(stack.count).size());
    page = layout::pageOf(stack, diagram.folds);
    on = {frame.rect.right() - kButton - 6, frame.rect.y + 3, kButton, 24};
    words = {on.left() - wordsWidth, on.top(), wordsWidth, on.height()};
    back = on.translated(-wordsWidth - kButton, 0);
    title = {QPointF(frame.rect.x + 6, on.top()), back.bottomLeft() - QPointF(4, 0)};
}

Hit hitAt(const Scene& scene, QPointF point, double scale) {
    constexpr double kPinsFromScale = 0.35;
    const layout::Diagram& diagram = *scene.diagram;
    if (const Hit card = noteAt(scene, point, false); card.index >= 0)
        return card;
    if (const Hit pin = scale < kPinsFromScale ? Hit{} : pinAt(diagram, point, std::min(12.0, 9 / scale)); pin.box >= 0)
        return pin;
    if (const int box = diagram.boxAt(fromQt(point)); box >= 0)
        return hitInBox(scene, box, point);
    const int frame = diagram.frameAt(fromQt(point));
    const bool isOnHeader = frame >= 0 && point.y() < diagram.frames[frame].rect.y + layout::kFrameHeader;
    if (isOnHeader && diagram.groups.all[diagram.frames[frame].group].kind == layout::GroupKind::Stack)
        if (const Pager pager(diagram, diagram.frames[frame]); point.x() >= pager.back.left())
            return {point.x() < pager.words.center().x() ? Hit::Kind::PageBack : Hit::Kind::PageOn, -1, frame};
    for (const int wire : diagram.wireIndex.itemsIn({point.x(), point.y()})) {
        QRectF label = toQt(diagram.wires[wire].label);
        if (label.contains(point) &&
            point.x() - label.left() < BoxMetrics().characterWidth() *
                                           TypeLabel::onWire(scene, diagram.wires[wire].tensor).joinedText().size())
            return {Hit::Kind::Label, -1, wire};
    }
    if (const int wire = diagram.wireAt(fromQt(point), 6 / scale); wire >= 0)
        return {Hit::Kind::Wire, -1, wire};
    if (const Hit title = noteAt(scene, point, true); title.index >= 0)
        return title;
    return isOnHeader ? Hit{Hit::Kind::FrameTitle, -1, frame} : Hit{};
}

const layout::Group* groupOf(const Scene& scene, const layout::Box& box) {
    return box.group >= 0 ? &scene.diagram->groups.all[box.group] : nullptr;
}

Part partOf(const layout::Wire& wire) {
    return Part::wire(wire.tensor, wire.reader);
}

Parts partsOf(const Scene& scene, const layout::Box& box) {
    if (!box.bundle.empty())
        return {std::from_range,
                box.bundle | std::views::transform(box.kind == layout::BoxKind::Output ? Part::output : Part::source)};
    if (const std::optional<Part> part = partOf(scene.model(), box))
        return {*part};
    const layout::Group* group = groupOf(scene, box);
    return group ? tensorloom::partsOf(scene.diagram->groups.opsOf(*group)) : Parts{};
}

Parts partsAt(const Scene& scene, const Hit& hit) {
    if (hit.innerBox >= 0) {
        const Scene& inner = *scene.insetsOf(scene.diagram->boxes[hit.box])[hit.index].scene;
        if (const layout::Box& box = inner.diagram->boxes[hit.innerBox]; box.op || box.group >= 0)
            return partsOf(inner, box);
    }
    if (hit.box >= 0)
        return partsOf(scene, scene.diagram->boxes[hit.box]);
    if (hit.isOnWire())
        return {partOf(scene.diagram->wires[hit.index])};
    if (hit.kind == Hit::Kind::Note)
        return {Part::note(scene.notes[hit.index].id)};
    if (hit.kind == Hit::Kind::FrameTitle)
        return partsOf(scene, {.kind = layout::BoxKind::Group, .group = scene.diagram->frames[hit.index].group});
    return {};
}

TensorId tensorAt(const Scene& scene, const Hit& hit) {
    if (hit.box < 0)
        return hit.isOnWire() ? scene.diagram->wires[hit.index].tensor : TensorId{};
    const layout::Box& box = scene.diagram->boxes[hit.box];
    switch (hit.kind) {
    case Hit::Kind::InputPin: return box.inputs[hit.index].tensor;
    case Hit::Kind::OutputPin: return box.outputs[hit.index].tensor;
    case Hit::Kind::Row: return box.rows[hit.index].tensor;
    default: return box.outputs.empty() ? box.tensor : box.outputs[0].tensor;
    }
}

int boxOf(const Scene& scene, const Part& part) {
    const std::vector<layout::Box>& boxes = scene.diagram->boxes;
    if (part.kind != Part::Kind::Output)
        return part.op ? scene.diagram->boxOf(part.op) : scene.diagram->boxOf(part.tensor);
    const auto found = std::ranges::find_if(boxes, [&](const layout::Box& box) {
        return box.kind == layout::BoxKind::Output &&
               (box.tensor == part.tensor || std::ranges::contains(box.bundle, part.tensor));
    });
    return found == boxes.end() ? -1 : static_cast<int>(found - boxes.begin());
}

std::optional<Socket> socketAt(const Scene& scene, const Hit& hit) {
    if (hit.box < 0)
        return {};
    const layout::Box& box = scene.diagram->boxes[hit.box];
    if (box.kind == layout::BoxKind::Output)
        return Socket{.output = box.tensor};
    if (const layout::Group* group = groupOf(scene, box))
        return Socket{{group->key.first, 0}};
    if (box.kind != layout::BoxKind::Op)
        return {};
    if (hit.kind == Hit::Kind::InputPin)
        return box.inputs[hit.index].index < 0 ? std::nullopt
                                               : std::optional(Socket{{box.op, box.inputs[hit.index].index}});
    return Socket{freeOperandOf(scene.model(), box.op)};
}

QString explanationAt(const Scene& scene, const Hit& hit, QPointF point) {
    using enum Hit::Kind;
    if (hit.isOnWire()) {
        const layout::Wire& wire = scene.diagram->wires[hit.index];
        const int character = static_cast<int>((point.x() - wire.label.x) / BoxMetrics().characterWidth());
        const int axis = hit.kind == Label ? TypeLabel::onWire(scene, wire.tensor).axisAt(character) : -1;
        const QString summary = tensorSummary(scene, wire.tensor);
        return axis < 0
                   ? summary
                   : summary + "\n\n" + qs(explainDimension(scene.model(), scene.report->shapes, wire.tensor, axis));
    }
    if (hit.kind == Hit::Kind::Note)
        return "Double-click to edit";
    if (hit.kind == PageBack || hit.kind == PageOn)
        return hit.kind == PageOn ? "Show the next instance" : "Show the instance before";
    if (hit.box < 0)
        return hit.kind == FrameTitle ? qs(scene.diagram->groups.all[scene.diagram->frames[hit.index].group].name) +
                                            "\nClick to select it; double-click to fold it"
                                      : "";
    const layout::Box& box = scene.diagram->boxes[hit.box];
    if (hit.kind == Hit::Kind::Inset)
        return "Double-click to go inside";
    if (hit.kind == Row)
        return tensorSummary(scene, box.rows[hit.index].tensor);
    if (!hit.isOnPin())
        return boxSummary(scene, box);
    const layout::Pin& pin = (hit.kind == InputPin ? box.inputs : box.outputs)[hit.index];
    if (box.kind != layout::BoxKind::Op || pin.index < 0)
        return tensorSummary(scene, pin.tensor);
    return (hit.kind == InputPin ? operandName : resultName)(scene.model(), {box.op, pin.index}) + ": " +
           tensorSummary(scene, pin.tensor) + (pin.tensor ? "" : "\nDrag a wire here, or click to type a constant");
}

} // namespace tensorloom::ui
