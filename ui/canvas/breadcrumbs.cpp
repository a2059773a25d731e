#include "ui/canvas/breadcrumbs.h"

#include "engine/graph/queries.h"
#include "ui/canvas/canvas.h"
#include "ui/document/navigation.h"
#include "ui/kit/controls.h"

#include <QComboBox>
#include <QHBoxLayout>

namespace tensorloom::ui {
namespace {

QStringList stepsOf(const Document& document) {
    const Model& model = document.model();
    QStringList steps{document.title()};
    for (const Perspective::Level& level : document.perspective().levels)
        steps << qs(model[level.graph].owner ? model[level.through].type + " " + model[level.graph].name
                                             : model[level.through].type);
    return steps;
}

// The other ways to look at the innermost level: its function's calls, or its op's bodies.
std::vector<Perspective::Level> alternativesOf(const Document& document) {
    constexpr size_t kMostListed = 500;
    std::vector<Perspective::Level> levels;
    if (document.perspective().levels.empty())
        return levels;
    const Model& model = document.model();
    const auto [through, graph] = document.perspective().levels.back();
    for (const GraphId body : bodiesOf(model[through]))
        levels.push_back({through, body});
    if (!model[graph].owner)
        for (const OpId call : callSitesOf(model, graph))
            if (levels.size() < kMostListed || call == through)
                levels.push_back({call, graph});
    return levels;
}

QStringList namesOf(const Model& model, std::span<const Perspective::Level> levels) {
    QStringList names;
    for (const auto [through, graph] : levels)
        names << qs(model[graph].owner
                        ? std::ranges::find(model[through].attributes, AttributeValue(graph), &Attribute::value)->name
                        : "shapes at " + displayName(model, through));
    return names;
}

QComboBox* makeChooser(Document& document, const std::vector<Perspective::Level>& levels) {
    QComboBox* chooser = makeChoice(
        "Call site", "The call whose shapes are shown, or the body. Edits to a function change all its calls",
        namesOf(document.model(), levels));
    chooser->setCurrentIndex(
        static_cast<int>(std::ranges::find(levels, document.perspective().levels.back()) - levels.begin()));
    QObject::connect(chooser, &QComboBox::activated, &document,
                     [&document, levels](int index) { showLevel(document, levels[index]); });
    return chooser;
}

QWidget* makeTrail(Canvas& canvas, const QStringList& steps) {
    Document& document = canvas.document();
    auto* trail = new QWidget(&canvas);
    auto* row = new QHBoxLayout(trail);
    row->setContentsMargins(0, 0, 0, 0);
    row->setSpacing(2);
    for (size_t depth = 0; depth < steps.size(); ++depth) {
        if (depth > 0)
            row->addWidget(makeLabel("›", "muted"));
        const auto goBack = [&document, depth] {
            while (document.perspective().levels.size() > depth)
                leaveGraph(document);
        };
        row->addWidget(
            makeButton(steps[static_cast<qsizetype>(depth)].left(48), "Go back to this graph", goBack, "crumb"));
    }
    if (const auto alternatives = alternativesOf(document); alternatives.size() > 1)
        row->addWidget(makeChooser(document, alternatives));
    trail->move(10, 8);
    trail->adjustSize();
    trail->show();
    return trail;
}

} // namespace

void addBreadcrumbs(Canvas& canvas) {
    const QStringList first = stepsOf(canvas.document());
    const auto refresh = [&canvas, shown = first, trail = makeTrail(canvas, first)]() mutable {
        const QStringList steps = stepsOf(canvas.document());
        const auto& levels = canvas.document().perspective().levels;
        const QStringList contents = steps + namesOf(canvas.document().model(), levels) +
                                     namesOf(canvas.document().model(), alternativesOf(canvas.document()));
        if (std::exchange(shown, contents) == contents)
            return;
        trail->hide();
        trail->deleteLater();
        trail = makeTrail(canvas, steps);
    };
    QObject::connect(&canvas.document(), &Document::statusChanged, &canvas, refresh);
}

} // namespace tensorloom::ui
