#include "ui/canvas/adding.h"

#include "engine/edits/layer_rules.h"
#include "engine/graph/queries.h"
#include "ui/canvas/canvas.h"
#include "ui/document/captions.h"
#include "ui/document/navigation.h"
#include "ui/kit/controls.h"
#include "ui/kit/dialogs.h"
#include "ui/kit/icons.h"
#include "ui/kit/search_popup.h"

namespace tensorloom::ui {
namespace {

constexpr double kOpWidth = 190;

// As near `rect` as there is room.
Position freePositionNear(const Scene& scene, layout::Rect rect) {
    while (!scene.diagram->boxIndex.itemsIn(rect.grown(8)).empty())
        rect.x += kOpWidth / 2;
    return {rect.x, rect.y};
}

Placement placementIn(const Model& model, const Part& wire) {
    if (!wire.op)
        return placementAfter(model, wire.tensor);
    return {.graph = graphOf(model, wire), .after = wire.tensor, .before = {Socket::of(wire)}};
}

QString sizesText(const PaletteEntry& entry, const LayerSizes& sizes) {
    std::vector<std::string> parts;
    const bool countsHeads = entry.layer && entry.layer->setting("heads");
    if (sizes.width)
        parts.push_back(countsHeads ? counted(*sizes.width, "head") : text("{} wide", *sizes.width));
    if (!sizes.window.empty())
        parts.push_back(shapeText(sizes.window));
    if (sizes.repeats)
        parts.push_back(text("× {}", *sizes.repeats));
    return qs(joined(parts));
}

} // namespace

Placement placementAt(const Canvas& canvas, QPointF point) {
    const Position position{std::round(point.x() - kOpWidth / 2), std::round(point.y())};
    const Model& model = canvas.document().model();
    const Scene* scene = canvas.scene();
    if (scene && scene->diagram->boxes.empty()) // there is nothing to place it beside
        return {.graph = canvas.document().graph()};
    const int index = scene ? scene->diagram->wireAt(fromQt(point), 12) : -1;
    if (index < 0 || !exists(model, partOf(scene->diagram->wires[index])))
        return {.graph = canvas.document().graph(),
                .position = scene ? freePositionNear(*scene, {position.x, position.y, kOpWidth, 24}) : position};
    return placementIn(model, partOf(scene->diagram->wires[index]));
}

Placement placementAfterSelection(const Canvas& canvas) {
    const Document& document = canvas.document();
    const std::optional<Part> part = document.onlySelected();
    if (const auto [tree, layer] = selectedLayer(document); layer && !part && tree->graph == document.graph())
        return placementAfter(document.model(), outputOf(document.model(), *tree, *layer));
    const TensorId tensor = part ? tensorOf(document.model(), *part) : TensorId{};
    if (!tensor || !isDefined(document.model()[tensor]) || graphOf(document.model(), *part) != document.graph())
        return {.graph = document.graph()};
    return part->kind == Part::Kind::Wire ? placementIn(document.model(), *part)
                                          : placementAfter(document.model(), tensor);
}

void withOpsetFor(Canvas& canvas, const PaletteEntry& entry, const std::function<void()>& proceed) {
    const Model& model = canvas.document().model();
    const std::optional<int64_t> opset = opsetNeededBy(model, entry);
    if (!opset)
        return proceed();
    askToChoose(&canvas, "Upgrade the opset",
                qs(text("{} needs opset {}, and this model is at {}.", entry.name, *opset, opsetVersion(model.opsets))),
                {{qs(text("Upgrade to {}", *opset)), proceed}});
}

void addToCanvas(Canvas& canvas, const PaletteEntry& entry, const Placement& placement) {
    Document& document = canvas.document();
    Placement whole = placement;
    if (whole.position && (entry.kind == PaletteEntry::Kind::Input || entry.kind == PaletteEntry::Kind::Output))
        whole.position->x += (kOpWidth - BoxMetrics().sizeOf({}, {.kind = layout::BoxKind::Input}).width) / 2;
    canvas.setFocus();
    withOpsetFor(canvas, entry, [&document, &entry, whole] {
        if (document.apply({"add", entry, whole}, "Add " + qs(entry.name)))
            document.reveal(document.selection());
    });
}

void askForEntry(Canvas& canvas, QPoint pixel, const Placement& placement, bool hidesMisfits) {
    constexpr size_t kMostShown = 40;
    const ValueType type = hidesMisfits ? canvas.document().knownType(placement.after) : ValueType{};
    const auto search = [&canvas, placement, type](const QString& typed) {
        const PaletteQuery query = PaletteQuery::read(typed.toStdString());
        Placement sized = placement;
        sized.sizes = query.sizes;
        std::vector<Match> matches;
        for (const PaletteEntry* entry : searchPalette(query.words, &canvas.document().model())) {
            const bool isOutput = entry->kind == PaletteEntry::Kind::Output;
            if (entry->kind != PaletteEntry::Kind::Op &&
                (placement.after ? !isOutput : isOutput && !placement.before.empty()))
                continue;
            const std::optional<std::string> misfit = misfitOf(*entry, type);
            if (!misfit || lowerCase(entry->name) == query.words)
                matches.push_back(
                    {qs(entry->name), qs(misfit.value_or(entry->summary)), familyIcon(entry->family),
                     [&canvas, entry, sized] { addToCanvas(canvas, *entry, sized); },
                     entry->layer || layerRuleOf({.type = entry->type}) || entry->family == OpFamily::Pooling
                         ? sizesText(*entry, query.sizes)
                         : QString()});
            if (matches.size() == kMostShown)
                break;
        }
        return matches;
    };
    SearchPopup::open(&canvas, pixel, "Add an op",
                      type.isKnown() ? "Ops that can read " + qs(type.text())
                                     : "Sizes go with the name: conv 8 filters 3x3, dense 10, transformer block x3",
                      search);
}

QPoint pixelBesideSelection(const Canvas& canvas) {
    const Parts& selection = canvas.document().selection();
    const int box = canvas.scene() && !selection.empty() ? boxOf(*canvas.scene(), *selection.begin()) : -1;
    if (box < 0)
        return canvas.rect().center();
    const layout::Rect& rect = canvas.scene()->diagram->boxes[box].rect;
    const QPoint pixel = canvas.viewport().toPixel({rect.right() + 16, rect.y}).toPoint();
    return canvas.rect().contains(pixel) ? pixel : canvas.rect().center();
}

} // namespace tensorloom::ui
