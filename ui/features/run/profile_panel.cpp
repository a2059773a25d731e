#include "ui/features/run/profile_panel.h"

#include "engine/base/platform.h"
#include "engine/precision/rounding.h"
#include "engine/runtime/profiling.h"
#include "engine/targets/backends.h"
#include "ui/features/run/step_table.h"
#include "ui/features/run/time_strip.h"
#include "ui/kit/controls.h"
#include "ui/kit/dialogs.h"
#include "ui/kit/elided_label.h"
#include "ui/kit/layouts.h"

#include <QComboBox>
#include <QHeaderView>
#include <QScopedValueRollback>
#include <QTreeView>

namespace tensorloom::ui {
namespace {

constexpr auto kOverlayOwner = "profile";

} // namespace

ProfilePanel::ProfilePanel(Document& document)
    : m_document(document), m_hint(makeParagraph({}, "muted")), m_strip(new TimeStrip), m_steps(new StepTable(this)),
      m_table(new QTreeView) {
    m_hint->setAlignment(Qt::AlignCenter);
    setUpTable();
    setLayout(
        columnLayout({makeHeader(), {m_hint, 1}, m_strip, {m_table, 1}}, {.margins = {16, 3, 10, 0}, .spacing = 3}));

    document.track(m_worker, "Profiling");
    connect(m_strip, &TimeStrip::stepChosen, this, &ProfilePanel::choose);
    connect(&m_worker, &Worker::busyChanged, this, &ProfilePanel::refresh);
    connect(&document, &Document::modelChanged, this, &ProfilePanel::refresh);
    connect(&document, &Document::selectionChanged, this, &ProfilePanel::followSelection);
    refresh();
}

QLayout* ProfilePanel::makeHeader() {
    m_subject = makeChoice("What to profile", "A run, or a training step with its backward pass and optimiser",
                           {"One run", "One training step"});
    connect(m_subject, &QComboBox::activated, this, &ProfilePanel::measure);
    m_summary = new ElidedLabel("Profile summary");
    m_colours = makeToggle("Colours", "Tint each op on the canvas by its time", [this] { colourCanvas(); });
    m_colours->setChecked(true);
    m_byLayer = makeToggle("By Layer", "Add up the steps of each layer", [this] { listRows(); });
    m_byLayer->setChecked(true);
    m_export =
        makeQuietButton("Export Trace…", "Write a Chrome trace, which Perfetto opens", [this] { askToExportTrace(); });

    QPushButton* start =
        makeButton("Measure", "Time each step on the CPU, or in ONNX Runtime if that is the device (Ctrl+F5)",
                   [this] { measure(); });
    return rowLayout({start, m_subject, {m_summary, 1}, m_byLayer, m_colours, m_export}, {.spacing = 6});
}

void ProfilePanel::setUpTable() {
    m_table->setAccessibleName("Measured steps");
    m_table->setModel(m_steps);
    m_table->setRootIsDecorated(false);
    m_table->setUniformRowHeights(true);
    m_table->setTextElideMode(Qt::ElideMiddle);
    m_table->setStyleSheet("QTreeView::item { padding: 2px 4px; }");
    m_table->sortByColumn(StepTable::Time, Qt::DescendingOrder);
    m_table->setSortingEnabled(true);
    QHeaderView* header = m_table->header();
    header->setStretchLastSection(false);
    header->setSortIndicatorShown(false); // it would cover a title that is aligned to the right
    header->setDefaultSectionSize(78);
    header->resizeSection(StepTable::Speed, 86);
    header->resizeSection(StepTable::Step, 60);
    header->resizeSection(StepTable::Share, 68);
    for (const int column : {StepTable::Name, StepTable::Ops, StepTable::Kernel})
        header->setSectionResizeMode(column, QHeaderView::Stretch);
    connect(m_table->selectionModel(), &QItemSelectionModel::selectionChanged, this,
            [this](const QItemSelection& rows) {
                if (!m_isInStep && !rows.isEmpty())
                    choose(m_steps->stepAt(rows.front().top()));
            });
    connect(m_steps, &StepTable::modelReset, this, [this] {
        mark(m_strip->currentStep());
        m_table->scrollToTop();
    });
}

void ProfilePanel::measure() {
    const ProfileOptions options{.isOfTraining = m_subject->currentIndex() == 1,
                                 .device = m_document.runner().backend().backend,
                                 .inputs = m_document.runner().loadedInputs()};
    m_worker.cancel();
    m_worker.start([this, model = m_document.snapshot(), options](const Job& job) {
        Result<ProfileReport> report = reportProfile(model, options, job.stop());
        if (report)
            job.deliver([this, shared = shareLarge(std::move(*report))] { adopt(shared); });
        else
            job.deliver([this, problem = report.error()] { m_document.refuse(problem); });
    });
}

void ProfilePanel::askToExportTrace() {
    askForFileToWrite(this, "Export Chrome Trace", m_document.suggestedPath("_trace.json"), "Chrome traces (*.json)",
                      [&document = m_document, report = m_report](const QString& path) {
                          document.writeAside(path, [report, path] {
                              return writeFile(path.toStdString(), chromeTrace(*report->measured, report->profile));
                          });
                      });
}

void ProfilePanel::adopt(std::shared_ptr<const ProfileReport> report) {
    m_report = std::move(report);
    const Scene* scene = m_document.analysis().scene().get();
    const bool isOnShow =
        scene && scene->report->model == m_report->drawn && scene->diagram->graph == scene->model().mainGraph;
    m_layers = isOnShow ? scene->diagram->groups.layers : nullptr;
    listRows();
    refresh();
    colourCanvas();
}

void ProfilePanel::listRows() {
    if (!m_report)
        return;
    m_rows = m_layers && m_byLayer->isChecked() ? std::make_shared<const ProfileReport>(m_report->byLayer(*m_layers))
                                                : m_report;
    m_strip->setReport(m_rows);
    m_steps->setReport(m_rows);
    m_table->setColumnHidden(StepTable::Ops, m_rows != m_report); // a layer's title says it, and needs the room
    m_table->header()->setSectionResizeMode(StepTable::Kernel,
                                            m_rows != m_report ? QHeaderView::Interactive : QHeaderView::Stretch);
    m_table->header()->resizeSection(StepTable::Kernel, 160);
    followSelection();
}

void ProfilePanel::refresh() {
    const bool hasSteps = m_report && !m_report->profile.steps.empty();
    const bool isStale = m_report && m_report->drawn != m_document.snapshot();
    m_summary->setText(m_worker.isBusy() ? "Measuring…"
                       : m_report        ? (isStale ? "Edited since  ·  " : "") + m_report->summary()
                                         : QString());
    const bool rounds = m_report && m_report->roundingError;
    m_summary->setToolTip(
        plainTip(m_summary->text() + (rounds ? "\n" + qs(bfloat16ErrorText(*m_report->roundingError)) : QString())));
    m_hint->setText(m_report ? "A run has nothing to do: every output is a constant."
                             : "Press Measure, or Ctrl+F5, to see which ops take the time and which are fused.");
    m_hint->setVisible(!hasSteps);
    for (QWidget* part : std::initializer_list<QWidget*>{m_strip, m_table, m_colours, m_export})
        part->setVisible(hasSteps);
    m_byLayer->setVisible(hasSteps && m_layers);
}

void ProfilePanel::colourCanvas() {
    if (m_report && !m_report->profile.steps.empty() && m_colours->isChecked() && isVisible())
        m_document.overlays().show(kOverlayOwner, m_report->overlay());
    else
        m_document.overlays().hide(kOverlayOwner);
}

void ProfilePanel::hideEvent(QHideEvent*) {
    m_document.overlays().hide(kOverlayOwner);
}

void ProfilePanel::choose(int step) {
    mark(step);
    const QScopedValueRollback guard(m_isInStep, true);
    const ProfileStep& chosen = m_rows->profile.steps[step];
    const LayerBox* layer = m_rows == m_report ? nullptr : m_layers->boxOf(m_rows->origins[chosen.mainOp]);
    m_document.reveal(layer ? partsOf(m_layers->opsOf(*layer)) : partsOf(m_rows->origins[chosen.ops]));
}

// Of an op's steps, such as a copy and then its kernel, the slowest stands for it.
void ProfilePanel::followSelection() {
    if (!m_report || m_isInStep)
        return;
    const std::vector<ProfileStep>& steps = m_rows->profile.steps;
    const auto isSelected = [&](OpId op) { return m_document.selection().contains(Part::of(m_report->origins[op])); };
    int found = -1;
    for (int step = 0; step < std::ssize(steps); ++step)
        if ((found < 0 || steps[step].seconds > steps[found].seconds) &&
            std::ranges::any_of(steps[step].ops, isSelected))
            found = step;
    mark(found);
}

void ProfilePanel::mark(int step) {
    const QScopedValueRollback guard(m_isInStep, true);
    m_strip->setCurrentStep(step);
    if (step < 0)
        m_table->clearSelection();
    else
        m_table->setCurrentIndex(m_steps->index(m_steps->rowOf(step), 0));
}

} // namespace tensorloom::ui
