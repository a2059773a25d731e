// The views of a run that are lists: of the runs themselves, of the layers' gradients, and of a language model's texts.

#include "engine/training/runs.h"
#include "ui/document/document.h"
#include "ui/features/train/result_views.h"
#include "ui/features/train/training_run.h"
#include "ui/kit/controls.h"
#include "ui/kit/layouts.h"
#include "ui/kit/painting.h"
#include "ui/kit/share_bars.h"

#include <QHeaderView>
#include <QPlainTextEdit>
#include <QPushButton>
#include <QTreeWidget>

#include <cmath>

namespace tensorloom::ui {
namespace {

QIcon dotOf(const QColor& colour) {
    QPixmap dot(32, 32);
    dot.fill(Qt::transparent);
    QPainter painter(&dot);
    painter.setRenderHint(QPainter::Antialiasing);
    paintRounded(painter, {6, 6, 20, 20}, 10, Qt::NoPen, colour);
    return dot;
}

// Of the epoch whose weights it has.
std::string figureOf(const RunRecord& run, bool isOfLoss) {
    const bool isHeldOut = !run.heldOutLoss.empty();
    const std::vector<double>& values = isOfLoss ? (isHeldOut ? run.heldOutLoss : run.trainingLoss)
                                                 : (isHeldOut ? run.heldOutAccuracy : run.trainingAccuracy);
    if (values.empty() || run.hasDiverged)
        return run.hasDiverged && isOfLoss ? "diverged" : "";
    const double value = values[std::clamp<int64_t>(run.bestEpoch.value_or(INT32_MAX), 1, std::ssize(values)) - 1];
    return isOfLoss ? text("{:.3g}", value) : text("{:.1f}%", 100 * value);
}

class RunsList : public QWidget {
public:
    RunsList(const TrainingRun& run, Document& document)
        : m_run(run), m_document(document),
          m_list(makeList("Runs", 7, "Each run is kept here, with its model and its settings.")) {
        m_list->setHeaderLabels({"Run", "What changed", "Rate", "Loss", "Accuracy", "Epochs", ""});
        m_list->setHeaderHidden(false);
        m_list->setSelectionMode(QAbstractItemView::NoSelection);
        m_list->header()->setStretchLastSection(false);
        m_list->header()->setSectionResizeMode(1, QHeaderView::Stretch);
        for (const auto& [column, pixels] : {std::pair{0, 58}, {2, 62}, {3, 70}, {4, 72}, {5, 80}, {6, 130}})
            m_list->setColumnWidth(column, pixels);
        setLayout(columnLayout({m_list}, {.margins = {8, 4, 8, 0}}));
        connect(&run, &TrainingRun::changed, this, &RunsList::refresh);
        connect(&document, &Document::modelChanged, this, &RunsList::refresh, Qt::QueuedConnection);
    }

protected:
    void showEvent(QShowEvent*) override { refresh(); }

private:
    void refresh() {
        if (!isVisible())
            return;
        const RunRecord& present = m_run.progress().record;
        const bool isRunning = m_run.state() == TrainingRun::State::Running && present.number > 0;
        std::vector<RunOfModel> runs;
        for (const Snapshot& kept : runsOf(m_document.model()))
            if (!isRunning || recordOf(*kept).number != present.number)
                runs.push_back({*kept, recordOf(*kept)});
        if (isRunning)
            runs.push_back({m_document.model(), present});
        const bool isSame = std::exchange(m_listed, m_document.snapshot()) == m_document.snapshot() &&
                            std::exchange(m_wasRunning, isRunning) == isRunning &&
                            m_list->topLevelItemCount() == std::ssize(runs);
        m_wasRunning = isRunning;
        if (!isSame)
            m_list->clear();
        for (size_t place = isSame && !runs.empty() ? runs.size() - 1 : 0; place < runs.size(); ++place) {
            const RunOfModel& run = runs[place];
            const TrainingSetup setup = trainingSetupOf(run.model);
            const std::vector<std::string> changes = place > 0 && !run.record.layers.empty()
                                                         ? changesBetween(runs[place - 1], run)
                                                         : std::vector<std::string>();
            const std::vector<std::string> cells{
                std::to_string(run.record.number),
                place == 0 ? "first try" : changes.empty() ? "nothing" : joined(changes, "; "),
                text("{:g}", setup.rate),
                figureOf(run.record, true),
                figureOf(run.record, false),
                text("{:.0f} of {}", std::ceil(run.record.epochsDone), setup.epochs)};
            if (!isSame)
                addRow(run, cells, isRunning && place + 1 == runs.size());
            for (int column = 1; column < std::ssize(cells); ++column) {
                m_list->topLevelItem(0)->setText(column, qs(cells[column]));
                m_list->topLevelItem(0)->setToolTip(column, plainTip(qs(cells[column])));
            }
        }
    }

    void addRow(const RunOfModel& run, const std::vector<std::string>& cells, bool isUnderWay) {
        QTreeWidgetItem* row = makeListRow(cells);
        const int number = run.record.number;
        row->setIcon(0, dotOf(colourOfRun(number)));
        row->setSizeHint(0, {0, 32});
        m_list->insertTopLevelItem(0, row);
        if (isUnderWay)
            return row->setText(6, "training");
        const auto apply = [this, number](const char* command) {
            m_document.stopOngoing();
            m_document.apply({command, number});
        };
        QPushButton* back =
            makeQuietButton(qs(text("Go back to run {}", number)), "Take this run's graph, weights and settings",
                            [apply] { apply("go_back_to_run"); });
        const Snapshot held = runHeldBy(m_document.model());
        back->setText(held.get() == &run.model ? "Present" : "Go Back");
        QPushButton* forget =
            makeIconButton("close", qs(text("Forget run {}", number)), [apply] { apply("forget_run"); });
        m_list->setItemWidget(row, 6,
                              widgetWith(rowLayout({{back, 1}, forget}, {.margins = kNoMargins, .spacing = 2})));
    }

    const TrainingRun& m_run;
    Document& m_document;
    QTreeWidget* m_list;
    Snapshot m_listed;
    bool m_wasRunning = false;
};

// The bars span eight powers of ten.
void listGradients(QTreeWidget& list, const RunRecord& run) {
    int rows = 0;
    for (const RunRecord::Layer& layer : run.layers) {
        if (!layer.gradient)
            continue;
        QTreeWidgetItem* row =
            rows++ < list.topLevelItemCount() ? list.topLevelItem(rows - 1) : new QTreeWidgetItem(&list);
        row->setText(0, qs(text("{}  {}", rows, layer.title)));
        row->setToolTip(0, plainTip(qs(layer.title)));
        row->setText(1, qs(text("{:.2g}", *layer.gradient)));
        row->setText(2, layer.deadShare > 0 ? qs(text("{:.0f}%", 100 * layer.deadShare)) : QString());
        row->setData(3, kShareRole, std::clamp(1 + std::log10(*layer.gradient) / 8, 0.0, 1.0));
    }
    while (list.topLevelItemCount() > rows)
        delete list.topLevelItem(rows);
}

} // namespace

QWidget* makeRunsList(const TrainingRun& run, Document& document) {
    return new RunsList(run, document);
}

QWidget* makeGradientsView(const TrainingRun& run) {
    QTreeWidget* list = makeList("Gradient by layer", 4, "A run measures each layer's gradient as it goes.");
    list->setHeaderLabels({"Layer", "Gradient (RMS)", "Dead units", "From 10⁻⁸ to 1"});
    list->setHeaderHidden(false);
    list->setColumnWidth(0, 260);
    list->setColumnWidth(1, 110);
    showShareBars(list, 3);
    QObject::connect(&run, &TrainingRun::changed, list, [list, &run] { listGradients(*list, run.progress().record); });
    return widgetWith(columnLayout({list}, {.margins = {8, 4, 8, 0}}));
}

QWidget* makeSamplesView(const TrainingRun& run) {
    auto* view = new QPlainTextEdit;
    nameControl(view, "Samples", "Text that the model writes, the latest first");
    view->setReadOnly(true);
    QObject::connect(&run, &TrainingRun::changed, view, [view, &run] {
        std::vector<std::string> parts;
        for (const auto& [epoch, sample] : run.progress().samples | std::views::reverse)
            parts.push_back(text("— after {:.1f} epochs —\n{}", epoch, sample));
        if (const QString all = qs(joined(parts, "\n\n")); all != view->property("shown")) {
            view->setProperty("shown", all);
            view->setPlainText(all);
        }
    });
    return widgetWith(columnLayout({view}, {.margins = {4, 6, 10, 6}}));
}

} // namespace tensorloom::ui
