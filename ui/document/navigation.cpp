#include "ui/document/navigation.h"

#include "engine/base/limits.h"
#include "engine/edits/wiring.h"
#include "engine/graph/queries.h"
#include "engine/graph/traversal.h"
#include "engine/search/occurrences.h"
#include "ui/kit/controls.h"

namespace tensorloom::ui {
namespace {

std::optional<Part> neighbourOf(const Model& model, const Part& part, bool isDownstream) {
    TensorId tensor = tensorOf(model, part);
    if (!isDownstream && part.kind == Part::Kind::Op)
        tensor = model[part.op].operand(mainOperandOf(model, part.op).index);
    if (!tensor)
        return {};
    if (!isDownstream)
        return originOf(model, tensor);
    if (!model[tensor].readers.empty() && part.kind != Part::Kind::Output)
        return Part::of(model[tensor].readers[0].op);
    return isOutput(model, tensor) ? std::optional(Part::output(tensor)) : std::nullopt;
}

const layout::Group* selectedFoldedGroup(const Document& document) {
    const Scene* scene = document.analysis().scene().get();
    const Parts& selection = document.selection();
    const int box = scene && !selection.empty() ? scene->diagram->boxOf(selection.begin()->op) : -1;
    if (box < 0 || scene->diagram->boxes[box].group < 0 || scene->diagram->boxOf(selection.rbegin()->op) != box)
        return nullptr;
    return &scene->diagram->groups.all[scene->diagram->boxes[box].group];
}

// The one selected op, where it is drawn as a layer.
OpId selectedLayerOp(const Document& document) {
    const Scene* scene = document.analysis().scene().get();
    const std::optional<Part> part = document.onlySelected();
    const int box = scene && part && part->kind == Part::Kind::Op ? scene->diagram->boxOf(part->op) : -1;
    return box >= 0 && scene->diagram->boxes[box].layer ? part->op : OpId{};
}

bool isSelectionInInset(const Document& document) {
    return !document.selection().empty() && document.selection().begin()->kind == Part::Kind::Op &&
           graphOf(document.model(), *document.selection().begin()) != document.graph();
}

const layout::Group* frameAroundSelection(const Document& document) {
    const Scene* scene = document.analysis().scene().get();
    const int box =
        scene && !document.selection().empty() ? scene->diagram->boxOf(document.selection().begin()->op) : -1;
    const int frame = box < 0 ? -1 : scene->diagram->frameAt(scene->diagram->boxes[box].rect.centre());
    return frame < 0 ? nullptr : &scene->diagram->groups.all[scene->diagram->frames[frame].group];
}

} // namespace

std::vector<GraphId> graphsInside(const Model& model, OpId op) {
    const Function* function = calledFunction(model, model[op]);
    return function ? std::vector{function->graph} : bodiesOf(model[op]);
}

std::vector<Perspective::Level> levelsDownTo(const Model& model, GraphId graph) {
    std::vector<Perspective::Level> levels;
    while (graph != model.mainGraph && levels.size() < limits::kNesting) {
        const std::vector<OpId> sites = callSitesOf(model, graph);
        if (sites.empty())
            break;
        levels.insert(levels.begin(), {sites[0], graph});
        graph = model[sites[0]].graph;
    }
    return levels;
}

std::vector<OpId> callPathOf(const Model& model, const Perspective& perspective) {
    std::vector<OpId> calls;
    for (const Perspective::Level& level : perspective.levels)
        if (!model[level.graph].owner)
            calls.push_back(level.through);
    return calls;
}

void enterGraph(Document& document, OpId through, GraphId graph) {
    document.select({});
    document.changePerspective([&](Perspective& next) { next.levels.push_back({through, graph}); });
}

void showLevel(Document& document, const Perspective::Level& level) {
    const Parts selection = document.selection();
    const bool isSameGraph = level.graph == document.graph();
    std::vector<Perspective::Level> levels = document.perspective().levels;
    levels.pop_back();
    if (const GraphId home = document.model()[level.through].graph;
        home != Perspective{levels}.graphIn(document.model()))
        levels = levelsDownTo(document.model(), home);
    levels.push_back(level);
    document.select(isSameGraph ? selection : Parts{});
    document.changePerspective([&](Perspective& next) { next.levels = levels; });
}

bool canEnterSelection(const Document& document) {
    const std::optional<Part> part = document.onlySelected();
    return selectedFoldedGroup(document) || isSelectionInInset(document) || selectedLayerOp(document) ||
           (part && part->kind == Part::Kind::Op && !graphsInside(document.model(), part->op).empty());
}

void enterSelection(Document& document) {
    if (isSelectionInInset(document)) {
        document.reveal(Parts(document.selection()));
    } else if (const layout::Group* group = selectedFoldedGroup(document)) {
        // An export's layer often starts with arithmetic on shapes.
        const std::span<const OpId> ops = document.analysis().scene()->diagram->groups.opsOf(*group);
        const auto isMain = [&](OpId op) { return familyOf(document.model()[op]) == OpFamily::Layer; };
        const auto main = group->kind == layout::GroupKind::Layer ? std::ranges::find_if(ops, isMain) : ops.end();
        const Part first = Part::of(main == ops.end() ? group->key.first : *main);
        setFolded(document, *group, false);
        document.select({first});
        emit document.revealRequested();
    } else if (const OpId layer = selectedLayerOp(document)) {
        document.changePerspective([&](Perspective& next) { next.folds.isFolded[{layer, layer}] = false; });
    } else if (canEnterSelection(document)) {
        const OpId op = document.onlySelected()->op;
        enterGraph(document, op, graphsInside(document.model(), op)[0]);
    }
}

void leaveSelection(Document& document) {
    const layout::Group* group = frameAroundSelection(document);
    if (!group)
        return leaveGraph(document);
    const Parts inside = partsOf(document.analysis().scene()->diagram->groups.opsOf(*group));
    setFolded(document, *group, true);
    document.reveal(inside);
}

void leaveGraph(Document& document) {
    if (document.perspective().levels.empty())
        return;
    const OpId through = document.perspective().levels.back().through;
    document.changePerspective([](Perspective& next) { next.levels.pop_back(); });
    document.reveal({Part::of(through)});
}

void setFolded(Document& document, const layout::Group& group, bool isFolded) {
    document.select({});
    document.changePerspective([&](Perspective& next) { next.folds.isFolded[group.key] = isFolded; });
}

void turnPage(Document& document, const layout::Group& stack, int by) {
    const std::shared_ptr<const Scene> scene = document.analysis().scene();
    const layout::GroupKey key = stack.key;
    const layout::FoldState& asked = document.perspective().folds;
    const int page = std::clamp(layout::pageOf(stack, asked.pages.contains(key) ? asked : scene->diagram->folds) + by,
                                0, stack.count - 1);
    if (const auto [tree, selected] = selectedLayer(document); selected && tree->stackAround(*selected) == stack.layer)
        document.select(partsOf(tree->opsOf(tree->counterpartOf(*selected, page))));
    document.changePerspective([&](Perspective& next) { next.folds.pages[key] = page; });
}

const layout::Group* stackInView(const Document& document) {
    const Scene* scene = document.analysis().scene().get();
    const LayerBox* selected =
        scene && !document.selection().empty() ? scene->layers->boxOf(document.selection().begin()->op) : nullptr;
    const layout::Group* found = nullptr;
    for (const layout::Frame& frame : scene ? std::span(scene->diagram->frames) : std::span<const layout::Frame>()) {
        const layout::Group& group = scene->diagram->groups.all[frame.group];
        if (group.kind == layout::GroupKind::Stack && selected && group.begin <= selected->begin &&
            selected->end <= group.end)
            return &group;
        if (group.kind == layout::GroupKind::Stack && (!found || group.size() > found->size()))
            found = &group;
    }
    return found;
}

SelectedLayer selectedLayer(const Document& document) {
    const Scene* scene = document.analysis().scene().get();
    const std::vector<OpId> ops = opsAmong(document.selection());
    if (!scene || scene->report->model != document.snapshot() || ops.size() != document.selection().size())
        return {};
    std::vector trees{scene->layers.get()};
    for (const Inset& inset : scene->insets | std::views::values | std::views::join)
        trees.push_back(inset.scene->layers.get());
    for (const LayerTree* tree : trees)
        if (const LayerBox* box = tree->boxOf(ops))
            return {tree, box};
    return {};
}

void toggleInset(Document& document) {
    const OpId op = document.onlySelected()->op;
    const bool isOpen = document.analysis().scene()->insets.contains(op);
    document.changePerspective([&](Perspective& next) { next.folds.isFolded[{op, op}] = isOpen; });
}

void foldEverything(Document& document, layout::FoldState::Default how) {
    document.changePerspective(
        [&](Perspective& next) { next.folds = {.byDefault = how, .columnHeight = next.folds.columnHeight}; });
}

void showBackwardPass(Document& document, bool isShown) {
    document.changePerspective(
        [&](Perspective& next) { next.backward = isShown ? BackwardView::OnWires : BackwardView::Hidden; });
}

TensorId selectedTensor(const Document& document) {
    if (const std::optional<Part> part = document.onlySelected())
        return tensorOf(document.model(), *part);
    const auto [tree, layer] = selectedLayer(document);
    return layer && tree->graph == document.graph() ? outputOf(document.model(), *tree, *layer) : TensorId{};
}

void walk(Document& document, bool isDownstream) {
    const Model& model = document.model();
    const Graph& graph = model[document.graph()];
    if (!document.selection().empty()) {
        const layout::Group* group = selectedFoldedGroup(document);
        const Part from = group && document.selection().size() > 1
                              ? Part::of(isDownstream ? group->key.last : group->key.first)
                              : *document.selection().begin();
        if (const std::optional<Part> next =
                exists(model, from) ? neighbourOf(model, from, isDownstream) : std::nullopt)
            document.reveal({*next});
    } else if (!graph.inputs.empty()) {
        document.reveal({Part::source(graph.inputs[0].tensor)});
    } else if (!graph.ops.empty()) {
        document.reveal({Part::of(graph.ops[0])});
    }
}

void selectAll(Document& document) {
    const Graph& graph = document.model()[document.graph()];
    Parts parts = partsOf(graph.ops);
    for (const Declaration& input : graph.inputs)
        parts.insert(Part::source(input.tensor));
    for (const Declaration& output : graph.outputs)
        parts.insert(Part::output(output.tensor));
    for (const TensorId weights : graph.weights)
        if (document.model()[weights].readers.empty())
            parts.insert(Part::source(weights));
    document.select(std::move(parts));
}

void selectAlongWires(Document& document, bool isDownstream) {
    const Model& model = document.model();
    std::vector<TensorId> starts;
    for (const Part& part : document.selection()) {
        if (part.kind == Part::Kind::Op)
            starts.append_range(isDownstream ? model[part.op].results : readsOf(model, part.op));
        else
            starts.push_back(part.tensor);
    }
    std::erase(starts, TensorId{});
    Parts parts = partsOf(isDownstream ? opsDownstreamOf(model, starts) : opsUpstreamOf(model, starts));
    parts.insert_range(document.selection());
    document.select(std::move(parts));
}

void selectOccurrences(Document& document) {
    const Result<std::vector<Occurrence>> places = findOccurrences(document.model(), opsAmong(document.selection()));
    if (!places)
        return document.refuse(places.error());
    Parts parts;
    for (const Occurrence& place : *places)
        parts.merge(partsOf(place.ops));
    document.reveal(parts);
    emit document.announced(places->size() == 1 ? "The selection occurs nowhere else."
                                                : qs(text("Selected all {} places where it occurs.", places->size())),
                            false);
}

} // namespace tensorloom::ui
