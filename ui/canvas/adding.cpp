#include "ui/canvas/adding.h"

#include "engine/graph/queries.h"
#include "ui/canvas/canvas.h"
#include "ui/document/captions.h"
#include "ui/theme/icons.h"
#include "ui/widgets/controls.h"
#include "ui/widgets/search_popup.h"

#include <QMessageBox>
#include <QString>

namespace tensorloom::ui {
namespace {

constexpr double kOpWidth = 190;

// Among hand-placed boxes a new one is placed too, as near `rect` as there is room.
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

} // namespace

Placement placementAt(const Canvas& canvas, QPointF point) {
    const Position position{std::round(point.x() - kOpWidth / 2), std::round(point.y())};
    const Model& model = canvas.document().model();
    const Scene* scene = canvas.scene();
    const int index = scene ? scene->diagram->wireAt(fromQt(point), 12) : -1;
    if (index < 0 || !exists(model, partOf(scene->diagram->wires[index])))
        return {.graph = canvas.document().graph(), .position = position};
    const layout::Wire& wire = scene->diagram->wires[index];
    Placement placement = placementIn(model, partOf(wire));
    if (scene->diagram->boxes[wire.from.box].isHandPlaced)
        placement.position = position;
    return placement;
}

Placement placementAfterSelection(const Canvas& canvas) {
    const Document& document = canvas.document();
    const std::optional<Part> part = document.onlySelected();
    const TensorId tensor = part ? tensorOf(document.model(), *part) : TensorId{};
    if (!tensor || !isDefined(document.model()[tensor]) || graphOf(document.model(), *part) != document.graph())
        return {.graph = document.graph()};
    Placement placement = part->kind == Part::Kind::Wire ? placementIn(document.model(), *part)
                                                         : placementAfter(document.model(), tensor);
    const Scene* scene = canvas.scene();
    if (const int box = scene ? scene->diagram->boxOf(tensor) : -1;
        box >= 0 && scene->diagram->boxes[box].isHandPlaced) {
        const layout::Rect& above = scene->diagram->boxes[box].rect;
        placement.position =
            freePositionNear(*scene, {above.centre().x - kOpWidth / 2, above.bottom() + 44, kOpWidth, 40});
    }
    return placement;
}

void addToCanvas(Canvas& canvas, const Recipe& recipe, const Placement& placement) {
    Document& document = canvas.document();
    if (const std::optional<int64_t> opset = opsetNeededBy(document.model(), recipe)) {
        const std::string question = text("{} needs opset {}, and this model is at {}. Upgrade the model?", recipe.name,
                                          *opset, opsetVersion(document.model().opsets));
        if (QMessageBox::question(&canvas, "Upgrade the opset", qs(question)) != QMessageBox::Yes)
            return;
    }
    Placement centred = placement;
    if (centred.position && (recipe.kind == Recipe::Kind::Input || recipe.kind == Recipe::Kind::Output))
        centred.position->x += (kOpWidth - BoxMetrics().sizeOf({}, {.kind = layout::BoxKind::Input}).width) / 2;
    if (document.applyAndSelect("Add " + qs(recipe.name),
                                [&](const Snapshot& model) { return addRecipe(model, recipe, centred); }))
        document.reveal(document.selection());
    canvas.setFocus();
}

void askForRecipe(Canvas& canvas, QPoint pixel, const Placement& placement) {
    SearchPopup::open(&canvas, pixel, "Add an op", [&canvas, placement](const QString& query) {
        std::vector<Match> matches;
        for (const Recipe* recipe : searchRecipes(query.toStdString())) {
            const bool isOutput = recipe->kind == Recipe::Kind::Output;
            const bool fits = recipe->kind == Recipe::Kind::Op ||
                              (placement.after ? isOutput : !isOutput || placement.before.empty());
            if (fits)
                matches.push_back({qs(recipe->name), qs(recipe->summary), familyIcon(recipe->family),
                                   [&canvas, recipe, placement] { addToCanvas(canvas, *recipe, placement); }});
        }
        return matches;
    });
}

} // namespace tensorloom::ui
