// The panels that list what analysis finds: problems and repeats.

#include "ui/document/captions.h"
#include "ui/document/document.h"
#include "ui/panels/panels.h"
#include "ui/theme/icons.h"
#include "ui/widgets/controls.h"

#include <QHBoxLayout>
#include <QHeaderView>
#include <QObject>
#include <QTreeWidget>
#include <QTreeWidgetItem>
#include <QWidget>

#include <optional>
#include <ranges>

namespace tensorloom::ui {
namespace {

constexpr int kMostRows = 500;

void listProblems(QTreeWidget* list, const ShapeReport& report) {
    list->clear();
    for (const Diagnostic& problem : report.shapes.problems | std::views::take(kMostRows)) {
        auto* item = new QTreeWidgetItem(list, {qs(problem.subject), qs(problem.message)});
        item->setIcon(0, problem.severity == Severity::Error ? iconNamed("error", &Theme::error)
                                                             : iconNamed("warning", &Theme::warning));
        item->setToolTip(0, plainTip(qs(problem.subject)));
        item->setToolTip(1, plainTip(qs(problem.text())));
    }
    if (const int64_t rest = std::ssize(report.shapes.problems) - kMostRows; rest > 0)
        (new QTreeWidgetItem(list, {"", qs("and " + counted(rest, "more problem"))}))->setFlags(Qt::NoItemFlags);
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
        row->addWidget(makeButton(
            "Fix all: " + qs(label), "Mend every problem of this kind, and those that they hide, in one undo step",
            [&document, label] {
                document.applySlowly(qs(label), [label](const Snapshot& model, const std::stop_token& stop) {
                    return fixAll(model, label, stop);
                });
            }));
}

void listRepeats(QTreeWidget* list, const Repeats& repeats) {
    list->clear();
    for (const Repeat& block : repeats.blocks | std::views::take(kMostRows)) {
        auto* item =
            new QTreeWidgetItem(list, {qs(block.name), qs(text("{} × {}", counted(block.size, "op"), block.count()))});
        item->setToolTip(0, plainTip(qs(text("{}\nStoring it once would save {}. Click again for the next one.",
                                             block.name, counted(block.saving, "op")))));
    }
}

// The instance after the selected one, or the first.
Parts nextInstance(const Repeats& repeats, const Repeat& block, const Parts& selection) {
    int next = 0;
    for (int number = 0; number < block.count(); ++number)
        if (selection.contains(Part::of(repeats.instance(block, number).front())))
            next = (number + 1) % block.count();
    return partsOf(repeats.instance(block, next));
}

} // namespace

QWidget* makeProblemsPanel(Document& document) {
    QTreeWidget* list = makeList("Problems", 2, "No problems. Any that an edit brings appear here and on their op.");
    list->setColumnWidth(0, 220);
    const Analysis& analysis = document.analysis();
    auto* panel = new QWidget;
    auto* fixes = new QHBoxLayout;
    fixes->setAlignment(Qt::AlignLeft);
    auto* column = new QVBoxLayout(panel);
    column->setContentsMargins(14, 6, 14, 6);
    column->addLayout(fixes);
    column->addWidget(list);
    QObject::connect(&analysis, &Analysis::shapesChanged, list, [list, fixes, &document] {
        listProblems(list, *document.analysis().shapes());
        offerFixes(fixes, document);
    });
    onRowChosen(list, [list, &document](QTreeWidgetItem* item) {
        const ShapeReport& report = *document.analysis().shapes();
        if (const std::optional<Part> part =
                partOf(*report.model, report.shapes.problems[list->indexOfTopLevelItem(item)]))
            document.reveal({*part});
    });
    return panel;
}

QWidget* makeRepeatsPanel(Document& document) {
    QTreeWidget* list = makeList("Repeats", 2, "Blocks of three or more ops that occur twice or more appear here.");
    list->header()->setStretchLastSection(false);
    list->header()->setSectionResizeMode(0, QHeaderView::Stretch);
    list->header()->setSectionResizeMode(1, QHeaderView::ResizeToContents);
    const Analysis& analysis = document.analysis();
    QObject::connect(&analysis, &Analysis::sceneChanged, list,
                     [list, &analysis] { listRepeats(list, *analysis.scene()->repeats); });
    onRowChosen(list, [list, &document](QTreeWidgetItem* item) {
        const Repeats& repeats = *document.analysis().scene()->repeats;
        document.reveal(nextInstance(repeats, repeats.blocks[list->indexOfTopLevelItem(item)], document.selection()));
    });
    return list;
}

} // namespace tensorloom::ui
