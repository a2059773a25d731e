#include "ui/document/scene.h"

#include "engine/graph/queries.h"
#include "engine/layout/layout.h"
#include "ui/document/analysis.h"
#include "ui/document/captions.h"
#include "ui/document/navigation.h"
#include "ui/kit/controls.h"

namespace tensorloom::ui {
namespace {

Overview::Block blockOf(const layout::Rect& rect, uint8_t tone) {
    return {static_cast<float>(rect.x), static_cast<float>(rect.y), static_cast<float>(rect.right()),
            static_cast<float>(rect.bottom()), tone};
}

Overview overviewOf(const ShapeReport& report, const layout::Diagram& diagram) {
    Overview overview;
    for (const layout::Box& box : diagram.boxes) {
        const layout::Group* group = box.group < 0 ? nullptr : &diagram.groups.all[box.group];
        const uint8_t tone = box.kind == layout::BoxKind::Op ? static_cast<uint8_t>(familyOf((*report.model)[box.op]))
                             : !group                        ? uint8_t{Overview::Plain}
                             : group->kind == layout::GroupKind::Layer ? static_cast<uint8_t>(group->layer->family)
                                                                       : uint8_t{Overview::Repeat};
        overview.boxes.push_back(blockOf(box.rect, tone));
    }
    for (const auto& [part, problem] : report.problemByPart)
        if (const int box = diagram.boxOf(part.op); box >= 0 && overview.boxes[box].tone != Overview::Error)
            overview.boxes[box].tone =
                report.shapes.problems[problem].severity == Severity::Error ? Overview::Error : Overview::Warning;
    for (const layout::Frame& frame : diagram.frames)
        overview.frames.push_back(blockOf(frame.rect, diagram.groups.all[frame.group].kind <= layout::GroupKind::Module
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

// Whether the op holds a good part of the network, or is the instance that its stack shows. Inside another that is
// drawn open, it takes more.
bool opensByDefault(const LayerTree& tree, const LayerBox& box, int depth) {
    constexpr int64_t kFewestLayers = 2;
    return box.layers >= kFewestLayers && (tree.stackAround(box) || (depth > 0 ? 2 : 4) * box.layers >= tree.layers);
}

// Side by side. Nothing for an op that is drawn shut.
std::vector<Inset> insetsOf(const Scene& outer, OpId op, const Perspective& perspective, const Scene* previous,
                            const std::stop_token& stop, int depth) {
    constexpr int kDeepest = 2;
    constexpr size_t kMostOpenOps = 6;
    constexpr double kMargin = 20;
    const LayerBox* box = outer.layers->boxOf(op);
    const auto chosen = perspective.folds.isFolded.find({op, op});
    if (!box || box->inside.empty() || depth >= kDeepest || outer.insets.size() >= kMostOpenOps ||
        perspective.drawsTensors ||
        (chosen != perspective.folds.isFolded.end()
             ? chosen->second
             : perspective.folds.byDefault == layout::FoldState::Default::Folded ||
                   !opensByDefault(*outer.layers, *box, depth) ||
                   (previous && previous->diagram->folds.byDefault == perspective.folds.byDefault &&
                    previous->diagram->boxOf(op) >= 0 && !previous->diagram->isPagedAway(op) &&
                    previous->diagram->boxes[previous->diagram->boxOf(op)].holder == op &&
                    !previous->insets.contains(op))))
        return {};
    std::vector<Inset> insets;
    double left = 0;
    for (const auto& inside : box->inside) {
        Perspective within = perspective;
        within.levels.push_back({op, inside->graph});
        within.room = box->inside.size() > 1 ? layout::Size{perspective.room.width / 2 - 2 * kMargin,
                                                            perspective.room.height - 8 * kMargin}
                                             : layout::Size{};
        within.showsFormulas = outer.showsFormulas;
        const auto report =
            outer.model()[inside->graph].owner
                ? outer.report
                : std::make_shared<const ShapeReport>(reportShapes(
                      outer.report->model, callPathOf(outer.model(), within), within.sizes, stop, outer.report.get()));
        const auto scene = std::make_shared<const Scene>(makeScene(report, within, nullptr, stop, depth + 1));
        if (stop.stop_requested())
            return {};
        const QString title = box->inside.size() > 1 ? qs(titleOfBody(outer.model(), inside->graph)) : QString();
        const double top = BoxMetrics::kHeader + (title.isEmpty() ? 4 : Inset::kHeader);
        insets.push_back({scene, title, {left + kMargin, top, scene->bounds.width, scene->bounds.height}});
        left = insets.back().rect.right();
    }
    return insets;
}

// Whether the formulas on the wires are all short.
bool hasShortFormulas(const ShapeReport& report, const LayerTree& layers) {
    constexpr size_t kSamples = 500;
    constexpr size_t kLongestName = 12;
    const size_t longestShape = layers.order.size() > 60 ? 28 : 60; // in bytes; a large model has to be drawn smaller
    const std::vector<TensorId> tensors = tensorsOf(*report.model, layers.graph);
    for (size_t i = 0; i < tensors.size(); i += tensors.size() / kSamples + 1) {
        const Dims dims = report.shapes.type(tensors[i]).dims.value_or(Dims());
        for (const Dim& size : dims)
            if (!size.number() && (size.text().size() > kLongestName * (size.symbolName() ? 1 : 2) ||
                                   dimsText(dims).size() > longestShape))
                return false;
    }
    for (const LayerBox& box : layers.boxes)
        for (const auto& inside : box.inside)
            if ((*report.model)[inside->graph].owner && !hasShortFormulas(report, *inside))
                return false;
    return true;
}

} // namespace

layout::Point Inset::shiftIn(const layout::Box& box) const {
    return {box.rect.x + rect.x - scene->bounds.x, box.rect.y + rect.y - scene->bounds.y};
}

std::span<const Inset> Scene::insetsOf(const layout::Box& box) const {
    const auto found = insets.find(box.holder);
    return found == insets.end() ? std::span<const Inset>() : found->second;
}

const Model& Scene::model() const {
    return *report->model;
}

Scene makeScene(const std::shared_ptr<const ShapeReport>& report, const Perspective& perspective, const Scene* previous,
                const std::stop_token& stop, int depth) {
    const Model& model = *report->model;
    const GraphId graph = perspective.graphIn(model);
    const bool isSameGraph = previous && previous->diagram->graph == graph;
    Scene scene{.report = report,
                .drawsTensors = perspective.drawsTensors,
                .runsAcross = perspective.runsAcross,
                .leastSaving = perspective.leastSaving};
    const bool isSameStructure = isSameGraph && haveSameRepeats(previous->report->inferred(), report->inferred());
    scene.repeats =
        isSameStructure && previous->leastSaving == scene.leastSaving
            ? previous->repeats
            : std::make_shared<const Repeats>(findRepeats(
                  model, graph, {.leastSaving = scene.leastSaving, .shapes = &report->shapes, .stop = stop}));
    scene.layers =
        isSameStructure && report->shapes.facts.differencesFrom<TensorId>(previous->report->shapes.facts).empty()
            ? previous->layers
            : std::make_shared<const LayerTree>(findLayers(model, graph, report->shapes, stop));
    if (stop.stop_requested())
        return scene;
    // An edit does not switch between the two.
    scene.showsFormulas = perspective.showsFormulas ? *perspective.showsFormulas
                          : previous                ? previous->showsFormulas
                                                    : hasShortFormulas(*report, *scene.layers);
    const BoxMetrics metrics;
    const auto measure = [&](const layout::Box& box, const layout::Group* group) {
        if (box.holder)
            if (std::vector<Inset> insets =
                    insetsOf(scene, box.holder, perspective, isSameGraph ? previous : nullptr, stop, depth);
                !insets.empty())
                scene.insets[box.holder] = std::move(insets);
        layout::Size size = metrics.sizeOf(captionOf(scene, box, group), box);
        for (const Inset& inset : scene.insetsOf(box))
            size = {std::max(size.width, inset.rect.right() + BoxMetrics::kPadding),
                    std::max(size.height, inset.rect.bottom() + BoxMetrics::kPadding)};
        return size;
    };
    const auto measureLabel = [&](TensorId tensor) {
        return metrics.characterWidth() * static_cast<double>(TypeLabel::onWire(scene, tensor).joinedText().size()) + 2;
    };
    layout::FoldState folds = perspective.folds;
    folds.columnHeight = graph == model.mainGraph ? folds.columnHeight : 0;
    scene.diagram = layout::layOut(
        model,
        {.graph = graph,
         .layers = scene.layers,
         .repeats = scene.repeats.get(),
         .folds = folds,
         .measure = measure,
         .measureLabel = measureLabel,
         .room = perspective.room,
         .keepsColumns = std::ranges::any_of(annotationsOf(model).notes,
                                             [&](const Note& note) { return note.graph == graph && note.ops.empty(); }),
         .runsAcross = perspective.runsAcross,
         .prefersLayers = depth > 0,
         .drawsTensors = perspective.drawsTensors,
         .previous = isSameGraph ? previous->diagram : nullptr,
         .stop = stop});
    if (stop.stop_requested())
        return scene;
    scene.modules = findModules(model, graph);
    scene.overview = overviewOf(*report, *scene.diagram);
    scene.bounds = scene.diagram->bounds;
    for (const Note& note : annotationsOf(model).notes)
        if (const std::optional<NoteBox> box = note.graph == graph && !(scene.runsAcross && note.ops.empty())
                                                   ? boxOf(note, *scene.diagram, metrics)
                                                   : std::nullopt) {
            scene.notes.push_back(*box);
            scene.bounds = scene.bounds.united(box->rect);
        }
    return scene;
}

} // namespace tensorloom::ui
