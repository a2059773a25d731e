// The pages on time and on layers, and the warnings.

#include "ui/features/ipu/pages.h"

#include "engine/targets/ipu/layer_figures.h"
#include "ui/features/ipu/report_plot.h"
#include "ui/features/ipu/tables.h"
#include "ui/features/ipu/wording.h"
#include "ui/kit/controls.h"
#include "ui/kit/icons.h"
#include "ui/kit/layouts.h"

#include <QHeaderView>

#include <ranges>

namespace tensorloom::ui {
namespace {

constexpr int kStepRole = Qt::UserRole + 1;

QWidget* sideBySide(QWidget* plot, int plotShare, QWidget* list, int listShare) {
    return widgetWith(rowLayout({{plot, plotShare}, {list, listShare}}, {.margins = {4, 0, 4, 0}, .spacing = 4}));
}

// A transfer to or from the host is an exchange too.
QTreeWidgetItem* addCycles(QTreeWidget* list, const std::string& name, const ipu::Cycles& cycles,
                           const std::string& note) {
    const auto figure = [](int64_t count) { return countText(static_cast<double>(count)); };
    QTreeWidgetItem* row =
        addIpuRow(list->invisibleRootItem(),
                  {name, figure(cycles.compute), figure(cycles.exchange + cycles.host), figure(cycles.sync)});
    const QString tip = plainTip(qs(text("{}\nEstimated cycles: {}\n{}", name, cyclesText(cycles), note)).trimmed());
    for (int column = 0; column < list->columnCount(); ++column)
        row->setToolTip(column, tip);
    return row;
}

void listSteps(QTreeWidget* list, const ipu::Report& report) {
    list->clear();
    addCycles(list, "The whole run", report.verdict.cycles,
              "With every slice and micro-batch. The steps below are of one.");
    std::vector<int> order(std::from_range, std::views::iota(0, static_cast<int>(report.steps.size())));
    std::ranges::stable_sort(order, std::greater(), [&](int step) { return report.steps[step].cycles.total(); });
    for (const int index : order | std::views::take(kMostIpuRows)) {
        const ipu::Step& step = report.steps[index];
        addCycles(list, step.name, step.cycles, step.plan)->setData(0, kStepRole, index);
    }
}

void markStep(QTreeWidget* list, int step) {
    const QModelIndexList found =
        list->model()->match(list->model()->index(0, 0), kStepRole, step, 1, Qt::MatchExactly);
    list->setCurrentIndex(found.value(0));
}

} // namespace

QWidget* makeTracePage(Estimator& estimator) {
    QTreeWidget* list = makeIpuTable(estimator, "Cycles by step", {"Est. cycles", "Compute", "Exchange", "Sync"}, {});
    followReport(list, estimator, {&Estimator::reportChanged},
                 [list](const ipu::Report& report) { listSteps(list, report); });
    QObject::connect(&estimator, &Estimator::choiceChanged, list, [list, &estimator] {
        if (list->isVisible())
            markStep(list, estimator.step());
    });
    onRowChosen(list, [&estimator](QTreeWidgetItem* row) {
        if (const QVariant step = row->data(0, kStepRole); step.isValid())
            estimator.chooseStep(step.toInt());
    });
    return sideBySide(makeTracePlot(estimator), 6, list, 5);
}

QWidget* makePipelinePage(Estimator& estimator) {
    QTreeWidget* list = makeIpuTable(estimator, "Copies between IPUs", {"Copied", "IPUs", "Estimate"},
                                     "No wire leads from one IPU to another.");
    list->setTextElideMode(Qt::ElideMiddle);
    followReport(list, estimator, {&Estimator::reportChanged}, [list](const ipu::Report& report) {
        list->clear();
        std::vector<ipu::Crossing> crossings = report.crossings;
        std::ranges::stable_sort(crossings, std::greater(), &ipu::Crossing::bytes);
        for (const ipu::Crossing& crossing : crossings | std::views::take(kMostIpuRows))
            addIpuRow(list->invisibleRootItem(),
                      {crossing.name, text("{} → {}", crossing.from, crossing.to), bytesText(crossing.bytes)},
                      crossing.tensor ? (*report.model)[crossing.tensor].producer.op : OpId{});
    });
    return sideBySide(makePipelinePlot(estimator), 2, list, 1);
}

QWidget* makeLayersPage(Estimator& estimator) {
    QTreeWidget* list = makeIpuTable(estimator, "Estimate by layer",
                                     {"Layer", "IPU", "Estimated cycles", "Always live", "On the fullest tile"}, {});
    const auto finder = std::make_shared<Worker>();
    followReport(list, estimator, {&Estimator::reportChanged}, [list, finder, &estimator](const ipu::Report&) {
        finder->cancel();
        finder->start([list, report = estimator.report()](const Job& job) {
            job.deliver([list, layers = ipu::figuresByLayer(*report)] {
                list->clear();
                for (const ipu::LayerFigures& layer : layers | std::views::take(kMostIpuRows))
                    addIpuRow(list->invisibleRootItem(),
                              {layer.title,
                               joined(layer.ipus | std::views::transform([](int ipu) { return std::to_string(ipu); }) |
                                      std::ranges::to<std::vector>()),
                               countText(static_cast<double>(layer.cycles)), bytesText(layer.lastingBytes),
                               bytesText(layer.bytesOnFullest)},
                              layer.op);
            });
        });
    });
    return widgetWith(rowLayout({list}, {.margins = {9, 0, 10, 2}}));
}

QWidget* makeWarningsPage(Estimator& estimator) {
    QTreeWidget* list =
        makeIpuTable(estimator, "IPU warnings", {"", ""}, "Every op can run on an IPU, and every size is bound.");
    list->setHeaderHidden(true);
    list->header()->setSectionResizeMode(0, QHeaderView::Interactive);
    list->header()->setStretchLastSection(true);
    list->setColumnWidth(0, 200);
    followReport(list, estimator, {&Estimator::reportChanged}, [list](const ipu::Report& report) {
        list->clear();
        const std::vector<Diagnostic> warnings = warningsOf(report);
        for (const Diagnostic& warning : warnings | std::views::take(kMostIpuRows))
            addIpuRow(list->invisibleRootItem(), {warning.subject, warning.message}, warning.op, 2)
                ->setIcon(0, iconNamed("warning", &Theme::warning));
    });
    return list;
}

} // namespace tensorloom::ui
