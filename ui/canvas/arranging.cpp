#include "ui/canvas/arranging.h"

#include "ui/canvas/hit.h"
#include "ui/document/captions.h"

namespace tensorloom::ui {

std::set<int> selectedBoxes(const Document& document, const Scene& scene) {
    std::set<int> boxes;
    for (const Part& part : document.selection()) {
        const int box = part.kind == Part::Kind::Wire ? -1 : boxOf(scene, part);
        if (box >= 0 &&
            (scene.diagram->boxes[box].group >= 0 || partOf(scene.model(), scene.diagram->boxes[box]) == part))
            boxes.insert(box);
    }
    return boxes;
}

void placeBoxes(Document& document, const Scene& scene, const std::map<int, layout::Point>& corners,
                const QString& label) {
    if (scene.drawsTensors)
        return document.refuse({.message = "While tensors are drawn as boxes, all is laid out automatically."});
    // What was laid out from a moved box stays where it is, and leads the rest from now on.
    std::map<int, layout::Point> placed = corners;
    for (const layout::Wire& wire : scene.diagram->wires)
        if (const layout::Box& reader = scene.diagram->boxes[wire.to.box];
            reader.follows && reader.kind != layout::BoxKind::Stub && corners.contains(wire.from.box))
            placed.emplace(wire.to.box, reader.rect.topLeft());
    std::map<Part, Position> positions;
    std::map<layout::GroupKey, layout::Point> groups;
    for (const auto& [index, corner] : placed) {
        const layout::Box& box = scene.diagram->boxes[index];
        if (const layout::Group* group = groupOf(scene, box))
            groups[group->key] = corner;
        else
            positions[*partOf(scene.model(), box)] = {corner.x, corner.y};
    }
    if (!groups.empty())
        document.changePerspective([&](Perspective& next) {
            groups.merge(next.folds.positions);
            next.folds.positions = groups;
        });
    if (!positions.empty())
        document.apply({"move", positions}, label);
}

void shiftBoxes(Document& document, const Scene& scene, const std::set<int>& boxes, layout::Point shift) {
    std::map<int, layout::Point> corners;
    for (const int box : boxes)
        corners[box] = scene.diagram->boxes[box].rect.topLeft() + shift;
    placeBoxes(document, scene, corners, "Move");
}

void alignSelection(Document& document, layout::Alignment how) {
    const std::shared_ptr<const Scene> scene = document.analysis().scene();
    const std::set<int> boxes = scene ? selectedBoxes(document, *scene) : std::set<int>();
    if (boxes.size() < 2)
        return document.refuse({.message = "Select two or more boxes to align."});
    std::vector<layout::Rect> rects;
    for (const int box : boxes)
        rects.push_back(scene->diagram->boxes[box].rect);
    placeBoxes(document, *scene, {std::from_range, std::views::zip(boxes, layout::align(rects, how))}, "Align");
}

void arrangeAutomatically(Document& document) {
    document.changePerspective([](Perspective& next) { next.folds.positions.clear(); });
    document.apply({"arrange", document.graph()});
}

} // namespace tensorloom::ui
