#include "engine/layout/level.h"
#include "engine/layout/sketch.h"
#include "engine/outline/op_sequence.h"

#include <utility>

namespace tensorloom::layout {
namespace {

constexpr double kWidthPerPin = 10;
constexpr double kNarrowestLabel = 40;

Size plainSize(const Box& box, const Group*) {
    switch (box.kind) {
    case BoxKind::Op: return {180, 32 + 19 * static_cast<double>(box.rows.size())};
    case BoxKind::Group: return {190, 36};
    case BoxKind::Stub: return {70, 18};
    default: return {110, 28};
    }
}

// Mirrors it in its diagonal.
void turn(Diagram& diagram) {
    const auto turnRect = [](Rect& rect) { rect = {rect.y, rect.x, rect.height, rect.width}; };
    for (Box& box : diagram.boxes) {
        turnRect(box.rect);
        for (std::vector<Pin>* pins : {&box.inputs, &box.outputs})
            for (Pin& pin : *pins)
                std::swap(pin.at.x, pin.at.y);
    }
    for (Frame& frame : diagram.frames)
        turnRect(frame.rect);
    for (Wire& wire : diagram.wires)
        for (Point& point : wire.path)
            std::swap(point.x, point.y);
}

// In steps, so that an edit seldom moves anything.
double labelWidthOf(const Box& box, const Diagram& diagram, const Options& options) {
    constexpr double kStep = 26;
    const LayerBox* layer = box.group < 0 ? box.layer : diagram.groups.all[box.group].layer;
    if (options.drawsTensors || options.runsAcross || box.outputs.empty() || box.kind == BoxKind::Stub ||
        (layer && layer->def == &kPlumbing))
        return 0;
    double widest = 3 * kStep;
    for (const Pin& pin : box.outputs)
        widest = std::max(widest, options.measureLabel && pin.tensor ? options.measureLabel(pin.tensor) : 5 * kStep);
    return std::min(std::ceil(widest / kStep), 13.0) * kStep;
}

void measureBoxes(Diagram& diagram, const Options& options) {
    const Measure measure = options.measure ? options.measure : plainSize;
    for (Box& box : diagram.boxes) {
        const Size size = measure(box, box.group < 0 ? nullptr : &diagram.groups.all[box.group]);
        const size_t pins = std::max(box.inputs.size(), box.outputs.size());
        box.rect = {0, 0, std::max(size.width, kWidthPerPin * static_cast<double>(pins + 1)), size.height};
        box.labelWidth = labelWidthOf(box, diagram, options);
    }
}

// A label reaches as far as the next pin's wire, and is left out where that is too near.
void addLabels(Diagram& diagram) {
    std::set<std::pair<int, int>> labelled; // boxes and their pins
    for (Wire& wire : diagram.wires) {
        const Box& box = diagram.boxes[wire.from.box];
        if (box.labelWidth == 0 || !labelled.emplace(wire.from.box, wire.from.pin).second)
            continue;
        const Point pin = box.outputs[wire.from.pin].at;
        double width = box.labelWidth;
        for (auto other = box.outputs.begin(); other != box.outputs.end() && width >= kNarrowestLabel; ++other)
            if (other->at.x > pin.x)
                width = std::min(width, other->at.x - pin.x - 2 * kLabelIndent);
        if (width >= kNarrowestLabel)
            wire.label = {pin.x + kLabelIndent, pin.y + kLabelDrop, width, kLabelHeight};
    }
}

void buildIndices(Diagram& diagram) {
    std::optional<Rect> bounds;
    std::vector<SpatialIndex::Entry> entries;
    const auto add = [&](const Rect& rect, size_t item) {
        entries.push_back({rect, static_cast<int>(item)});
        bounds = bounds.value_or(rect).united(rect);
    };
    for (size_t index = 0; index < diagram.boxes.size(); ++index)
        add(diagram.boxes[index].rect, index);
    diagram.boxIndex = SpatialIndex(std::exchange(entries, {}));

    for (size_t index = 0; index < diagram.wires.size(); ++index) {
        const Wire& wire = diagram.wires[index];
        for (size_t point = 0; point + 3 < wire.path.size(); point += 3) {
            const Rect rect = Rect::between(wire.path[point], wire.path[point + 3])
                                  .united(Rect::between(wire.path[point + 1], wire.path[point + 2]));
            add(point == 0 && !wire.label.isEmpty() ? rect.united(wire.label) : rect, index);
        }
    }
    diagram.wireIndex = SpatialIndex(std::exchange(entries, {}));

    for (size_t index = 0; index < diagram.frames.size(); ++index)
        add(diagram.frames[index].rect, index);
    diagram.frameIndex = SpatialIndex(std::exchange(entries, {}));
    diagram.bounds = bounds.value_or(Rect{});
}

} // namespace

SpatialIndex indexOfBoxes(const std::vector<Box>& boxes) {
    std::vector<SpatialIndex::Entry> entries;
    for (int index = 0; index < std::ssize(boxes); ++index)
        entries.push_back({boxes[index].rect, index});
    return SpatialIndex(std::move(entries));
}

std::shared_ptr<const Diagram> layOut(const Model& model, const Options& given) {
    Options options = given;
    const GraphId graph = options.graph ? options.graph : model.mainGraph;
    const Repeats none{.graph = graph, .order = options.repeats ? std::vector<OpId>() : canonicalOrder(model, graph)};
    Groups groups = findGroups(options.layers, options.repeats ? *options.repeats : none, options.prefersLayers);
    if (options.stop.stop_requested())
        return nullptr;

    if (options.previous)
        keepPages(options.folds, groups, *options.previous);
    Sketch sketch = sketchGraph(model, graph, std::move(groups), options);
    sketch.diagram.folds = options.folds;
    addStubs(sketch);
    measureBoxes(sketch.diagram, options);
    if (options.runsAcross) {
        turn(sketch.diagram);
        std::swap(options.room.width, options.room.height);
    }
    if (!arrange(sketch, options))
        return nullptr;
    wrapIntoColumns(sketch, options);
    applyHandPlacement(sketch, options);
    if (options.runsAcross)
        turn(sketch.diagram);
    addLabels(sketch.diagram);
    buildIndices(sketch.diagram);
    return std::make_shared<const Diagram>(std::move(sketch.diagram));
}

} // namespace tensorloom::layout
