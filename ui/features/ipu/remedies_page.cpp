// What may make room, each with its effect; and what has been gained so far.

#include "engine/base/platform.h"
#include "ui/document/document.h"
#include "ui/features/ipu/pages.h"
#include "ui/features/ipu/tables.h"
#include "ui/features/ipu/wording.h"
#include "ui/kit/controls.h"
#include "ui/kit/dialogs.h"
#include "ui/kit/elided_label.h"
#include "ui/kit/icons.h"
#include "ui/kit/layouts.h"

#include <QHeaderView>

namespace tensorloom::ui {
namespace {

enum Column { Title, Effect, Button };
constexpr int kRowHeight = 28;

void listRemedies(QTreeWidget* list, Estimator& estimator) {
    list->clear();
    for (const Estimator::Trial& trial : estimator.trials()) {
        const ipu::Remedy& remedy = trial.remedy;
        QTreeWidgetItem* row = addIpuRow(list->invisibleRootItem(), {remedy.title});
        row->setSizeHint(Button, {0, kRowHeight});
        row->setToolTip(Title, plainTip(qs(remedy.price)));
        const auto apply = [&estimator, remedy] {
            if (estimator.isCurrent()) // or it would bring back older settings
                estimator.document().apply(
                    {"set_ipus", changedFields(toArgument(ipuSettingsOf(estimator.document().model())),
                                               toArgument(remedy.settings))},
                    qs(remedy.title));
        };
        QPushButton* button = makeButton("Apply", qs(remedy.price), apply, "row");
        button->setAccessibleName(qs(remedy.title));
        list->setItemWidget(row, Button, button);
    }
}

void showEffects(QTreeWidget* list, const Estimator& estimator) {
    const ipu::Verdict& now = estimator.report()->verdict;
    for (int index = 0; index < list->topLevelItemCount(); ++index) {
        const auto& outcome = estimator.trials()[index].outcome;
        QTreeWidgetItem* row = list->topLevelItem(index);
        row->setText(Effect, qs(!outcome   ? "…"
                                : *outcome ? ipu::describeEffect(now, **outcome)
                                           : outcome->error().text()));
        row->setToolTip(Effect, plainTip(row->text(Effect) + "\n" + qs(estimator.trials()[index].remedy.price)));
        if (outcome && *outcome && (*outcome)->fits() && !now.fits())
            row->setIcon(Effect, iconNamed("check", &Theme::added));
    }
}

} // namespace

QWidget* makeRemediesPage(Estimator& estimator) {
    QTreeWidget* list =
        makeIpuTable(estimator, "Remedies", {"Remedy", "Estimated effect", ""}, "No setting is left to try.");
    list->header()->setSectionResizeMode(Title, QHeaderView::ResizeToContents);
    list->header()->setSectionResizeMode(Effect, QHeaderView::Stretch);
    list->header()->setSectionResizeMode(Button, QHeaderView::Fixed);
    list->setColumnWidth(Button, 70);
    auto* gain = new ElidedLabel("Change so far");
    QLabel* outlining = makeParagraph("Outlining", "muted");
    outlining->setIndent(7);

    auto* page = new QWidget;
    QLayout* foot = rowLayout(
        {BoxItem::gap(7),
         {gain, 1},
         makeQuietButton("Measure from Here", "Make the present report the one that changes are measured from",
                         [&estimator] { estimator.resetBaseline(); }),
         makeQuietButton("Export Report…", "Write the settings, and the reports before and after, as text",
                         [page, &estimator] { askToExportIpuReport(page, estimator); })});
    page->setLayout(columnLayout({{list, 1}, outlining, foot}, {.margins = {9, 0, 10, 2}, .spacing = 2}));

    followReport(page, estimator, {&Estimator::reportChanged}, [=, &estimator](const ipu::Report& report) {
        listRemedies(list, estimator);
        showEffects(list, estimator);
        setTextOrHide(outlining, qs(outliningText(report)));
    });
    QObject::connect(&estimator, &Estimator::trialsChanged, list, [list, &estimator] {
        if (list->isVisible())
            showEffects(list, estimator);
    });
    followReport(page, estimator, {&Estimator::reportChanged, &Estimator::stateChanged},
                 [gain, &estimator](const ipu::Report& report) {
                     setTextAndTip(gain, estimator.baseline().get() == &report
                                             ? "Each remedy is one undo step."
                                             : "So far: " + qs(ipu::describeEffect(estimator.baseline()->verdict,
                                                                                   report.verdict)));
                     estimator.tryRemedies();
                 });
    return page;
}

void askToExportIpuReport(QWidget* parent, const Estimator& estimator) {
    Document& document = estimator.document();
    askForFileToWrite(parent, "Export IPU Report", document.suggestedPath("_ipu.txt"), "Text (*.txt)",
                      [&document, before = estimator.baseline(), after = estimator.report()](const QString& path) {
                          document.writeAside(path, [before, after, path, title = document.title().toStdString()] {
                              return writeFile(path.toStdString(), beforeAndAfterText(title, *before, *after));
                          });
                      });
}

} // namespace tensorloom::ui
