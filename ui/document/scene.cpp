#include "ui/document/scene.h"

#include "engine/layout/layout.h"
#include "ui/document/analysis.h"
#include "ui/document/captions.h"
#include "ui/kit/controls.h"

namespace tensorloom::ui {
namespace {

Overview::Block blockOf(const layout::Rect& rect, uint8_t tone) {
    return {static_cast<float>(rect.x), static_cast<float>(rect.y), static_cast<float>(rect.right()),
            static_cast<float>(rect.bottom()), tone};
}

Overview overviewOf(const ShapeReport& report, const layout::Diagram& diagram) {
    Overview overview;
    for (const layout::Box& box : diagram.boxes)
        overview.boxes.push_back(blockOf(box.rect, box.kind == layout::BoxKind::Op
                                                       ? static_cast<uint8_t>(familyOf((*report.model)[box.op]))
                                                       : uint8_t{box.group >= 0 ? Overview::Repeat : Overview::Plain}));
    for (const auto& [part, problem] : report.problemByPart)
        if (const int box = diagram.boxOf(part.op); box >= 0 && overview.boxes[box].tone != Overview::Error)
            overview.boxes[box].tone =
                report.shapes.problems[problem].severity == Severity::Error ? Overview::Error : Overview::Warning;
    for (const layout::Frame& frame : diagram.frames)
        overview.frames.push_back(blockOf(frame.rect, diagram.groups.all[frame.group].kind == layout::GroupKind::Module
                                                          ? Overview::Plain
                                                          : Overview::Repeat));
    for (const layout::Wire& wire : diagram.wires)
        for (size_t end = 3; end < wire.path.size(); end += 3)
            overview.wires.emplace_back(wire.path[end - 3].x, wire.path[end - 3].y, wire.path[end].x, wire.path[end].y);
    return overview;
}

std::optional<NoteBox> boxOf(const Note& note, const layout::Diagram& diagram, const BoxMetrics& metrics) {
    constexpr double kCardWidth = 220;
    constexpr double kFarthest = 1e9;
    NoteBox box{note.id, qs(note.text)};
    if (note.ops.empty()) {
        const double height =
            metrics.plainMetrics
                .boundingRect({0, 0, kCardWidth - 2 * NoteBox::kPadding, 0}, BoxMetrics::kProblemFlags, box.text + " ")
                .height();
        box.rect = {std::clamp(note.position.x, -kFarthest, kFarthest),
                    std::clamp(note.position.y, -kFarthest, kFarthest), kCardWidth,
                    std::ceil(height) + 2 * NoteBox::kPadding};
        return box;
    }
    std::set<int> inside;
    for (const OpId op : note.ops)
        inside.insert(diagram.boxOf(op));
    inside.erase(-1);
    if (inside.empty())
        return {};
    box.boxes.assign(inside.begin(), inside.end());
    box.rect = diagram.boxes[box.boxes[0]].rect;
    for (const int index : box.boxes)
        box.rect = box.rect.united(diagram.boxes[index].rect);
    // It keeps clear of the shapes that are written above and below.
    box.rect = {box.rect.x - NoteBox::kPadding, box.rect.y - NoteBox::kFrameHeader,
                box.rect.width + 2 * NoteBox::kPadding, box.rect.height + NoteBox::kFrameHeader + 5};
    return box;
}

} // namespace

const Model& Scene::model() const {
    return *report->model;
}

Scene makeScene(const std::shared_ptr<const ShapeReport>& report, const Perspective& perspective, const Scene* previous,
                const std::stop_token& stop) {
    const Model& model = *report->model;
    const GraphId graph = perspective.graphIn(model);
    const bool isSameGraph = previous && previous->diagram->graph == graph;
    Scene scene{.report = report, .drawsTensors = perspective.drawsTensors, .leastSaving = perspective.leastSaving};
    scene.repeats =
        isSameGraph && previous->leastSaving == scene.leastSaving &&
                haveSameRepeats(previous->report->inferred(), report->inferred())
            ? previous->repeats
            : std::make_shared<const Repeats>(findRepeats(
                  model, graph, {.leastSaving = scene.leastSaving, .shapes = &report->shapes, .stop = stop}));
    if (stop.stop_requested())
        return scene;
    const BoxMetrics metrics;
    const auto measure = [&](const layout::Box& box, const layout::Group* group) {
        return metrics.sizeOf(captionOf(scene, box, group), box);
    };
    scene.diagram = layout::layOut(model, {.graph = graph,
                                           .repeats = scene.repeats.get(),
                                           .folds = perspective.folds,
                                           .measure = measure,
                                           .label = metrics.labelRoom(*report, graph),
                                           .drawsTensors = perspective.drawsTensors,
                                           .previous = isSameGraph ? previous->diagram : nullptr,
                                           .stop = stop});
    if (stop.stop_requested())
        return scene;
    scene.modules = findModules(model, graph);
    scene.overview = overviewOf(*report, *scene.diagram);
    scene.bounds = scene.diagram->bounds;
    for (const Note& note : annotationsOf(model).notes)
        if (const std::optional<NoteBox> box =
                note.graph == graph ? boxOf(note, *scene.diagram, metrics) : std::nullopt) {
            scene.notes.push_back(*box);
            scene.bounds = scene.bounds.united(box->rect);
        }
    return scene;
}

} // namespace tensorloom::ui
