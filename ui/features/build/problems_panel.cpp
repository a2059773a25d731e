#include "ui/document/captions.h"
#include "ui/document/document.h"
#include "ui/features/build/panels.h"
#include "ui/kit/controls.h"
#include "ui/kit/icons.h"
#include "ui/kit/layouts.h"

#include <QTreeWidget>

#include <optional>
#include <ranges>

namespace tensorloom::ui {
namespace {

constexpr int kMostProblems = 500;

void listProblems(QTreeWidget* list, const ShapeReport& report) {
    list->clear();
    for (const Diagnostic& problem : report.shapes.problems | std::views::take(kMostProblems)) {
        auto* item = new QTreeWidgetItem(list, {qs(problem.subject), qs(problem.message)});
        item->setIcon(0, problem.severity == Severity::Error ? iconNamed("error", &Theme::error)
                                                             : iconNamed("warning", &Theme::warning));
        item->setToolTip(0, plainTip(qs(problem.subject)));
        item->setToolTip(1, plainTip(qs(problem.text())));
    }
    if (const int64_t rest = std::ssize(report.shapes.problems) - kMostProblems; rest > 0)
        (new QTreeWidgetItem(list, {"", qs("and " + counted(rest, "more problem"))}))->setFlags(Qt::NoItemFlags);
}

// Where the canvas shows layers, each problem says which it lies in.
void nameLayers(QTreeWidget* list, const Analysis& analysis) {
    const Scene& scene = *analysis.scene();
    if (scene.report != analysis.shapes() || !scene.diagram->groups.layers)
        return;
    for (int row = 0; const Diagnostic& problem : scene.report->shapes.problems | std::views::take(kMostProblems))
        if (const LayerBox* layer = scene.layers->boxOf(problem.op); ++row && layer && layer->def->recognise)
            list->topLevelItem(row - 1)->setText(0,
                                                 qs((layer->size() > 1 ? scene.model()[problem.op].type + " in " : "") +
                                                    scene.layers->fullTitleOf(*layer)));
}

// One button for each kind of fix.
void offerFixes(QHBoxLayout* row, Document& document) {
    constexpr int kMostButtons = 3;
    while (const std::unique_ptr<QLayoutItem> item{row->takeAt(0)}) {
        item->widget()->hide();
        item->widget()->deleteLater();
    }
    std::set<std::string> labels;
    for (const std::optional<Fix>& fix : document.analysis().shapes()->fixes)
        if (fix)
            labels.insert(fix->label);
    for (const std::string& label : labels | std::views::take(kMostButtons))
        row->addWidget(makeButton("Fix all: " + qs(label),
                                  "Mend every problem of this kind, and those that they hide, in one undo step",
                                  [&document, label] { document.applySlowly({"fix_all", label}, qs(label)); }));
}

} // namespace

QWidget* makeProblemsPanel(DocumentView& view) {
    Document& document = view.document();
    QTreeWidget* list = makeList("Problems", 2, "No problems. Any that an edit brings appear here and on their op.");
    list->setColumnWidth(0, 260);
    const Analysis& analysis = document.analysis();
    auto* fixes = new QHBoxLayout;
    fixes->setAlignment(Qt::AlignLeft);
    QWidget* panel = widgetWith(columnLayout({fixes, list}, {.margins = {14, 6, 14, 6}}));
    QObject::connect(&analysis, &Analysis::shapesChanged, list, [list, fixes, &document] {
        listProblems(list, *document.analysis().shapes());
        offerFixes(fixes, document);
    });
    QObject::connect(&analysis, &Analysis::sceneChanged, list, [list, &analysis] { nameLayers(list, analysis); });
    onRowChosen(list, [list, &document](QTreeWidgetItem* item) {
        const ShapeReport& report = *document.analysis().shapes();
        if (const std::optional<Part> part =
                partOf(*report.model, report.shapes.problems[list->indexOfTopLevelItem(item)]))
            document.reveal({*part});
    });
    return panel;
}

} // namespace tensorloom::ui
