#include "ui/features/ipu/ipu_panel.h"

#include "ui/features/ipu/pages.h"
#include "ui/features/ipu/placement_overlay.h"
#include "ui/features/ipu/settings.h"
#include "ui/features/ipu/wording.h"
#include "ui/kit/elided_label.h"
#include "ui/kit/icons.h"
#include "ui/kit/layouts.h"
#include "ui/workbench/sheet.h"

#include <QComboBox>
#include <QStackedWidget>
#include <QTabBar>

namespace tensorloom::ui {
namespace {

const QString kOverlayOwner = "ipu";

void setWords(QLabel* label, const std::string& words, const std::string& tip) {
    label->setText(qs(words));
    label->setToolTip(plainTip(qs(tip)));
}

} // namespace

IpuPanel::IpuPanel(DocumentView& view)
    : m_view(view), m_document(view.document()), m_estimator(m_document), m_settings(new Form), m_tabs(new QTabBar),
      m_pages(new QStackedWidget), m_noReport(makeParagraph("Why there is no estimate", "muted")) {
    m_settings->setAccessibleName("IPU settings");
    m_settings->setFixedWidth(280);
    m_settings->widget()->layout()->setContentsMargins(16, 0, 8, 10);
    m_noReport->setAlignment(Qt::AlignCenter);
    m_noReport->setMargin(16);
    addPages();
    QLayout* body = rowLayout({m_settings, {m_pages, 1}, {m_noReport, 1}});
    setLayout(columnLayout({makeHeader(), makePageBar(), {body, 1}}, {.margins = kNoMargins, .spacing = 0}));
    layout()->setSizeConstraint(QLayout::SetNoConstraint);
    setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Ignored); // it must not hold the other panels open

    connect(&m_estimator, &Estimator::stateChanged, this, &IpuPanel::refresh);
    connect(&m_estimator, &Estimator::reportChanged, this, &IpuPanel::refresh);
    connect(&m_estimator, &Estimator::reportChanged, this, &IpuPanel::refreshOverlay);
    connect(&m_document, &Document::modelChanged, &m_estimator, [this] { refreshSettings(); });
}

QLayout* IpuPanel::makeHeader() {
    QBoxLayout* header = rowLayout({}, {.margins = {16, 8, 10, 0}, .spacing = 4});
    for (const IpuSetting& setting : allIpuSettings()) {
        if (!setting.section.isEmpty())
            continue;
        QComboBox* box = makeChoice(setting.label, setting.tip, setting.choices);
        box->setMaxVisibleItems(IpuSettings::kMostIpus);
        connect(box, &QComboBox::textActivated, this, [this, &setting](const QString& value) {
            m_document.apply(setting.editFor(value.toStdString()), "Set " + setting.label);
            refreshSettings();
        });
        m_questions.emplace_back(&setting, box);
        header->addWidget(box);
    }
    m_verdict = makeQuietButton("Verdict", {}, [this] {
        m_estimator.estimate();
        if (const auto& report = m_estimator.report()) {
            showPage(Tiles);
            m_estimator.chooseTile(report->verdict.fullest);
        } else if (m_estimator.problem() && m_estimator.problem()->op) {
            m_document.reveal({Part::of(m_estimator.problem()->op)});
        }
    });
    m_detail = new ElidedLabel("Verdict in detail");
    header->addWidget(m_verdict);
    header->addWidget(m_detail, 1);
    return header;
}

QLayout* IpuPanel::makePageBar() {
    m_speed = new ElidedLabel("Estimated speed");
    m_showsColours =
        makeToggle("Colours", "Colour the ops by IPU, and label the wires between IPUs", [this] { refreshOverlay(); });
    m_showsColours->setChecked(true);
    m_showsSettings =
        makeToggle("Settings", "Show the settings for memory, many IPUs and training", [this] { refreshSettings(); });
    QLayout* figures = rowLayout({BoxItem::gap(10), {m_speed, 1}, m_showsColours, m_showsSettings}, {.spacing = 2});
    return columnLayout({figures, m_tabs}, {.margins = {8, 0, 10, 4}, .spacing = 0});
}

void IpuPanel::addPages() {
    m_tabs->setAccessibleName("IPU pages");
    m_tabs->setDrawBase(false);
    m_tabs->setExpanding(false);
    const auto add = [&](QWidget* (*make)(Estimator&), const QString& title, const QString& tip) {
        m_pages->addWidget(make(m_estimator));
        m_tabs->setTabToolTip(m_tabs->addTab(title), tip);
    };
    add(makeTilesPage, "Tiles", "How full each tile gets, and with what");
    add(makeMemoryPage, "Memory", "The chosen tile's memory over time");
    add(makeTracePage, "Trace", "Sync, exchange and compute, step by step");
    add(makePipelinePage, "Pipeline", "Micro-batches on their way through the IPUs, and the copies between them");
    add(makeLayersPage, "Layers", "Cycles and memory, layer by layer");
    add(makeRemediesPage, "Remedies", "Changes that may make room, each with its effect");
    add(makeFitPage, "Fit", "Search all settings together, for the fastest that fit");
    add(makeOutputsPage, "Outputs", "Compare the outputs with the CPU's");
    add(makeWarningsPage, "", "Warnings: assumed sizes, and ops that an IPU cannot run or that mix examples");
    connect(m_tabs, &QTabBar::currentChanged, m_pages, &QStackedWidget::setCurrentIndex);
}

void IpuPanel::showPage(Page page) {
    m_tabs->setCurrentIndex(page);
}

void IpuPanel::showEvent(QShowEvent*) {
    m_estimator.setActive(true);
    refreshSettings();
    refreshOverlay();
}

void IpuPanel::hideEvent(QHideEvent*) {
    m_estimator.setActive(false);
    refreshOverlay();
}

void IpuPanel::refresh() {
    if (!m_estimator.isActive())
        return;
    const ipu::Report* report = m_estimator.report().get();
    const bool isStopped = !m_estimator.isCurrent() && !m_estimator.isBusy();
    m_pages->setVisible(report != nullptr);
    m_noReport->setVisible(!report);
    m_noReport->setText(m_estimator.problem() ? qs(m_estimator.problem()->text()) : "");
    const auto setVerdict = [&](const QString& words, const QIcon& icon, const QString& tip) {
        m_verdict->setText(words);
        m_verdict->setIcon(icon);
        m_verdict->setToolTip(plainTip(tip));
    };
    if (isStopped)
        setVerdict("Estimate again", iconNamed("redo"), "The estimate was stopped, so what is on show is out of date");
    else if (!report && m_estimator.isCurrent())
        setVerdict("No estimate", iconNamed("warning", &Theme::warning), "Go to what is in the way");
    else if (!report)
        setVerdict("Estimating…", {}, "The model is being laid out on the tiles");
    else
        setVerdict(QString(report->verdict.fits() ? "Fits" : "Does not fit") +
                       (report->verdict.isMarginal() ? " (marginal estimate)" : " (estimate)"),
                   report->verdict.fits() ? iconNamed("check", &Theme::added) : iconNamed("error", &Theme::error),
                   "By a model of the chip; nothing here is measured. Click for the fullest tile.");

    const size_t warnings = report ? warningsOf(*report).size() : 0;
    m_tabs->setTabText(Warnings, QString::number(warnings));
    m_tabs->setAccessibleTabName(Warnings, qs(counted(static_cast<int64_t>(warnings), "warning")));
    m_tabs->setTabIcon(Warnings, iconNamed("warning", &Theme::warning));
    m_tabs->setTabVisible(Warnings, warnings > 0);
    setWords(m_detail, report ? verdictDetail(*report) : "", report ? ipu::describe(report->verdict) : "");
    setWords(m_speed, report ? speedText(*report) : "",
             report ? text("{}\nEstimated cycles: {}", speedText(*report), cyclesText(report->verdict.cycles)) : "");
}

void IpuPanel::refreshSettings() {
    if (!m_estimator.isActive())
        return;
    for (const auto& [setting, box] : m_questions)
        box->setCurrentText(setting->get(ipuSettingsOf(m_document.model())));
    m_settings->setVisible(m_showsSettings->isChecked());
    Sheet sheet(m_view);
    describeIpuSettings(sheet);
    m_settings->setFields({}, std::move(sheet.fields));
}

void IpuPanel::refreshOverlay() {
    if (m_estimator.isActive() && m_estimator.report() && m_showsColours->isChecked())
        m_document.overlays().show(kOverlayOwner, placementOverlay(m_estimator.report()));
    else
        m_document.overlays().hide(kOverlayOwner);
}

} // namespace tensorloom::ui
