#include "ui/canvas/breadcrumbs.h"

#include "ui/canvas/canvas.h"
#include "ui/document/navigation.h"
#include "ui/widgets/controls.h"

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
        if (std::exchange(shown, steps) == steps)
            return;
        trail->hide();
        trail->deleteLater();
        trail = makeTrail(canvas, steps);
    };
    QObject::connect(&canvas.document(), &Document::statusChanged, &canvas, refresh);
}

} // namespace tensorloom::ui
